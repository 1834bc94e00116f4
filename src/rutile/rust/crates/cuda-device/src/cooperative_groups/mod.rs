//! Groups of threads as values: the grid, the cluster, the block, and parts of a warp.

mod lanes;
pub mod ops;
mod reduce;

pub use crate::warp::shuffle::WarpShuffle;
pub use lanes::{CoalescedThreads, WarpCollective, WarpTile, coalesced_threads};
pub use reduce::{block_reduce, block_scan, warp_reduce, warp_scan};

use crate::cluster::{block_rank, cluster_size};
use crate::place::{axes, linear, thread_count, thread_rank, volume};
use crate::sys::register::{BLOCK, GRID_SHAPE};
use crate::sys::{group, rutile_barrier};

pub trait ThreadGroup {
    /// How many threads it has.
    fn size(&self) -> u32;

    /// This thread's position in it.
    fn thread_rank(&self) -> u32;

    /// Waits for all of it. What any of its threads wrote before, all of them can read after.
    fn sync(&self);
}

macro_rules! groups_of_blocks {
    ($($(#[$doc:meta])* $name:ident $this:ident: $group:ident, $blocks:expr, $block:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(());

        #[inline]
        pub fn $this() -> $name {
            $name(())
        }

        impl ThreadGroup for $name {
            #[inline]
            fn size(&self) -> u32 {
                thread_count().wrapping_mul($blocks)
            }

            #[inline]
            fn thread_rank(&self) -> u32 {
                thread_count().wrapping_mul($block).wrapping_add(thread_rank())
            }

            #[inline]
            fn sync(&self) {
                rutile_barrier(group::$group)
            }
        }
    )*};
}

groups_of_blocks! {
    /// Every thread of the launch, block by block. Its size and ranks wrap at 2³².
    Grid this_grid: GRID, volume::<GRID_SHAPE>(), linear(axes::<BLOCK>(), axes::<GRID_SHAPE>());
    /// Every thread of the cluster, block by block.
    Cluster this_cluster: CLUSTER, cluster_size(), block_rank();
    /// Every thread of the block, counting x fastest.
    ThreadBlock this_thread_block: BLOCK, 1, 0;
}

impl ThreadBlock {
    /// This thread's run of `N` consecutive threads. `N` is a power of two, up to 32.
    #[inline]
    pub fn tiled_partition<const N: u32>(&self) -> WarpTile<N> {
        const { assert!(N.is_power_of_two() && N <= 32, "a tile has 1, 2, 4, 8, 16 or 32 threads") };
        WarpTile(())
    }
}
