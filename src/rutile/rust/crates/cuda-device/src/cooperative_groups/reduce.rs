//! Reductions and inclusive scans. Every thread of the group must call them, so none may have returned.

use super::ops::ReduceOp;
use super::{ThreadBlock, WarpShuffle, WarpTile};
use crate::SharedArray;
use crate::place::{lane, run_length, thread_count, thread_rank};
use crate::sys::{group, rutile_barrier};
use crate::warp::reduce::{over_run, scan};

/// The tile's values combined, in each of its threads.
#[inline]
pub fn warp_reduce<T: WarpShuffle, Op: ReduceOp<T>, const N: u32>(_tile: &WarpTile<N>, value: T) -> T {
    over_run::<T, Op>(N, value)
}

/// The values of the tile's threads up to this one, combined.
#[inline]
pub fn warp_scan<T: WarpShuffle, Op: ReduceOp<T>, const N: u32>(_tile: &WarpTile<N>, value: T) -> T {
    scan::<T, Op>(N, value)
}

/// Publishes the `total` of the warp's last lane, and combines those of the first `warps` warps, or at least one.
#[inline]
fn across_warps<T: WarpShuffle, Op: ReduceOp<T>>(total: T, warps: u32) -> T {
    static mut TOTALS: SharedArray<u64, 32> = SharedArray::UNINIT;
    let totals = &raw mut TOTALS as *mut T;
    if lane() == run_length(32) - 1 {
        unsafe { *totals.add(thread_rank() as usize / 32) = total };
    }
    rutile_barrier(group::BLOCK);
    let (mut combined, mut warp) = (unsafe { *totals }, 1);
    // The bound is a constant, so that the loop unrolls and its loads merge.
    while warp < thread_count().div_ceil(32) {
        let next = Op::combine(combined, unsafe { *totals.add(warp as usize) });
        combined = if warp < warps { next } else { combined };
        warp += 1;
    }
    rutile_barrier(group::BLOCK);
    combined
}

/// The block's values combined, in each of its threads.
///
/// `_scratch` is never touched. With memory of its own the function is safe, and needs no barrier between calls.
#[inline]
pub fn block_reduce<T: WarpShuffle, Op: ReduceOp<T>, const WARPS: usize>(
    _block: &ThreadBlock,
    value: T,
    _scratch: *mut SharedArray<T, WARPS>,
) -> T {
    across_warps::<T, Op>(over_run::<T, Op>(32, value), 32)
}

/// The values of the block's threads up to this one, combined. `_scratch` is as for [`block_reduce`].
#[inline]
pub fn block_scan<T: WarpShuffle, Op: ReduceOp<T>, const WARPS: usize>(
    _block: &ThreadBlock,
    value: T,
    _scratch: *mut SharedArray<T, WARPS>,
) -> T {
    let (within, warp) = (scan::<T, Op>(32, value), thread_rank() / 32);
    let before = across_warps::<T, Op>(within, warp);
    if warp == 0 { within } else { Op::combine(before, within) }
}
