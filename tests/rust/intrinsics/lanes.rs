//! Each kernel gives each thread a row of results, in the order that test_lanes.py lists them.

use cuda_device::cooperative_groups::ops::{BitXor, Max, Min, Sum};
use cuda_device::cooperative_groups::*;
use cuda_device::{DisjointSlice, SharedArray, kernel, warp};

fn rank() -> usize {
    this_grid().thread_rank() as usize
}

fn store<T: Copy, const N: usize>(out: &mut DisjointSlice<T>, row: [T; N]) {
    assert!((rank() + 1) * N <= out.len());
    unsafe { out.as_mut_ptr().cast::<[T; N]>().add(rank()).write(row) }
}

#[kernel]
pub fn whole(values: &[u32], mut out: DisjointSlice<u32>) {
    let (v, all) = (values[rank()], u32::MAX);
    let wide = warp::shuffle_xor_u64((v as u64) << 32 | !v as u64, 9);
    let (leader, is_leader) = warp::elect_sync(all);
    let row = [
        warp::lane_id(),
        warp::lanemask_lt(),
        warp::lanemask_le(),
        warp::lanemask_eq(),
        warp::lanemask_ge(),
        warp::lanemask_gt(),
        warp::active_mask(),
        warp::shuffle(v, v),
        warp::shuffle_up(v, 3),
        warp::shuffle_down_f32(f32::from_bits(v), 5).to_bits(),
        (wide >> 32) as u32,
        wide as u32,
        warp::ballot(v & 1 == 1),
        warp::all(v & 7 != 0) as u32,
        warp::any(v & 7 == 0) as u32,
        warp::uni_sync(all, v & 7 == 0) as u32,
        warp::match_any_i64_sync(all, (v as u64 & 3) << 40),
        warp::match_all_sync(all, (v & 7 == 0) as u32),
        warp::redux_sync_add(all, v),
        warp::redux_sync_min_i32(all, v as i32) as u32,
        warp::redux_sync_max_u32(all, v),
        (warp::ballot(is_leader) == 1 << leader) as u32,
        (warp::warpid() < warp::nwarpid() && cuda_device::thread::smid() < cuda_device::thread::nsmid()) as u32,
    ];
    store(&mut out, row);
}

/// The threads from `count` on return, and so leave gaps in their tile and their warp.
#[kernel]
pub fn parts(values: &[u32], count: u32, mut out: DisjointSlice<u32>) {
    if rank() >= count as usize {
        return;
    }
    let (v, tile) = (values[rank()], this_thread_block().tiled_partition::<8>());
    // Tiles take turns different numbers of times.
    let mut passed = v;
    for _ in 0..tile.meta_group_rank() % 3 {
        passed = tile.shfl_xor(passed, 1).wrapping_add(1);
    }
    let odd = warp::ballot(v & 1 == 1);
    let alike = if v & 1 == 1 { warp::redux_sync_xor(odd, v) } else { 0 };
    let row = [passed, alike, tile.shfl(v, 9), tile.shfl_up(v, 2), tile.ballot(v & 1 == 1), tile.match_any(v & 3)];
    store(&mut out, row);
}

#[kernel]
pub fn coalesced(members: u32, mut out: DisjointSlice<u32>) {
    let lane = warp::lane_id();
    if members >> lane & 1 == 1 {
        let group = coalesced_threads();
        let row =
            [group.size(), group.thread_rank(), group.ballot(lane > 5), group.shfl(lane, 2), group.shfl_down(lane, 4)];
        store(&mut out, row);
    }
}

#[kernel]
pub fn reductions(values: &[f32], mut out: DisjointSlice<f32>) {
    static mut FLOATS: SharedArray<f32, 3> = SharedArray::UNINIT;
    static mut WORDS: SharedArray<u64, 3> = SharedArray::UNINIT;
    let (v, block) = (values[rank()], this_thread_block());
    let row = [
        warp::reduce_sum_f32(v),
        if warp::lane_id() < 11 { warp::reduce_max_f64_partial(v as f64, 11) as f32 } else { 0.0 },
        warp_reduce::<i32, Min, 32>(&block.tiled_partition(), v as i32) as f32,
        warp_reduce::<f32, Sum, 4>(&block.tiled_partition(), v),
        warp_scan::<f32, Max, 16>(&block.tiled_partition(), v),
        block_scan::<f32, Sum, 3>(&block, v, &raw mut FLOATS),
        (block_reduce::<u64, BitXor, 3>(&block, (v.abs() as u64) << 32, &raw mut WORDS) >> 32) as f32,
    ];
    store(&mut out, row);
}

#[kernel]
pub fn left_out(mut out: DisjointSlice<f32>) {
    if let Some((own, _)) = out.get_mut_indexed() {
        *own = warp::reduce_max_f32(*own);
        warp::sync_mask(1);
    }
}
