//! Devices, streams, events, memory and modules for a Rust program that `rutile run` runs.
//!
//! Every call is served by Rutile's runtime, which orders work that shares memory and keeps that memory until the work
//! is done, on a GPU or on the CPU.

#[doc(hidden)]
pub mod __private;
mod calls;
pub mod context;
mod contract;
pub mod device_buffer;
mod device_copy;
mod entry;
pub mod error;
pub mod event;
pub mod launch;
pub mod memory;
pub mod module;
pub mod pinned_host_buffer;
pub mod stream;
pub mod sys;

pub use context::{CudaContext, init};
pub use contract::{LaunchConfig1D, LaunchConfig2D, LaunchConfig3D, LaunchContractError, PreparedLaunch};
pub use device_buffer::{CastTarget, DeviceBuffer, DeviceCopy};
pub use error::{DriverError, IntoResult};
pub use event::CudaEvent;
pub use launch::*;
pub use module::{ConstantHandle, CudaFunction, CudaModule};
pub use pinned_host_buffer::PinnedHostBuffer;
pub use stream::CudaStream;

/// Another path to everything in this crate.
pub mod simt {
    pub use crate::*;
}
