//! Loaders. Each gives the program's one module, of its own kernels and its dependencies', whatever the name.

use cuda_async::device_context::with_cuda_context;
use cuda_async::error::DeviceError;
use cuda_core::__private::module;
use cuda_core::{CudaContext, CudaModule, DriverError};
use std::fmt;
use std::sync::Arc;

macro_rules! loading_errors {
    ($($name:ident),*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            Driver(DriverError),
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                let Self::Driver(error) = self;
                error.fmt(formatter)
            }
        }

        impl std::error::Error for $name {}

        impl From<DriverError> for $name {
            fn from(error: DriverError) -> Self {
                Self::Driver(error)
            }
        }
    )*};
}

// They are distinct types so that a program can convert from both.
loading_errors!(EmbeddedModuleError, LtoirError);

pub fn load_kernel_module(context: &Arc<CudaContext>, _name: &str) -> Result<Arc<CudaModule>, LtoirError> {
    Ok(module(context))
}

pub fn load_kernel_module_async(_name: &str, device_id: usize) -> Result<Arc<CudaModule>, DeviceError> {
    with_cuda_context(device_id, module)
}

pub fn load_embedded_module(context: &Arc<CudaContext>, _name: &str) -> Result<Arc<CudaModule>, EmbeddedModuleError> {
    Ok(module(context))
}

pub fn load_first_embedded_module(context: &Arc<CudaContext>) -> Result<Arc<CudaModule>, EmbeddedModuleError> {
    Ok(module(context))
}

pub fn load_all_ptx_bundles_merged(context: &Arc<CudaContext>) -> Result<Arc<CudaModule>, EmbeddedModuleError> {
    Ok(module(context))
}
