//! Assertions, printing and clocks.

use core::sync::atomic::{AtomicU64, Ordering};

pub use cuda_macros::gpu_printf;

use crate::ptx_asm;
use crate::sys::rutile_on_gpu;

/// Fails the launch unless the condition holds, as `assert!` does. A message alone is plain text, not a format.
#[macro_export]
macro_rules! gpu_assert {
    ($condition:expr, $message:expr $(,)?) => {
        ::core::assert!($condition, "{}", $message)
    };
    ($($arguments:tt)*) => {
        ::core::assert!($($arguments)*)
    };
}

/// Fails the launch.
#[inline]
pub fn trap() -> ! {
    panic!("the kernel called trap()")
}

/// Stops in a GPU's debugger, or fails the launch if there is none. It does nothing on the CPU.
#[inline]
pub fn breakpoint() {
    if rutile_on_gpu() {
        unsafe { ptx_asm!("brkpt;") }
    }
}

/// Raises one of a GPU profiler's 16 events. It does nothing on the CPU.
#[inline]
pub fn prof_trigger<const EVENT: u32>() {
    const { assert!(EVENT < 16, "the profiler's events are 0 to 15") };
    if rutile_on_gpu() {
        unsafe { ptx_asm!("pmevent %0;", in("n") EVENT) }
    }
}

macro_rules! clocks {
    ($($doc:literal $name:ident: $type:ty = $template:literal $constraint:literal;)*) => {$(
        #[doc = $doc]
        ///
        /// On the CPU it counts readings, not time.
        #[inline]
        pub fn $name() -> $type {
            if !rutile_on_gpu() {
                return READINGS.fetch_add(1, Ordering::Relaxed) as _;
            }
            let time;
            unsafe { ptx_asm!($template, out($constraint) time, clobber("memory")) };
            time
        }
    )*};
}

static READINGS: AtomicU64 = AtomicU64::new(1);

clocks! {
    "The low half of [`clock64`]." clock: u32 = "mov.u32 %0, %%clock;" "=r";
    "The multiprocessor's count of cycles." clock64: u64 = "mov.u64 %0, %%clock64;" "=l";
    "The GPU's count of nanoseconds." globaltimer: u64 = "mov.u64 %0, %%globaltimer;" "=l";
}
