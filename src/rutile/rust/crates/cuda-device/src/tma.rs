//! The tensor memory accelerator of sm_90 and later, whose copies one thread starts. The CPU makes them at once.
//!
//! A load counts its bytes at an mbarrier, which must expect them. A store joins the thread's next bulk group.
//!
//! # Safety
//! A descriptor must come from `cuTensorMapEncodeTiled`, with the copy's rank, and lie in device memory, aligned to 64
//! bytes. A tile must be in shared memory, aligned to 128 bytes, and as large as the descriptor's box. A copy without a
//! descriptor needs addresses and a size that are multiples of 16. Until a copy ends nothing else may touch what it
//! writes, or write what it reads, and the blocks that it reaches must not end.

#![allow(clippy::missing_safety_doc, clippy::too_many_arguments)]

use crate::barrier::Barrier;
use crate::cluster::{cluster_size, map_shared_rank};
use crate::cpu::{mbarrier, tensor};
use crate::instruction::{nothing_on_the_cpu, ptx, shared};
use crate::sys::rutile_on_gpu;

/// The bytes of a `CUtensorMap`.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct TmaDescriptor {
    pub opaque: [u64; 16],
}

/// A load on the CPU, into the block that `barrier` is in, whose memory lies `offset` bytes from this one's.
#[inline]
unsafe fn load(tile: *mut u8, map: *const TmaDescriptor, corner: &[i32], barrier: *const Barrier, offset: isize) {
    unsafe {
        let bytes = tensor::copy(map as *const tensor::Descriptor, corner, tile, offset, true);
        mbarrier::update(barrier as *mut u64, 0, -(bytes as i64));
    }
}

#[inline]
unsafe fn multicast(tile: *mut u8, map: *const TmaDescriptor, corner: &[i32], barrier: *const Barrier, ranks: u16) {
    assert!(ranks as u32 >> cluster_size() == 0, "a multicast's mask names a block that the cluster does not have");
    let mut rest = ranks;
    while rest != 0 {
        let theirs = unsafe { map_shared_rank(barrier, rest.trailing_zeros()) };
        unsafe { load(tile, map, corner, theirs, theirs as isize - barrier as isize) };
        rest &= rest - 1;
    }
}

macro_rules! tensor_copies {
    ($($rank:literal: $load:ident $multicast:ident $store:ident, $($at:ident)*, $registers:literal, $corner:literal,
        $last:literal, $after:literal;)*) => {$(
        /// Loads the box whose first element is at these coordinates, innermost first. Beyond the tensor it fills.
        #[inline]
        pub unsafe fn $load(tile: *mut u8, map: *const TmaDescriptor, $($at: i32,)* barrier: *mut Barrier) {
            if rutile_on_gpu() {
                ptx!(memory, concat!("r,l", $registers, ",r"),
                    concat!("cp.async.bulk.tensor.", $rank, "d.shared::cluster.global.mbarrier::complete_tx::bytes",
                        " [%0], [%1, ", $corner, "], [", $last, "];"),
                    shared(tile), map as u64, $($at,)* shared(barrier))
            } else {
                unsafe { load(tile, map, &[$($at),*], barrier, 0) }
            }
        }

        /// Loads a box into the same tile, and counts it at the same barrier, in each block whose rank's bit is set.
        #[inline]
        pub unsafe fn $multicast(
            tile: *mut u8, map: *const TmaDescriptor, $($at: i32,)* barrier: *mut Barrier, ranks: u16,
        ) {
            if rutile_on_gpu() {
                ptx!(memory, concat!("r,l", $registers, ",r,h"),
                    concat!("cp.async.bulk.tensor.", $rank, "d.shared::cluster.global.mbarrier::complete_tx::bytes",
                        ".multicast::cluster [%0], [%1, ", $corner, "], [", $last, "], ", $after, ";"),
                    shared(tile), map as u64, $($at,)* shared(barrier), ranks)
            } else {
                unsafe { multicast(tile, map, &[$($at),*], barrier, ranks) }
            }
        }

        /// Stores the box whose first element is at these coordinates, none negative, up to the tensor's edges.
        #[inline]
        pub unsafe fn $store(tile: *const u8, map: *const TmaDescriptor, $($at: i32),*) {
            if rutile_on_gpu() {
                ptx!(memory, concat!("r,l", $registers),
                    concat!("cp.async.bulk.tensor.", $rank, "d.global.shared::cta.bulk_group",
                        " [%1, ", $corner, "], [%0];"),
                    shared(tile), map as u64, $($at),*)
            } else {
                assert!($($at >= 0)&&*, "a tensor store cannot start at a negative coordinate");
                unsafe { tensor::copy(map as *const tensor::Descriptor, &[$($at),*], tile, 0, false) };
            }
        }
    )*};
}

