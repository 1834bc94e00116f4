//! A warpgroup's tensor-core products, only on sm_90. All its 128 threads must make each call.

use crate::instruction::{ptx, shared};

/// A thread's share of a 64 by 64 total, in the order of the PTX manual's 32 registers.
pub type Acc64x64 = [[f32; 8]; 4];

#[inline]
pub const fn zero_accumulator() -> Acc64x64 {
    [[0.0; 8]; 4]
}

/// Describes a tile in shared memory as having a 32-byte swizzle, and offsets of 128 bytes along both axes.
///
/// # Safety
/// `tile` must point into shared memory.
#[inline]
pub unsafe fn make_smem_desc(tile: *const u8) -> u64 {
    3 << 62 | 8 << 32 | 8 << 16 | (shared(tile) >> 4 & 0x3fff) as u64
}

/// Orders the threads' own accesses to accumulators before the products that follow.
#[inline]
pub fn wgmma_fence() {
    ptx!(barrier, "", "wgmma.fence.sync.aligned;")
}

/// Makes a group of the products that have started since the last.
#[inline]
pub fn wgmma_commit_group() {
    ptx!(barrier, "", "wgmma.commit_group.sync.aligned;")
}

/// Waits for all but the latest `PENDING` groups.
#[inline]
pub fn wgmma_wait_group<const PENDING: u32>() {
    ptx!(barrier, "n", "wgmma.wait_group.sync.aligned %0;", PENDING)
}

macro_rules! products {
    ($($name:ident $suffix:literal $transposes:literal)*) => {
        $(products!(@one $name $suffix $transposes
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);)*
    };
    (@one $name:ident $suffix:literal $transposes:literal $first:literal $($at:literal)*) => {
        /// Starts to add the product of two tiles to `total`. In both, the inner axis is the contiguous one.
        ///
        /// # Safety
        /// The descriptors must be valid. Until the wait for it, nothing may write the tiles or touch `total`.
        #[inline]
        pub unsafe fn $name(total: &mut Acc64x64, a: u64, b: u64) {
            let flat = unsafe { &mut *(total as *mut Acc64x64 as *mut [f32; 32]) };
            let sums = ptx!([32] barrier, concat!("+f", $(products!(@constraint $at),)* ",l,l"),
                concat!("wgmma.mma_async.sync.aligned.", $suffix, " {%0", $(", %", $at,)*
                    "}, %32, %33, 1, 1, 1", $transposes, ";"),
                flat[0], $(flat[$at],)* a, b);
            *flat = [f32::from_bits(sums[0] as u32), $(f32::from_bits(sums[$at] as u32)),*];
        }
    };
    (@constraint $at:literal) => { ",+f" };
}

products! {
    wgmma_mma_m64n64k16_f32_bf16 "m64n64k16.f32.bf16.bf16" ", 0, 0"
    wgmma_mma_m64n64k16_f32_f16 "m64n64k16.f32.f16.f16" ", 0, 0"
    wgmma_mma_m64n64k8_f32_tf32 "m64n64k8.f32.tf32.tf32" ""
}
