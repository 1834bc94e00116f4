//! What the hardware does, for the CPU device. There the threads of a cluster take turns, and one runs undisturbed
//! until it waits or pauses. So nothing here is atomic, but no reference to common state may last across a wait.

pub mod counted;
pub mod lanes;
pub mod mbarrier;
pub mod rounding;
pub mod tensor;

use crate::sys::{HOST_SCRATCH_BYTES, rutile_host_scratch};

/// All zeros at the start of a block.
#[repr(C)]
struct Scratch {
    warps: [lanes::Warp; 32],
    barriers: [counted::Counted; 16],
}

const _: () = assert!(size_of::<Scratch>() <= HOST_SCRATCH_BYTES);

#[inline]
fn scratch() -> *mut Scratch {
    rutile_host_scratch() as *mut Scratch
}
