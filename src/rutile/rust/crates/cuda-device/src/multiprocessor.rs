//! Where the hardware has put a thread. The CPU counts as one multiprocessor.

use crate::instruction::ptx;
use crate::sys::rutile_on_gpu;

/// The multiprocessor that runs the thread, which may change.
#[inline]
pub fn smid() -> u32 {
    if rutile_on_gpu() { ptx!(warp, "=r", "mov.u32 %0, %%smid;") } else { 0 }
}

/// A bound on [`smid`].
#[inline]
pub fn nsmid() -> u32 {
    if rutile_on_gpu() { ptx!(pure, "=r", "mov.u32 %0, %%nsmid;") } else { 1 }
}

/// The launch's number in its context, only on a GPU.
#[inline]
pub fn gridid() -> u64 {
    ptx!(pure, "=l", "mov.u64 %0, %%gridid;")
}
