//! Launches that have not been queued yet.

use crate::device_operation::{DeviceOperation, ExecutionContext, awaitable};
use crate::error::DeviceError;
use cuda_core::__private::{Argument, launch};
use cuda_core::LaunchConfig;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// A launch that borrows its buffers for `'a`.
#[must_use = "an operation does nothing until .sync() or .await"]
pub struct AsyncKernelLaunch<'a> {
    kernel: [u64; 2],
    config: LaunchConfig,
    /// The arguments, end to end. They may have padding.
    bytes: Vec<MaybeUninit<u8>>,
    sizes: Vec<usize>,
    borrows: PhantomData<&'a mut ()>,
}

impl AsyncKernelLaunch<'_> {
    /// # Safety
    /// The launch must be sound at any time in the result's lifetime. The arguments themselves are copied.
    #[doc(hidden)]
    pub unsafe fn __new(kernel: [u64; 2], config: LaunchConfig, arguments: &[Argument]) -> Self {
        let mut bytes = Vec::new();
        for argument in arguments {
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(argument.address.cast(), argument.size) });
        }
        let sizes = arguments.iter().map(|argument| argument.size).collect();
        Self { kernel, config, bytes, sizes, borrows: PhantomData }
    }
}

impl DeviceOperation for AsyncKernelLaunch<'_> {
    type Output = ();

    unsafe fn execute(self, context: &ExecutionContext) -> Result<(), DeviceError> {
        let mut address = self.bytes.as_ptr().cast::<u8>();
        let mut arguments = Vec::with_capacity(self.sizes.len());
        for &size in &self.sizes {
            arguments.push(Argument { address, size });
            address = address.wrapping_add(size);
        }
        Ok(unsafe { launch(context.get_cuda_stream(), self.kernel, self.config, &arguments) }?)
    }
}

awaitable!([] AsyncKernelLaunch<'_> => ());

/// A launch that owns its buffers, and gives them back as its output.
#[must_use = "an operation does nothing until .sync() or .await"]
pub struct OwnedAsyncKernelLaunch<Buffers> {
    launch: AsyncKernelLaunch<'static>,
    buffers: Buffers,
}

impl<Buffers: Send> OwnedAsyncKernelLaunch<Buffers> {
    pub fn new(launch: AsyncKernelLaunch<'static>, buffers: Buffers) -> Self {
        Self { launch, buffers }
    }
}

impl<Buffers: Send> DeviceOperation for OwnedAsyncKernelLaunch<Buffers> {
    type Output = Buffers;

    unsafe fn execute(self, context: &ExecutionContext) -> Result<Buffers, DeviceError> {
        unsafe { self.launch.execute(context) }.map(|()| self.buffers)
    }
}

awaitable!([Buffers: Send] OwnedAsyncKernelLaunch<Buffers> => Buffers);
