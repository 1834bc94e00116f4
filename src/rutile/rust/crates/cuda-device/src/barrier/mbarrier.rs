//! Barriers whose phase ends when so many threads have arrived, and all the bytes that they expect have been copied.

#![allow(clippy::missing_safety_doc)] // `Barrier` says it for all

use crate::cpu::mbarrier as portable;
use crate::instruction::{ptx, shared};
use crate::sys::{RUTILE_SHARED, rutile_on_gpu, rutile_pause, rutile_shared_pointer};

/// An mbarrier. Declare it as `static mut READY: Barrier = Barrier::UNINIT;`, which each block has its own of.
///
/// # Safety
/// Every function here needs a pointer to one in the block's own shared memory. All but [`mbarrier_init`] need it to
/// be initialised, and a phase must get no more arrivals than it counts.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Barrier(*const u8);

impl Barrier {
    pub const UNINIT: Self = Self(&raw const RUTILE_SHARED);
}

/// Sets how many arrivals end each phase. Other threads must wait for this, as at a `sync_threads`.
#[inline]
pub unsafe fn mbarrier_init(barrier: *mut Barrier, count: u32) {
    if rutile_on_gpu() {
        ptx!(memory, "r,r", "mbarrier.init.shared.b64 [%0], %1;", shared(barrier), count)
    } else {
        unsafe { portable::init(barrier as *mut u64, count) }
    }
}

/// Frees its memory for another use.
#[inline]
pub unsafe fn mbarrier_inval(barrier: *mut Barrier) {
    if rutile_on_gpu() {
        ptx!(memory, "r", "mbarrier.inval.shared.b64 [%0];", shared(barrier))
    } else {
        unsafe { *(barrier as *mut u64) = 0 }
    }
}

/// Counts the thread, releases what it has written, and gives a token for the phase.
#[inline]
pub unsafe fn mbarrier_arrive(barrier: *const Barrier) -> u64 {
    if rutile_on_gpu() {
        ptx!(memory, "=l,r", "mbarrier.arrive.shared.b64 %0, [%1];", shared(barrier))
    } else {
        unsafe { portable::update(barrier as *mut u64, 1, 0) }
    }
}

macro_rules! expecting_arrivals {
    ($($(#[$doc:meta])* $name:ident: $qualifiers:literal;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub unsafe fn $name(barrier: *const Barrier, _arrivals: u32, bytes: u32) -> u64 {
            if rutile_on_gpu() {
                ptx!(memory, "=l,r,r",
                    concat!("mbarrier.arrive.expect_tx", $qualifiers, ".shared::cta.b64 %0, [%1], %2;"),
                    shared(barrier), bytes)
            } else {
                unsafe { portable::update(barrier as *mut u64, 1, bytes as i64) }
            }
        }
    )*};
}

expecting_arrivals! {
    /// Has the phase wait for so many more bytes, and arrives once, whatever `_arrivals` is. It needs sm_90.
    mbarrier_arrive_expect_tx: "";
    /// As [`mbarrier_arrive_expect_tx`], in the cluster's scope, and ordering no memory.
    mbarrier_arrive_expect_tx_cluster: ".relaxed.cluster";
}

/// Arrives at a barrier of any block of the cluster, and releases to the cluster what the thread has written.
///
/// `address` is a pointer from `map_shared_rank`, or `cvta_generic_to_shared_offset` of one. That block must be there.
#[inline]
pub unsafe fn mbarrier_arrive_cluster(address: u64) {
    let offset = if address >> 32 == 0 { address as u32 } else { shared(address as *const u8) };
    if rutile_on_gpu() {
        ptx!(memory, "r", "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];", offset)
    } else {
        // An earlier block's memory lies below this one's.
        unsafe { portable::update(rutile_shared_pointer(0).wrapping_offset(offset as i32 as isize) as *mut u64, 1, 0) };
    }
}

macro_rules! tests {
    ($($(#[$doc:meta])* $name:ident($phase:ident: $type:ty): $register:literal, $instruction:literal;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub unsafe fn $name(barrier: *const Barrier, $phase: $type) -> bool {
            let has_ended = if rutile_on_gpu() {
                ptx!(memory, concat!("=r,r,", $register),
                    concat!("{ .reg .pred p; mbarrier.", $instruction, ".b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"),
                    shared(barrier), $phase)
            } else {
                unsafe { portable::parity(barrier as *const u64) != $phase as u32 & 1 }
            };
            // The caller is likely to be in a loop.
            if !has_ended {
                rutile_pause();
            }
            has_ended
        }
    )*};
}

tests! {
    /// Whether the token's phase has ended. If so, the thread can read what those that arrived have written.
    mbarrier_test_wait(token: u64): "l", "test_wait.shared";
    /// As [`mbarrier_test_wait`], for the current phase or the one before, whichever has this parity, from 0.
    mbarrier_test_wait_parity(parity: u32): "r", "test_wait.parity.shared";
    /// As [`mbarrier_test_wait`], but it may sleep a while for the phase. It needs sm_90.
    mbarrier_try_wait(token: u64): "l", "try_wait.shared";
    /// As [`mbarrier_test_wait_parity`], but it may sleep a while for the phase. It needs sm_90.
    mbarrier_try_wait_parity(parity: u32): "r", "try_wait.parity.shared";
    /// As [`mbarrier_try_wait_parity`], and it acquires what other blocks of the cluster have released.
    mbarrier_try_wait_parity_cluster(parity: u32): "r", "try_wait.parity.acquire.cluster.shared::cta";
}

/// Waits for the end of the token's phase.
#[inline]
pub unsafe fn mbarrier_wait(barrier: *const Barrier, token: u64) {
    while !unsafe { mbarrier_test_wait(barrier, token) } {}
}

/// Arrives, and waits for the end of that phase.
#[inline]
pub unsafe fn mbarrier_arrive_and_wait(barrier: *const Barrier) {
    unsafe { mbarrier_wait(barrier, mbarrier_arrive(barrier)) }
}
