//! Threads that tell each other things: through atomics, barriers, and the shared memory of a cluster.

use cuda_device::async_copy::*;
use cuda_device::atomic::AtomicOrdering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use cuda_device::atomic::*;
use cuda_device::barrier::*;
use cuda_device::cooperative_groups::{ThreadGroup, this_cluster, this_grid};
use cuda_device::shared::cvta_generic_to_shared_offset;
use cuda_device::{
    DisjointSlice, SharedArray, cluster, cluster_launch, cooperative_launch, fence, grid, kernel, thread,
};

fn store<const N: usize>(out: &mut DisjointSlice<u32>, row: [u32; N]) {
    let rank = this_grid().thread_rank() as usize;
    assert!((rank + 1) * N <= out.len());
    unsafe { out.as_mut_ptr().cast::<[u32; N]>().add(rank).write(row) }
}

const ORDERINGS: [AtomicOrdering; 5] = [Relaxed, Acquire, Release, AcqRel, SeqCst];

#[kernel]
#[cooperative_launch]
pub fn atomics(
    words: &[DeviceAtomicU32],
    signed: &[SystemAtomicI64],
    floats: &[DeviceAtomicF32],
    mut out: DisjointSlice<u32>,
) {
    static mut IN_BLOCK: SharedArray<f64, 1> = SharedArray::UNINIT;
    let rank = this_grid().thread_rank();
    let in_block = unsafe { BlockAtomicF64::from_ptr((&raw mut IN_BLOCK).cast()) };
    in_block.store(0.0, Relaxed);
    thread::sync_threads();
    in_block.fetch_sub(1.5, AcqRel);
    let ticket = words[0].fetch_add(1, ORDERINGS[rank as usize % 5]);
    words[1].fetch_or(1 << (rank % 20), Relaxed);
    words[2].fetch_and(!(1 << (rank % 20)), Release);
    words[3].fetch_xor(rank * rank, Relaxed);
    words[4].fetch_max(rank << 25, Relaxed);
    let won = words[5].compare_exchange(0, rank + 1, Release, Acquire);
    unsafe { atom_add_f16x2(words[6].as_ptr(), 0x4000_3c00) };
    unsafe { atom_add_bf16x2(words[7].as_ptr(), 0x4000_3f80) };
    signed[0].fetch_min((40 - rank as i64) << 33, SeqCst);
    signed[1].fetch_sub(1 << 33, Relaxed);
    floats[0].fetch_add(0.25, Relaxed);
    let swapped = floats[1].swap(rank as f32 + 1.0, Relaxed);
    fence::threadfence_block();
    fence::threadfence();
    fence::threadfence_system();
    grid::sync();
    store(
        &mut out,
        [ticket, won.err().unwrap_or(0), swapped as u32, words[0].load(Acquire), -in_block.load(SeqCst) as u32],
    );
}

/// Warp 0 feeds warp 1 through numbered barriers, while warp 2 stands by.
#[kernel]
pub fn numbered(mut out: DisjointSlice<u32>) {
    static mut SLOT: SharedArray<u32, 32> = SharedArray::UNINIT;
    let (rank, mut sum) = (thread::threadIdx_x(), 0);
    let slot = unsafe { (&raw mut SLOT).cast::<u32>().add(rank as usize % 32) };
    unsafe {
        for turn in 1..4 {
            if rank < 32 {
                *slot = rank * turn;
                barrier_cta_arrive(1, 64);
                barrier_cta_sync(2, 64);
            } else if rank < 64 {
                barrier_cta_sync(1, 64);
                sum += *slot;
                barrier_cta_arrive(2, 64);
            }
        }
        barrier_cta_sync_all(3);
        let thirds = if rank >= 32 { barrier_cta_red_popc_count(4, 64, rank % 3 == 0) } else { 0 };
        let all = if rank >= 32 { barrier_cta_red_and_aligned_count(4, 64, rank > 31) } else { false };
        let (any, fifths) = (barrier_cta_red_or_all(5, rank == 95), barrier_cta_red_popc_aligned_all(5, rank % 5 == 0));
        store(&mut out, [sum, thirds, all as u32, any as u32, fifths]);
    }
}

/// Each thread copies four words, the last partly, and reads its neighbour's, for as many phases as there are rows.
#[kernel]
pub fn staged(values: &[u32], failing: u32, mut out: DisjointSlice<u32>) {
    static mut TILE: SharedArray<u32, 160, 16> = SharedArray::UNINIT;
    static mut FULL: Barrier = Barrier::UNINIT;
    static mut EMPTY: Barrier = Barrier::UNINIT;
    let (rank, tile, mut sums) = (thread::threadIdx_x() as usize, (&raw mut TILE).cast::<u32>(), [0u32; 4]);
    unsafe {
        if rank == 0 {
            mbarrier_init(&raw mut FULL, 40);
        }
        let empty = ManagedBarrier::<Uninit, GeneralBarrier>::from_static(&raw mut EMPTY).init(40);
        assert!(rank as u32 != failing, "this thread never arrives");
        for (phase, row) in values.chunks_exact(160).enumerate() {
            let (target, source) = (tile.add(4 * rank), row[4 * rank..].as_ptr());
            if phase == 0 {
                cp_async_cg_16(target, source);
                cp_async_commit_group();
                cp_async_wait_group(0);
                mbarrier_arrive_and_wait(&raw const FULL);
            } else {
                cp_async_ca_8(target, source);
                cp_async_ca_4(target.add(2), source.add(2));
                cp_async_ca_zfill_4(target.add(3), source.add(3).cast(), 2);
                cp_async_mbarrier_arrive_noinc(&raw mut FULL);
                while !mbarrier_try_wait_parity(&raw const FULL, phase as u32 & 1) {}
            }
            for (at, sum) in sums.iter_mut().enumerate() {
                *sum = sum.wrapping_add(*tile.add((4 * rank + 4 + at) % 160));
            }
            empty.wait(empty.arrive());
        }
        thread::sync_threads();
        empty.inval();
    }
    store(&mut out, sums);
}

/// Each block sends a word to the next, and tells that block's barrier.
#[kernel]
#[cluster_launch(2, 2, 1)]
pub fn ring(mut out: DisjointSlice<u32>) {
    static mut INBOX: SharedArray<u32, 32> = SharedArray::UNINIT;
    static mut FULL: Barrier = Barrier::UNINIT;
    let (lane, next) = (thread::threadIdx_x(), (cluster::block_rank() + 1) % cluster::cluster_size());
    unsafe {
        let inbox = (&raw mut INBOX).cast::<u32>().add(lane as usize);
        if lane == 0 {
            mbarrier_init(&raw mut FULL, 32);
            fence_mbarrier_init_release_cluster();
        }
        cluster::barrier_cluster_arrive_relaxed();
        cluster::barrier_cluster_wait();
        *cluster::map_shared_rank_mut(inbox, next) = this_cluster().thread_rank();
        let theirs = cluster::map_shared_rank(&raw const FULL, next);
        mbarrier_arrive_cluster(if lane < 16 { theirs as u64 } else { cvta_generic_to_shared_offset(theirs.cast()) });
        while !mbarrier_try_wait_parity_cluster(&raw const FULL, 0) {
            nanosleep(20);
        }
        let received = *inbox;
        cluster::cluster_sync();
        let first = cluster::dsmem_read_u32(inbox, 0);
        cluster::cluster_sync();
        let (x, y) = (cluster::cluster_ctaidX(), cluster::cluster_ctaidY());
        store(&mut out, [received, first, x, y, cluster::cluster_idx(), cluster::num_clusters()]);
    }
}
