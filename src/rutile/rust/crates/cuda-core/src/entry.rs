//! Starts `main` inside the library that Rutile loads.

use std::ffi::{c_char, c_int};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::calls::{CALL_COUNT, IN_HOST_FUNCTION, Served, TABLE, attach_thread};

const PANICKED: i32 = 101;

/// Whether a host function has panicked, which nothing could catch.
pub(crate) static HAS_LOST_A_PANIC: AtomicBool = AtomicBool::new(false);

/// What Rutile hands to the entry. It and all that it points to last as long as the process.
#[repr(C)]
pub struct Start {
    call_count: usize,
    calls: *const Served,
    argument_count: usize,
    arguments: *const *const c_char,
    stack_bytes: usize,
}

/// A function that the C library calls when it loads a library.
pub type Initializer = extern "C" fn(c_int, *const *const c_char, *const *const c_char);

pub extern "C" fn initialize_nothing(_: c_int, _: *const *const c_char, _: *const *const c_char) {}

/// Ends the process, as a return from `main` does.
///
/// # Safety
/// `start` is Rutile's, and `around_std` are the library's initializers just before and just after that of `std`.
pub unsafe fn run_main(start: *const Start, around_std: [*const Initializer; 2], main: fn() -> ExitCode) -> ! {
    let start = unsafe { &*start };
    if start.call_count < CALL_COUNT {
        eprintln!("error: this program was built by a later Rutile than the one that is running it");
        std::process::exit(1);
    }
    let _ = TABLE.set(unsafe { std::slice::from_raw_parts(start.calls, CALL_COUNT) });
    unsafe { set_arguments(start, around_std) };
    attach_thread();
    let status = match std::thread::Builder::new().name("main".into()).stack_size(start.stack_bytes).spawn(main) {
        Ok(thread) => thread.join().map_or(PANICKED, number_of),
        Err(error) => {
            eprintln!("error: cannot start the program's main thread: {error}");
            1
        }
    };
    // Unlike a flush, this does not wait for another thread that holds standard output.
    std::process::exit(status)
}

/// In a library, `std` takes the process's arguments from an initializer, and those are Python's. So it is run again.
unsafe fn set_arguments(start: &Start, [before, after]: [*const Initializer; 2]) {
    for address in (before.expose_provenance()..after.expose_provenance()).step_by(size_of::<Initializer>()) {
        let initializer = unsafe { std::ptr::with_exposed_provenance::<Initializer>(address).read_volatile() };
        initializer(start.argument_count as c_int, start.arguments, std::ptr::null());
    }
}

fn number_of(code: ExitCode) -> i32 {
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).map_or(1, i32::from)
}

/// What Rutile asks as the process ends: 1 if a host function has panicked, plus 2 if the caller is inside one.
pub fn ending() -> u32 {
    u32::from(HAS_LOST_A_PANIC.load(Ordering::Relaxed)) | u32::from(IN_HOST_FUNCTION.get()) << 1
}

/// Ends the program as a panic would. The callers are C functions, which cannot unwind.
pub fn only_in_a_kernel(what: &str) -> ! {
    let thread = std::thread::current();
    eprintln!(
        "thread '{}' panicked: only a kernel can {what}, and host code tried to",
        thread.name().unwrap_or("<unnamed>")
    );
    eprintln!("note: to run a kernel, launch it; calling it as a function runs it on the host");
    std::process::exit(PANICKED)
}

/// Makes the crate a program that Rutile can load and run.
#[doc(hidden)]
#[macro_export]
macro_rules! __program {
    ($main:path) => {
        const _: () = {
            use $crate::__private::{Initializer, Start, initialize_nothing, run_main};

            // The linker sorts these by their numbers, and that of `std` is 99.
            #[used]
            #[unsafe(link_section = ".init_array.00098")]
            static BEFORE_STD: Initializer = initialize_nothing;
            #[used]
            #[unsafe(link_section = ".init_array.00100")]
            static AFTER_STD: Initializer = initialize_nothing;

            #[unsafe(no_mangle)]
            unsafe extern "C" fn rutile_main(start: *const Start) -> ! {
                let report = || ::std::process::Termination::report($main());
                unsafe { run_main(start, [&raw const BEFORE_STD, &raw const AFTER_STD], report) }
            }

            #[unsafe(no_mangle)]
            extern "C" fn rutile_ending() -> u32 {
                $crate::__private::ending()
            }

            #[cfg(not(rutile_device))]
            $crate::__primitives_on_the_host!();
        };
    };
}

/// Defines each primitive of `cuda_device::sys`, as the host's code holds the kernels too.
#[doc(hidden)]
#[macro_export]
macro_rules! __primitives_on_the_host {
    () => {
        #[unsafe(no_mangle)]
        static RUTILE_SHARED: u8 = 0;

        #[unsafe(no_mangle)]
        extern "C" fn rutile_on_gpu() -> bool {
            false
        }

        #[unsafe(no_mangle)]
        extern "C" fn rutile_limit_axes(_: u32) {}

        #[unsafe(no_mangle)]
        extern "C" fn rutile_unroll(_: u32) {}

        #[unsafe(no_mangle)]
        extern "C" fn rutile_pause() {
            ::std::thread::yield_now()
        }

        #[unsafe(no_mangle)]
        extern "C" fn rutile_fence(_: u32, _: u32) {
            ::std::sync::atomic::fence(::std::sync::atomic::Ordering::SeqCst)
        }

        $crate::__primitives_on_the_host! {
            "be declared": rutile_kernel rutile_generic rutile_constant;
            "read a launch's arguments": rutile_argument;
            "read its thread's coordinates": rutile_coordinate;
            "wait at a barrier": rutile_barrier rutile_host_has_ended;
            "exchange values in a warp": rutile_exchange;
            "use the device's atomics": rutile_atomic;
            "use shared memory": rutile_dynamic_shared rutile_dynamic_shared_bytes rutile_shared_address
                rutile_shared_pointer rutile_map_rank rutile_host_scratch;
            "run PTX": rutile_ptx;
            "use `gpu_printf!`": rutile_print;
        }
    };
    ($($what:literal: $($name:ident)+;)+) => {
        $($(
            #[unsafe(no_mangle)]
            extern "C" fn $name() -> ! {
                $crate::__private::only_in_a_kernel($what)
            }
        )+)+
    };
}
