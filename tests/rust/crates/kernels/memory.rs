//! Shared and constant memory, printing, assertions and inline PTX.

use cuda_device::config::{Block, RowMajor, Shape, Shape2, Shared, Tile, TileSpec};
use cuda_device::*;

type Staging = Tile<Shape2<4, 16>, RowMajor, Shared, Block>;
const STAGED: usize = <Staging as TileSpec>::Shape::ELEMENTS.unwrap();

/// Reverses each block's values, once through each kind of shared memory, and adds the two.
#[kernel]
fn reversed(values: &[u32], mut out: DisjointSlice<u32>) {
    static mut FIRST: SharedArray<u8, 3> = SharedArray::UNINIT;
    static mut FIXED: SharedArray<u32, STAGED, 128> = SharedArray::UNINIT;
    let dynamic = DynamicSharedArray::<u32, 64>::offset(8);
    let (own, mirror) = (threadIdx_x() as usize, (blockDim_x() - 1 - threadIdx_x()) as usize);
    unsafe {
        gpu_assert!(shared::cvta_generic_to_shared_u32((&raw const FIXED).cast()) % 128 == 0);
        gpu_assert!(shared::cvta_generic_to_shared_u32(dynamic.cast()) % 64 == 8);
        gpu_assert!(shared::total_smem_size() >= shared::dynamic_smem_size() + 4 * STAGED as u32);
        if own == 0 {
            FIRST[2] = 100;
        }
        FIXED[own] = values[index_1d().get()];
        *dynamic.add(own) = 1000 * values[index_1d().get()];
        sync_threads();
        *out.get_mut(index_1d()).unwrap() = FIXED[mirror] + *dynamic.add(mirror) + FIRST[2] as u32;
    }
}

#[constant]
static ZEROS: ConstantMemory<(u8, f32)> = ConstantMemory::UNINIT;

#[constant]
static WEIGHTS: ConstantMemory<[f32; 4]> = ConstantMemory::new([1.0, 2.0, 3.0, 4.0]);

#[kernel]
fn constants(mut out: DisjointSlice<f32>) {
    if let Some((slot, index)) = out.get_mut_indexed() {
        *slot = WEIGHTS.get_ref()[index.get()] + ZEROS.get().1;
    }
}

#[kernel]
fn printing(n: i32, x: f32, large: u64) {
    let count = gpu_printf!("{} {} {} {:?} {}\n", n, x, large, n < 0, "é");
    gpu_printf!("[{:6}] [{:<6}] [{:*^6}] [{:06}] [{:-6}] [{:+}]\n", n, n, n, n, n, count);
    gpu_printf!("{n:x} {0:#X} {0:#010b} {x:.2} {x:8.3f} {x:.1e} {y:g} {{100%}}\n", 171u8, y = &0.5);
    gpu_printf!("%d %llu %5.1f%% %-4s| %c %p {{\n", n, large, x, "ab", 'ß', 255 as *const u8);
    gpu_printf!("50% done\n");
}

#[kernel]
fn checks(case: u32) {
    gpu_assert!(case != 1);
    gpu_assert!(case != 2, "no {two}");
    if case == 3 {
        debug::trap();
    }
    debug::prof_trigger::<3>();
    let before = (debug::clock(), debug::globaltimer(), debug::clock64());
    gpu_assert!(debug::clock64() > before.2);
}

#[kernel]
fn assembly(values: &[u32], mut out: DisjointSlice<[u64; 4]>) {
    const OPERATION: &[u8; 4] = b"xor\0";
    let source = &raw const values[index_1d().get()];
    let (loaded, lane, wide): (u32, u32, u128);
    let mut scaled = [1.5f32];
    unsafe {
        ptx_asm!("ld.u32 %0, [%2]; mov.u32 %1, %%laneid;", out("=r") loaded, out("=r") lane, in("l") source, clobber("memory"));
        ptx_asm!(concat!("mul.f32 ", "%0, %0, %1;"), inout("+f") scaled[0], in("f") 4.0, options(register_only, may_diverge));
        let mut bits = loaded;
        ptx_asm!("%1.b32 %0, %0, %2;", inout("+r") bits, in("C") OPERATION, in("n") 6, options(register_only));
        ptx_asm!("mov.b128 %0, %1;", out("=q") wide, in("q") (bits as u128) << 64 | 7);
    }
    *out.get_mut(index_1d()).unwrap() = [lane as u64, scaled[0] as u64, wide as u64, (wide >> 64) as u64];
}
