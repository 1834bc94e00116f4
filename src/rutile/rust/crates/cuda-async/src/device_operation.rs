//! Work that is described now, and given a stream when it is run.

use crate::device_context::with_default_device_policy;
use crate::device_future::DeviceFuture;
use crate::error::DeviceError;
use crate::scheduling_policies::SchedulingPolicy;
use cuda_core::{CudaContext, CudaStream};
use std::sync::Arc;

pub use crate::tuples::{Unzippable2, Zippable};
pub use crate::{unzip, zip};

/// A device's ordinal.
pub type Device = usize;

/// The stream that an operation has been given.
#[derive(Clone, Debug)]
pub struct ExecutionContext {
    stream: Arc<CudaStream>,
}

impl ExecutionContext {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { stream }
    }

    pub fn get_cuda_stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    pub fn get_cuda_context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    pub fn get_device_id(&self) -> Device {
        self.stream.context().ordinal()
    }
}

/// Work for a device. Nothing happens until `.sync()`, `.sync_on()` or `.await`, and then all of it is queued on one
/// stream.
#[must_use = "an operation does nothing until .sync() or .await"]
pub trait DeviceOperation:
    Send
    + Sized
    + IntoFuture<
        Output = Result<<Self as DeviceOperation>::Output, DeviceError>,
        IntoFuture = DeviceFuture<<Self as DeviceOperation>::Output, Self>,
    >
{
    type Output: Send;

    /// Queues the work.
    ///
    /// # Safety
    /// Whatever the operation borrows, and its output, must be left alone until the stream has done the work.
    unsafe fn execute(self, context: &ExecutionContext) -> Result<<Self as DeviceOperation>::Output, DeviceError>;

    /// Queues the operation that `next` makes of this one's output, without waiting for the device between them.
    fn and_then<T: Send, Next, F>(self, next: F) -> impl DeviceOperation<Output = T>
    where
        Next: DeviceOperation<Output = T>,
        F: FnOnce(<Self as DeviceOperation>::Output) -> Next + Send,
    {
        // SAFETY: here and below, the parts are executed only as the whole is, on its caller's promise.
        deferred(|context| unsafe { next(self.execute(context)?).execute(context) })
    }

    fn and_then_with_context<T: Send, Next, F>(self, next: F) -> impl DeviceOperation<Output = T>
    where
        Next: DeviceOperation<Output = T>,
        F: FnOnce(&ExecutionContext, <Self as DeviceOperation>::Output) -> Next + Send,
    {
        deferred(|context| unsafe { next(context, self.execute(context)?).execute(context) })
    }

    /// The same as [`Self::and_then`].
    fn apply<T: Send, Next, F>(self, next: F) -> impl DeviceOperation<Output = T>
    where
        Next: DeviceOperation<Output = T>,
        F: FnOnce(<Self as DeviceOperation>::Output) -> Next + Send,
    {
        self.and_then(next)
    }

    fn arc(self) -> impl DeviceOperation<Output = Arc<<Self as DeviceOperation>::Output>>
    where
        <Self as DeviceOperation>::Output: Sync,
    {
        deferred(|context| unsafe { self.execute(context) }.map(Arc::new))
    }

    /// A future that runs on a stream of this policy's choosing.
    fn schedule<P: SchedulingPolicy>(
        self,
        policy: &P,
    ) -> Result<DeviceFuture<<Self as DeviceOperation>::Output, Self>, DeviceError> {
        policy.schedule(self)
    }

    /// Runs on a stream of the default device's pool, and waits.
    fn sync(self) -> Result<<Self as DeviceOperation>::Output, DeviceError> {
        with_default_device_policy(|policy| policy.sync(self))?
    }

    /// Runs on this stream, and waits.
    fn sync_on(self, stream: &Arc<CudaStream>) -> Result<<Self as DeviceOperation>::Output, DeviceError> {
        // SAFETY: the stream is waited for even after an error, as part of the work may have been queued.
        let output = unsafe { self.async_on(stream) };
        let waited = stream.synchronize();
        output.and_then(|output| Ok(waited.map(|()| output)?))
    }

    /// Queues the work on this stream, and does not wait.
    ///
    /// # Safety
    /// As for [`Self::execute`].
    unsafe fn async_on(self, stream: &Arc<CudaStream>) -> Result<<Self as DeviceOperation>::Output, DeviceError> {
        let context = ExecutionContext::new(stream.clone());
        let _guard = WaitIfPanicking(stream);
        unsafe { self.execute(&context) }
    }
}

/// A panic in a user's closure ends the operation's borrows, though its earlier parts are already queued.
struct WaitIfPanicking<'a>(&'a CudaStream);

impl Drop for WaitIfPanicking<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.0.synchronize();
        }
    }
}

/// Makes an operation awaitable, on the default device's pool.
macro_rules! awaitable {
    ([$($generics:tt)*] $operation:ty => $output:ty) => {
        impl<$($generics)*> IntoFuture for $operation {
            type Output = Result<$output, DeviceError>;
            type IntoFuture = $crate::device_future::DeviceFuture<$output, Self>;

            fn into_future(self) -> Self::IntoFuture {
                $crate::device_future::DeviceFuture::on_default_device(self)
            }
        }
    };
}
pub(crate) use awaitable;

/// Every combinator is this one type, which keeps users' programs quick to compile.
struct Deferred<F>(F);

pub(crate) fn deferred<T: Send>(
    queue: impl FnOnce(&ExecutionContext) -> Result<T, DeviceError> + Send,
) -> impl DeviceOperation<Output = T> {
    Deferred(queue)
}

impl<T: Send, F: FnOnce(&ExecutionContext) -> Result<T, DeviceError> + Send> DeviceOperation for Deferred<F> {
    type Output = T;

    unsafe fn execute(self, context: &ExecutionContext) -> Result<T, DeviceError> {
        self.0(context)
    }
}

awaitable!([T: Send, F: FnOnce(&ExecutionContext) -> Result<T, DeviceError> + Send] Deferred<F> => T);

/// An operation that only gives a value.
#[must_use = "an operation does nothing until .sync() or .await"]
pub struct Value<T>(T);

pub fn value<T: Send>(value: T) -> Value<T> {
    Value(value)
}

impl<T: Send> DeviceOperation for Value<T> {
    type Output = T;

    unsafe fn execute(self, _: &ExecutionContext) -> Result<T, DeviceError> {
        Ok(self.0)
    }
}

awaitable!([T: Send] Value<T> => T);

/// [`value`], as a method.
pub trait IntoDeviceOperation<T: Send> {
    fn device_operation(self) -> Value<T>;
}

impl<T: Send> IntoDeviceOperation<T> for T {
    fn device_operation(self) -> Value<T> {
        Value(self)
    }
}

/// The operation that `make` gives, once the stream is known.
pub fn with_context<T: Send, Made, F>(make: F) -> impl DeviceOperation<Output = T>
where
    Made: DeviceOperation<Output = T>,
    F: FnOnce(&ExecutionContext) -> Made + Send,
{
    // SAFETY: it is executed only as the whole is.
    deferred(|context| unsafe { make(context).execute(context) })
}

/// The operation that `make` gives, when its turn comes.
pub fn empty<T: Send, Made, F>(make: F) -> impl DeviceOperation<Output = T>
where
    Made: DeviceOperation<Output = T>,
    F: FnOnce() -> Made + Send,
{
    with_context(|_| make())
}
