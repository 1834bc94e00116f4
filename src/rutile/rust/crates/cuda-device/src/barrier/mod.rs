//! Barriers beyond `sync_threads`: mbarriers in shared memory, and a block's numbered barriers.

mod counted;
mod managed;
mod mbarrier;

pub use counted::*;
pub use managed::*;
pub use mbarrier::*;

use crate::instruction::{nothing_on_the_cpu, ptx};
use crate::sys::{rutile_on_gpu, rutile_pause};

/// For each turn of a loop that waits. A GPU's thread sleeps for up to twice that time, and the CPU's lets others run.
#[inline]
pub fn nanosleep(nanoseconds: u32) {
    if rutile_on_gpu() {
        let () = ptx!(memory, "r", "nanosleep.u32 %0;", nanoseconds);
    }
    rutile_pause()
}

nothing_on_the_cpu! {
    /// Orders the thread's own accesses to shared memory with those of TMA and `wgmma`. It needs sm_90.
    fence_proxy_async_shared_cta() = memory, "", "fence.proxy.async.shared::cta;";
    /// As [`fence_proxy_async_shared_cta`], for all memory.
    fence_proxy_async() = memory, "", "fence.proxy.async;";
    /// Releases the thread's [`mbarrier_init`]s to the cluster, ahead of a relaxed arrival at its barrier.
    fence_mbarrier_init_release_cluster() = memory, "", "fence.mbarrier_init.release.cluster;";
}
