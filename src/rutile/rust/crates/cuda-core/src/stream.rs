//! A queue of work.

use std::ffi::c_void;
use std::sync::Arc;

use crate::calls::{self, Call, ask};
use crate::{CudaContext, CudaEvent, DriverError, context, sys};

/// Its work runs in order. It overlaps that of other streams, unless the two use the same memory and either writes it.
#[derive(Debug, PartialEq, Eq)]
pub struct CudaStream {
    /// 0 for the default stream.
    handle: u64,
    context: Arc<CudaContext>,
}

/// How the runtime knows a raw stream. The driver's names for the default one are 0, 1 and 2.
pub(crate) fn word_of(stream: sys::CUstream) -> u64 {
    if stream as u64 <= 2 { context::bound_device() } else { stream as u64 }
}

impl CudaStream {
    pub(crate) fn default_of(context: &Arc<CudaContext>) -> Arc<Self> {
        Arc::new(Self { handle: 0, context: context.clone() })
    }

    pub(crate) fn new(context: &Arc<CudaContext>) -> Result<Arc<Self>, DriverError> {
        Ok(Arc::new(Self { handle: ask(Call::NewStream, &[context.word()])?, context: context.clone() }))
    }

    pub(crate) fn word(&self) -> u64 {
        if self.handle == 0 { self.context.word() } else { self.handle }
    }

    /// Null for the default stream. On a GPU it is the driver's handle.
    pub fn cu_stream(&self) -> sys::CUstream {
        self.handle as sys::CUstream
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// Waits for all its work, and gives any kernel's fault.
    pub fn synchronize(&self) -> Result<(), DriverError> {
        ask(Call::SynchronizeStream, &[self.word()]).map(drop)
    }

    /// Whether all its work is done. If so, it gives any kernel's fault.
    pub fn query(&self) -> Result<bool, DriverError> {
        Ok(ask(Call::StreamIsDone, &[self.word()])? != 0)
    }

    /// A new stream, whose work follows all that this one has been given so far.
    pub fn fork(&self) -> Result<Arc<Self>, DriverError> {
        let stream = Self::new(&self.context)?;
        stream.join(self)?;
        Ok(stream)
    }

    /// Has its later work wait for all that `other` has been given so far.
    pub fn join(&self, other: &CudaStream) -> Result<(), DriverError> {
        self.wait(&other.record_event(None)?)
    }

    /// A new event, at the end of its work so far.
    pub fn record_event(&self, flags: Option<sys::CUevent_flags>) -> Result<CudaEvent, DriverError> {
        let event = self.context.new_event(flags)?;
        event.record(self)?;
        Ok(event)
    }

    /// Has its later work wait for the event.
    pub fn wait(&self, event: &CudaEvent) -> Result<(), DriverError> {
        ask(Call::WaitForEvent, &[self.word(), event.cu_event() as u64]).map(drop)
    }

    /// Calls the function once the stream's work so far is done, perhaps on another thread, or before this returns.
    ///
    /// Later work waits for it. It may drop buffers, streams and events, but any other use of the device is an error.
    pub fn launch_host_function<F: FnOnce() + Send + 'static>(&self, function: F) -> Result<(), DriverError> {
        queue_host_function(self.word(), Box::new(function))
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        if self.handle != 0 {
            calls::release(Call::DropStream, self.handle);
        }
    }
}

fn queue_host_function(stream: u64, function: Box<dyn FnOnce() + Send>) -> Result<(), DriverError> {
    unsafe extern "C" fn run(boxed: *mut c_void) {
        calls::as_host_function(*unsafe { Box::from_raw(boxed.cast::<Box<dyn FnOnce() + Send>>()) });
    }
    // After an error it is not known to be unqueued, so it is leaked.
    let boxed = Box::into_raw(Box::new(function));
    unsafe { calls::call(Call::HostFunction, &[stream, run as *const () as u64, boxed as u64]) }.map(drop)
}