tensor_copies! {
    1: cp_async_bulk_tensor_1d_g2s cp_async_bulk_tensor_1d_g2s_multicast cp_async_bulk_tensor_1d_s2g,
        x, ",r", "{%2}", "%3", "%4";
    2: cp_async_bulk_tensor_2d_g2s cp_async_bulk_tensor_2d_g2s_multicast cp_async_bulk_tensor_2d_s2g,
        x y, ",r,r", "{%2, %3}", "%4", "%5";
    3: cp_async_bulk_tensor_3d_g2s cp_async_bulk_tensor_3d_g2s_multicast cp_async_bulk_tensor_3d_s2g,
        x y z, ",r,r,r", "{%2, %3, %4}", "%5", "%6";
    4: cp_async_bulk_tensor_4d_g2s cp_async_bulk_tensor_4d_g2s_multicast cp_async_bulk_tensor_4d_s2g,
        x y z w, ",r,r,r,r", "{%2, %3, %4, %5}", "%6", "%7";
    5: cp_async_bulk_tensor_5d_g2s cp_async_bulk_tensor_5d_g2s_multicast cp_async_bulk_tensor_5d_s2g,
        x y z w v, ",r,r,r,r,r", "{%2, %3, %4, %5, %6}", "%7", "%8";
}

#[inline]
unsafe fn copy_chunks(target: *mut u8, source: *const u8, bytes: u32) {
    let is_aligned = (target as usize | source as usize | bytes as usize) & 15 == 0;
    assert!(is_aligned, "a bulk copy's addresses and size must be multiples of 16");
    unsafe { core::ptr::copy_nonoverlapping(source, target, bytes as usize) }
}

/// Loads a run of bytes from global memory.
#[inline]
pub unsafe fn cp_async_bulk_g2s(target: *mut u8, source: *const u8, bytes: u32, barrier: *mut Barrier) {
    if rutile_on_gpu() {
        ptx!(
            memory,
            "r,l,r,r",
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
            shared(target),
            source as u64,
            bytes,
            shared(barrier)
        )
    } else {
        unsafe {
            copy_chunks(target, source, bytes);
            mbarrier::update(barrier as *mut u64, 0, -(bytes as i64));
        }
    }
}

/// Stores a run of bytes to global memory.
#[inline]
pub unsafe fn cp_async_bulk_s2g(target: *mut u8, source: *const u8, bytes: u32) {
    if rutile_on_gpu() {
        let (target, source) = (target as u64, shared(source));
        ptx!(memory, "l,r,r", "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;", target, source, bytes)
    } else {
        unsafe { copy_chunks(target, source, bytes) }
    }
}

/// Fetches a descriptor ahead of its first copy.
#[inline]
pub unsafe fn prefetch_tma_descriptor(map: *const TmaDescriptor) {
    if rutile_on_gpu() {
        ptx!(memory, "l", "prefetch.tensormap [%0];", map as u64)
    }
}

nothing_on_the_cpu! {
    /// Makes a group of the stores that the thread has started since its last.
    cp_async_bulk_commit_group() = memory, "", "cp.async.bulk.commit_group;";
    /// Waits for all but the thread's latest `pending` groups, which must be a constant.
    cp_async_bulk_wait_group(pending: u32) = memory, "n", "cp.async.bulk.wait_group %0;";
    /// As [`cp_async_bulk_wait_group`], but only until they have read their tiles.
    cp_async_bulk_wait_group_read(pending: u32) = memory, "n", "cp.async.bulk.wait_group.read %0;";
}
