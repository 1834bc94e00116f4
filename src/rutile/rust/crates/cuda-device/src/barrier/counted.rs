//! A block's sixteen numbered barriers, each of which may wait for only some of its warps.

use crate::cpu::counted as portable;
use crate::instruction::ptx;
use crate::sys::{group, rutile_barrier, rutile_on_gpu};

/// Waits until so many threads have reached barrier `id`.
///
/// # Safety
/// `id` must be below 16, and is best not 0, which `sync_threads` uses. `threads` must be a positive multiple of 32
/// that all agree on. A warp takes part as a whole, and counts as 32.
#[inline]
pub unsafe fn barrier_cta_sync(id: u32, threads: u32) {
    if rutile_on_gpu() {
        ptx!(barrier, "r,r", "barrier.sync %0, %1;", id, threads)
    } else {
        portable::sync(id, threads, false);
    }
}

/// Counts towards a [`barrier_cta_sync`], and waits only for the warp.
///
/// # Safety
/// As for that. The warp must not arrive there again before the others have gone on.
#[inline]
pub unsafe fn barrier_cta_arrive(id: u32, threads: u32) {
    if rutile_on_gpu() {
        ptx!(barrier, "r,r", "barrier.arrive %0, %1;", id, threads)
    } else {
        portable::arrive(id, threads, false);
    }
}

/// Waits until the whole block has reached barrier `id`.
///
/// # Safety
/// `id` must be below 16.
#[inline]
pub unsafe fn barrier_cta_sync_all(id: u32) {
    if rutile_on_gpu() { ptx!(barrier, "r", "barrier.sync %0;", id) } else { rutile_barrier(group::BLOCK) }
}

macro_rules! template {
    (popc $aligned:literal $count:literal) => {
        concat!("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc", $aligned, ".u32 %0, %2", $count, ", p; }")
    };
    ($op:ident $aligned:literal $count:literal) => {
        concat!(
            "{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.",
            stringify!($op),
            $aligned,
            ".pred p, %2",
            $count,
            ", p; selp.u32 %0, 1, 0, p; }"
        )
    };
}

macro_rules! reductions {
    ($($op:ident -> $result:ty, $counted:literal, |$votes:ident| $outcome:expr,
        $($aligned:literal $all:ident $count:ident),*;)*) => {$($(
        #[doc = concat!("[`barrier_cta_sync_all`], giving the `", stringify!($op), "` of the threads' predicates.")]
        /// # Safety
        /// As for that. If it is `aligned`, the whole warp must make this same call.
        #[inline]
        pub unsafe fn $all(id: u32, predicate: bool) -> $result {
            if rutile_on_gpu() {
                return ptx!(barrier, "=r,r,r", template!($op $aligned ""), predicate, id);
            }
            let $votes = portable::sync_all(id, predicate == $counted);
            $outcome
        }

        #[doc = concat!("[`barrier_cta_sync`], giving the `", stringify!($op), "` of the threads' predicates.")]
        /// # Safety
        /// As for that. If it is `aligned`, the whole warp must make this same call.
        #[inline]
        pub unsafe fn $count(id: u32, threads: u32, predicate: bool) -> $result {
            if rutile_on_gpu() {
                return ptx!(barrier, "=r,r,r,r", template!($op $aligned ", %3"), predicate, id, threads);
            }
            let $votes = portable::sync(id, threads, predicate == $counted);
            $outcome
        }
    )*)*};
}

reductions! {
    and -> bool, false, |against| against == 0, "" barrier_cta_red_and_all barrier_cta_red_and_count,
        ".aligned" barrier_cta_red_and_aligned_all barrier_cta_red_and_aligned_count;
    or -> bool, true, |votes| votes != 0, "" barrier_cta_red_or_all barrier_cta_red_or_count,
        ".aligned" barrier_cta_red_or_aligned_all barrier_cta_red_or_aligned_count;
    popc -> u32, true, |votes| votes, "" barrier_cta_red_popc_all barrier_cta_red_popc_count,
        ".aligned" barrier_cta_red_popc_aligned_all barrier_cta_red_popc_aligned_count;
}
