//! The table of calls that Rutile hands to a program.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::error::DriverError;
use crate::sys::{self, CUresult};

/// A place in the table. Built programs hold these numbers, so a new call only ever goes at the end.
#[derive(Clone, Copy)]
pub(crate) enum Call {
    AttachThread,
    DetachThread,
    DeviceCount,
    DeviceName,
    DeviceAttribute,
    DeviceMemory,
    SynchronizeDevice,
    NewStream,
    DropStream,
    SynchronizeStream,
    StreamIsDone,
    WaitForEvent,
    HostFunction,
    NewEvent,
    DropEvent,
    RecordEvent,
    SynchronizeEvent,
    EventIsDone,
    SecondsBetween,
    Allocate,
    Pin,
    Free,
    Copy,
    Fill,
    FindStatic,
    EncodeTensorMap,
    FindKernel,
    KernelAttribute,
    ResidentBlocks,
    CheckLaunch,
    Launch,
    LaunchRaw,
}

pub(crate) const CALL_COUNT: usize = Call::LaunchRaw as usize + 1;

/// What a call that fails fills in. The message lasts as long as the process.
#[repr(C)]
pub struct Failure {
    code: u64,
    message: *const c_char,
}

pub type Served = unsafe extern "C" fn(*mut Failure, u64, u64, u64, u64, u64) -> u64;

pub(crate) static TABLE: OnceLock<&[Served]> = OnceLock::new();

/// What host functions have dropped, as they may not call the runtime.
static PUT_OFF: Mutex<Vec<(Call, u64)>> = Mutex::new(Vec::new());
static ANY_PUT_OFF: AtomicBool = AtomicBool::new(false);

/// While it lives, the runtime keeps its state for this thread between calls.
struct Attachment;

impl Drop for Attachment {
    fn drop(&mut self) {
        let _ = unsafe { serve(Call::DetachThread, &[]) };
    }
}

thread_local! {
    static ATTACHMENT: Option<Attachment> = unsafe { serve(Call::AttachThread, &[]) }.ok().map(|_| Attachment);
    pub(crate) static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn attach_thread() {
    let _ = ATTACHMENT.try_with(|_| ());
}

/// # Safety
/// Each word that is an address in the host's memory is valid for what the call does with it.
pub(crate) unsafe fn call(which: Call, words: &[u64]) -> Result<u64, DriverError> {
    if IN_HOST_FUNCTION.get() {
        let message = c"a host function cannot use the device, as its stream is waiting for it";
        return Err(DriverError::with_message(sys::cudaError_enum_CUDA_ERROR_NOT_PERMITTED, message));
    }
    attach_thread();
    if ANY_PUT_OFF.load(Ordering::Relaxed) && ANY_PUT_OFF.swap(false, Ordering::Acquire) {
        let dropped = std::mem::take(&mut *PUT_OFF.lock().unwrap_or_else(PoisonError::into_inner));
        for (release, handle) in dropped {
            let _ = unsafe { serve(release, &[handle]) };
        }
    }
    unsafe { serve(which, words) }
}

/// For a call whose words are only numbers and handles, which the runtime checks.
pub(crate) fn ask(which: Call, words: &[u64]) -> Result<u64, DriverError> {
    unsafe { call(which, words) }
}

/// For a destructor. The runtime reports no kernel's fault to such a call.
pub(crate) fn release(which: Call, handle: u64) {
    if IN_HOST_FUNCTION.get() {
        PUT_OFF.lock().unwrap_or_else(PoisonError::into_inner).push((which, handle));
        ANY_PUT_OFF.store(true, Ordering::Release);
    } else {
        let _ = ask(which, &[handle]);
    }
}

/// Runs a host function. The panic hook has shown any panic, which must not unwind into the driver.
pub(crate) fn as_host_function(function: Box<dyn FnOnce() + Send>) {
    let was_in_one = IN_HOST_FUNCTION.replace(true);
    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(function)).is_err() {
        crate::entry::HAS_LOST_A_PANIC.store(true, Ordering::Relaxed);
    }
    IN_HOST_FUNCTION.set(was_in_one);
}

unsafe fn serve(which: Call, words: &[u64]) -> Result<u64, DriverError> {
    let Some(table) = TABLE.get() else {
        let message = c"this program has no device: start it with `rutile run`";
        return Err(DriverError::with_message(sys::cudaError_enum_CUDA_ERROR_NOT_INITIALIZED, message));
    };
    let mut all = [0; 5];
    all[..words.len()].copy_from_slice(words);
    let mut failure = Failure { code: 0, message: std::ptr::null() };
    let answer = unsafe { table[which as usize](&mut failure, all[0], all[1], all[2], all[3], all[4]) };
    match failure.code {
        0 => Ok(answer),
        code => Err(DriverError::with_message(code as CUresult, unsafe { CStr::from_ptr(failure.message) })),
    }
}
