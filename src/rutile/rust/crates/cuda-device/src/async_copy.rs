//! `cp.async`: a thread's small copies from global to shared memory, which the CPU makes at once.
//!
//! A `ca` copy passes through the first-level cache, and a `cg` copy does not.
//!
//! # Safety
//! Both addresses must be aligned to the copy's size, and valid. Until the thread has waited for the copy, nothing else
//! may touch what it writes, or write what it reads.

#![allow(clippy::missing_safety_doc)]

use crate::barrier::Barrier;
use crate::cpu::mbarrier;
use crate::instruction::{nothing_on_the_cpu, ptx, shared};
use crate::sys::rutile_on_gpu;

#[inline]
unsafe fn copy<const SIZE: usize>(target: *mut u8, source: *const u8, bytes: usize) {
    assert!((target as usize | source as usize) & (SIZE - 1) == 0, "`cp.async` needs addresses aligned to its size");
    assert!(bytes <= SIZE, "`cp.async` cannot read more bytes than it writes");
    unsafe {
        target.write_bytes(0, SIZE);
        core::ptr::copy_nonoverlapping(source, target, bytes);
    }
}

macro_rules! copies {
    ($($whole:ident $padded:ident: $cache:literal, $size:literal;)*) => {$(
        #[doc = concat!("Starts to copy ", $size, " bytes.")]
        #[inline]
        pub unsafe fn $whole(target: *mut u32, source: *const u32) {
            if rutile_on_gpu() {
                ptx!(memory, "r,l", concat!("cp.async.", $cache, ".shared.global [%0], [%1], ", $size, ";"),
                    shared(target), source as u64)
            } else {
                unsafe { copy::<$size>(target as *mut u8, source as *const u8, $size) }
            }
        }

        #[doc = concat!("Starts to copy `bytes` bytes, and to fill the rest of ", $size, " with zeros.")]
        #[inline]
        pub unsafe fn $padded(target: *mut u32, source: *const u8, bytes: u32) {
            if rutile_on_gpu() {
                ptx!(memory, "r,l,r", concat!("cp.async.", $cache, ".shared.global [%0], [%1], ", $size, ", %2;"),
                    shared(target), source as u64, bytes)
            } else {
                unsafe { copy::<$size>(target as *mut u8, source, bytes as usize) }
            }
        }
    )*};
}

copies! {
    cp_async_ca_4 cp_async_ca_zfill_4: "ca", 4;
    cp_async_ca_8 cp_async_ca_zfill_8: "ca", 8;
    cp_async_ca_16 cp_async_ca_zfill_16: "ca", 16;
    cp_async_cg_16 cp_async_cg_zfill_16: "cg", 16;
}

nothing_on_the_cpu! {
    /// Makes a group of the copies that the thread has started since its last.
    cp_async_commit_group() = memory, "", "cp.async.commit_group;";
    /// Waits for all but the thread's latest `pending` groups, which must be a constant.
    cp_async_wait_group(pending: u32) = memory, "n", "cp.async.wait_group %0;";
    /// Waits for all the thread's copies.
    cp_async_wait_all() = memory, "", "cp.async.wait_all;";
}

/// Has the barrier's phase last until the thread's copies so far have ended. It is not one of the counted arrivals.
#[inline]
pub unsafe fn cp_async_mbarrier_arrive(barrier: *mut Barrier) {
    if rutile_on_gpu() {
        ptx!(memory, "r", "cp.async.mbarrier.arrive.shared.b64 [%0];", shared(barrier))
    }
}

/// Arrives at the barrier when the thread's copies so far have ended.
#[inline]
pub unsafe fn cp_async_mbarrier_arrive_noinc(barrier: *mut Barrier) {
    if rutile_on_gpu() {
        ptx!(memory, "r", "cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", shared(barrier))
    } else {
        unsafe { mbarrier::update(barrier as *mut u64, 1, 0) };
    }
}
