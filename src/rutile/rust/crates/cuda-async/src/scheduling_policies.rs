//! How operations get their streams.

use crate::device_future::DeviceFuture;
use crate::device_operation::DeviceOperation;
use crate::error::{DeviceError, device_error};
use cuda_core::{CudaContext, CudaStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub trait SchedulingPolicy: Sync {
    /// Makes the policy's streams. It must come before the other methods.
    fn init(&mut self, context: &Arc<CudaContext>) -> Result<(), DeviceError>;

    fn schedule<T: Send, O: DeviceOperation<Output = T>>(
        &self,
        operation: O,
    ) -> Result<DeviceFuture<T, O>, DeviceError>;

    fn sync<T: Send, O: DeviceOperation<Output = T>>(&self, operation: O) -> Result<T, DeviceError>;
}

/// Gives each operation the next of its streams, so that independent ones can overlap.
#[derive(Debug)]
pub struct StreamPoolRoundRobin {
    device_id: usize,
    size: usize,
    streams: Vec<Arc<CudaStream>>,
    turn: AtomicUsize,
}

impl StreamPoolRoundRobin {
    pub fn new(device_id: usize, num_streams: usize) -> Self {
        Self { device_id, size: num_streams, streams: Vec::new(), turn: AtomicUsize::new(0) }
    }

    fn next_stream(&self) -> Result<&Arc<CudaStream>, DeviceError> {
        match self.turn.fetch_add(1, Ordering::Relaxed).checked_rem(self.streams.len()) {
            Some(position) => Ok(&self.streams[position]),
            None => Err(device_error(self.device_id, "the policy has no streams: give it at least one, and call init")),
        }
    }
}

impl SchedulingPolicy for StreamPoolRoundRobin {
    fn init(&mut self, context: &Arc<CudaContext>) -> Result<(), DeviceError> {
        self.streams = (0..self.size).map(|_| context.new_stream()).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn schedule<T: Send, O: DeviceOperation<Output = T>>(
        &self,
        operation: O,
    ) -> Result<DeviceFuture<T, O>, DeviceError> {
        Ok(DeviceFuture::new(operation, self.next_stream()?.clone()))
    }

    fn sync<T: Send, O: DeviceOperation<Output = T>>(&self, operation: O) -> Result<T, DeviceError> {
        operation.sync_on(self.next_stream()?)
    }
}

/// Gives every operation the same stream, so that they run in the order in which they are started.
#[derive(Debug, Default)]
pub struct SingleStream {
    pub stream: Option<Arc<CudaStream>>,
}

impl SingleStream {
    pub fn new() -> Self {
        Self::default()
    }

    fn only_stream(&self) -> Result<&Arc<CudaStream>, DeviceError> {
        self.stream.as_ref().ok_or_else(|| DeviceError::Scheduling("the policy has no stream: call init".to_owned()))
    }
}

impl SchedulingPolicy for SingleStream {
    fn init(&mut self, context: &Arc<CudaContext>) -> Result<(), DeviceError> {
        self.stream = Some(context.new_stream()?);
        Ok(())
    }

    fn schedule<T: Send, O: DeviceOperation<Output = T>>(
        &self,
        operation: O,
    ) -> Result<DeviceFuture<T, O>, DeviceError> {
        Ok(DeviceFuture::new(operation, self.only_stream()?.clone()))
    }

    fn sync<T: Send, O: DeviceOperation<Output = T>>(&self, operation: O) -> Result<T, DeviceError> {
        operation.sync_on(self.only_stream()?)
    }
}
