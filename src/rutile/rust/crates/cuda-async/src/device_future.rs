//! An operation that has a stream, as a future.

use crate::device_context::with_default_device_policy;
use crate::device_operation::DeviceOperation;
use crate::error::DeviceError;
use crate::scheduling_policies::SchedulingPolicy;
use crate::waiting::Completion;
use cuda_core::CudaStream;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

/// Queues its operation when first polled, and is woken when the stream has done it. Any executor can run it.
///
/// Dropping it while the device is at work blocks until that ends, so that what it borrows outlives the work.
#[must_use = "a future does nothing until it is awaited"]
pub struct DeviceFuture<T, Operation> {
    scheduled: Option<(Operation, Arc<CudaStream>)>,
    running: Option<Arc<Completion>>,
    output: Option<Result<T, DeviceError>>,
}

impl<T: Send, Operation: DeviceOperation<Output = T>> DeviceFuture<T, Operation> {
    pub fn new(operation: Operation, stream: Arc<CudaStream>) -> Self {
        Self { scheduled: Some((operation, stream)), running: None, output: None }
    }

    pub fn failed(error: DeviceError) -> Self {
        Self { scheduled: None, running: None, output: Some(Err(error)) }
    }

    /// What `into_future` gives.
    pub fn on_default_device(operation: Operation) -> Self {
        with_default_device_policy(|policy| policy.schedule(operation))
            .and_then(|scheduled| scheduled)
            .unwrap_or_else(Self::failed)
    }
}

impl<T, Operation> Unpin for DeviceFuture<T, Operation> {}

impl<T: Send, Operation: DeviceOperation<Output = T>> Future for DeviceFuture<T, Operation> {
    type Output = Result<T, DeviceError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some((operation, stream)) = self.scheduled.take() {
            // SAFETY: the output is kept, and `drop` blocks, until the stream is done. That holds after an error too.
            self.output = Some(unsafe { operation.async_on(&stream) });
            self.running = Some(Completion::of(stream));
        }
        let waited = match &self.running {
            Some(completion) => ready!(completion.poll(context.waker())),
            None => Ok(()),
        };
        self.running = None;
        let output = self.output.take().expect("a DeviceFuture was polled after it had finished");
        Poll::Ready(output.and_then(|output| Ok(waited.map(|()| output)?)))
    }
}

impl<T, Operation> Drop for DeviceFuture<T, Operation> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.running.take().map(|completion| completion.wait()) {
            eprintln!("error in an operation whose future was dropped: {error}");
        }
    }
}
