//! Blocks that run together and reach each other's shared memory. On a GPU they need sm_90.

#![allow(non_snake_case)]

use crate::instruction::{nothing_on_the_cpu, ptx};
use crate::place::{axes, linear, volume};
use crate::sys::register::{BLOCK, CLUSTER_SHAPE, GRID_SHAPE, RANK};
use crate::sys::{group, rutile_barrier, rutile_coordinate, rutile_map_rank, rutile_on_gpu};

macro_rules! along_axes {
    ($($axis:literal: $position:ident $extent:ident;)*) => {$(
        /// The block's position in its cluster.
        #[inline]
        pub fn $position() -> u32 {
            rutile_coordinate(BLOCK, $axis) % $extent()
        }

        /// The cluster's extent, in blocks.
        #[inline]
        pub fn $extent() -> u32 {
            rutile_coordinate(CLUSTER_SHAPE, $axis)
        }
    )*};
}

along_axes! {
    0: cluster_ctaidX cluster_nctaidX;
    1: cluster_ctaidY cluster_nctaidY;
    2: cluster_ctaidZ cluster_nctaidZ;
}

/// The block's position in its cluster, counting x fastest.
#[inline]
pub fn block_rank() -> u32 {
    rutile_coordinate(RANK, 0)
}

/// How many blocks a cluster has.
#[inline]
pub fn cluster_size() -> u32 {
    volume::<CLUSTER_SHAPE>()
}

#[inline]
fn in_clusters([x, y, z]: [u32; 3]) -> [u32; 3] {
    [x / cluster_nctaidX(), y / cluster_nctaidY(), z / cluster_nctaidZ()]
}

/// The cluster's position in the grid, counting x fastest.
#[inline]
pub fn cluster_idx() -> u32 {
    linear(in_clusters(axes::<BLOCK>()), in_clusters(axes::<GRID_SHAPE>()))
}

/// How many clusters the grid has.
#[inline]
pub fn num_clusters() -> u32 {
    let [x, y, z] = in_clusters(axes::<GRID_SHAPE>());
    x * y * z
}

/// Waits for every thread of the cluster. What any of them wrote before, all of them can read after.
#[inline]
pub fn cluster_sync() {
    rutile_barrier(group::CLUSTER)
}

nothing_on_the_cpu! {
    /// The first half of [`cluster_sync`].
    barrier_cluster_arrive() = barrier, "", "barrier.cluster.arrive;";
    /// As [`barrier_cluster_arrive`], where the whole warp makes this same call.
    barrier_cluster_arrive_aligned() = barrier, "", "barrier.cluster.arrive.aligned;";
    /// As [`barrier_cluster_arrive`], but it orders no memory.
    barrier_cluster_arrive_relaxed() = barrier, "", "barrier.cluster.arrive.relaxed;";
    /// As [`barrier_cluster_arrive_aligned`], but it orders no memory.
    barrier_cluster_arrive_relaxed_aligned() = barrier, "", "barrier.cluster.arrive.relaxed.aligned;";
}

/// The second half of [`cluster_sync`]. On the CPU it lasts until every thread waits too.
#[inline]
pub fn barrier_cluster_wait() {
    if rutile_on_gpu() { ptx!(barrier, "", "barrier.cluster.wait;") } else { cluster_sync() }
}

/// As [`barrier_cluster_wait`], where the whole warp makes this same call.
#[inline]
pub fn barrier_cluster_wait_aligned() {
    if rutile_on_gpu() { ptx!(barrier, "", "barrier.cluster.wait.aligned;") } else { cluster_sync() }
}

/// The same place as `local`, in the block of that rank. It panics if there is none.
///
/// # Safety
/// `local` must point into this block's shared memory.
#[inline]
pub unsafe fn map_shared_rank<T>(local: *const T, rank: u32) -> *const T {
    unsafe { rutile_map_rank(local as *const u8, rank) as *const T }
}

/// # Safety
/// As for [`map_shared_rank`].
#[inline]
pub unsafe fn map_shared_rank_mut<T>(local: *mut T, rank: u32) -> *mut T {
    unsafe { map_shared_rank(local, rank) as *mut T }
}

/// Reads through [`map_shared_rank`].
///
/// # Safety
/// As for that, and no thread may be writing the word.
#[inline]
pub unsafe fn dsmem_read_u32(local: *const u32, rank: u32) -> u32 {
    unsafe { *map_shared_rank(local, rank) }
}
