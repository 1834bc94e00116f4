//! A point in a stream's work.

use std::sync::Arc;

use crate::calls::{self, Call, ask};
use crate::{CudaContext, CudaStream, DriverError, sys};

/// A point to wait for, or to time. Until it is recorded it counts as done.
#[derive(Debug)]
pub struct CudaEvent {
    handle: u64,
    context: Arc<CudaContext>,
}

impl CudaContext {
    /// Only one that is made with `Some(CU_EVENT_DEFAULT)` can be timed.
    pub fn new_event(self: &Arc<Self>, flags: Option<sys::CUevent_flags>) -> Result<CudaEvent, DriverError> {
        let handle = new_handle(flags.unwrap_or(sys::CUevent_flags_enum_CU_EVENT_DISABLE_TIMING))?;
        Ok(CudaEvent { handle, context: self.clone() })
    }
}

pub(crate) fn new_handle(flags: sys::CUevent_flags) -> Result<u64, DriverError> {
    ask(Call::NewEvent, &[u64::from(flags & sys::CUevent_flags_enum_CU_EVENT_DISABLE_TIMING == 0)])
}

pub(crate) fn milliseconds_between(start: u64, end: u64) -> Result<f32, DriverError> {
    Ok((f64::from_bits(ask(Call::SecondsBetween, &[start, end])?) * 1e3) as f32)
}

impl CudaEvent {
    /// A handle for the functions of [`sys`]. It is not the driver's.
    pub fn cu_event(&self) -> sys::CUevent {
        self.handle as sys::CUevent
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// Moves it to the end of the stream's work so far.
    pub fn record(&self, stream: &CudaStream) -> Result<(), DriverError> {
        ask(Call::RecordEvent, &[self.handle, stream.word()]).map(drop)
    }

    /// Waits for the work before it, and gives any kernel's fault.
    pub fn synchronize(&self) -> Result<(), DriverError> {
        ask(Call::SynchronizeEvent, &[self.handle]).map(drop)
    }

    /// Whether the work before it is done. If so, it gives any kernel's fault.
    pub fn query(&self) -> Result<bool, DriverError> {
        Ok(ask(Call::EventIsDone, &[self.handle])? != 0)
    }

    /// Waits for both, and gives the milliseconds from this one to `end`.
    pub fn elapsed_ms(&self, end: &Self) -> Result<f32, DriverError> {
        milliseconds_between(self.handle, end.handle)
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        calls::release(Call::DropEvent, self.handle);
    }
}
