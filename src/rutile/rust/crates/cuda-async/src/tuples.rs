//! Joining operations into one that gives a tuple, and splitting such a one.

use crate::device_operation::{DeviceOperation, ExecutionContext, deferred};
use crate::error::DeviceError;
use cuda_core::CudaStream;
use std::sync::{Arc, Mutex, PoisonError};

/// A tuple of operations. They are queued in order, on one stream.
pub trait Zippable<Operations, Outputs: Send> {
    fn zip(self) -> impl DeviceOperation<Output = Outputs>;
}

macro_rules! zippable {
    ($($position:tt $operation:ident $output:ident),*) => {
        impl<$($output: Send, $operation: DeviceOperation<Output = $output>),*>
            Zippable<Self, ($($output),*)> for ($($operation),*)
        {
            fn zip(self) -> impl DeviceOperation<Output = ($($output),*)> {
                // SAFETY: the parts are executed only as the whole is.
                deferred(move |context| Ok(($(unsafe { self.$position.execute(context) }?),*)))
            }
        }
    };
}

zippable!(0 A T, 1 B U);
zippable!(0 A T, 1 B U, 2 C V);
zippable!(0 A T, 1 B U, 2 C V, 3 D W);

/// One operation that gives the outputs of up to four.
#[macro_export]
macro_rules! zip {
    ($only:expr $(,)?) => { $only };
    ($($operation:expr),+ $(,)?) => { $crate::device_operation::Zippable::zip(($($operation),+)) };
}

/// Two operations, for the halves of an operation's output.
#[macro_export]
macro_rules! unzip {
    ($operation:expr) => {
        $crate::device_operation::Unzippable2::unzip($operation)
    };
}

pub trait Unzippable2<T: Send, U: Send>: DeviceOperation<Output = (T, U)> {
    /// Whichever half runs first queues the work, and the other's stream waits for it.
    fn unzip(self) -> (impl DeviceOperation<Output = T>, impl DeviceOperation<Output = U>) {
        let left = Arc::new(Split { source: Mutex::new((Some(self), None)) });
        let right = left.clone();
        (
            deferred(move |context| left.take(context, |halves| halves.left.take())),
            deferred(move |context| right.take(context, |halves| halves.right.take())),
        )
    }
}

impl<T: Send, U: Send, Operation: DeviceOperation<Output = (T, U)>> Unzippable2<T, U> for Operation {}

struct Halves<T, U> {
    left: Option<T>,
    right: Option<U>,
    stream: Arc<CudaStream>,
}

type Outcome<T, U> = Option<Result<Halves<T, U>, DeviceError>>;

/// The operation until it is queued, and then what came of it.
struct Split<Operation, T, U> {
    source: Mutex<(Option<Operation>, Outcome<T, U>)>,
}

impl<T: Send, U: Send, Operation: DeviceOperation<Output = (T, U)>> Split<Operation, T, U> {
    fn take<Half>(
        &self,
        context: &ExecutionContext,
        half: impl FnOnce(&mut Halves<T, U>) -> Option<Half>,
    ) -> Result<Half, DeviceError> {
        let stream = context.get_cuda_stream();
        let (operation, outcome) = &mut *self.source.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(operation) = operation.take() {
            // SAFETY: this half is being executed, and the other's stream is made to wait below.
            let pair = unsafe { operation.execute(context) };
            *outcome =
                Some(pair.map(|pair| Halves { left: Some(pair.0), right: Some(pair.1), stream: stream.clone() }));
        }
        let panicked = || DeviceError::Scheduling("the operation that unzip! split has panicked".to_owned());
        let halves = outcome.as_mut().ok_or_else(panicked)?.as_mut().map_err(|error| error.clone())?;
        if !Arc::ptr_eq(stream, &halves.stream) {
            stream.join(&halves.stream)?;
        }
        Ok(half(halves).expect("each half runs once"))
    }
}
