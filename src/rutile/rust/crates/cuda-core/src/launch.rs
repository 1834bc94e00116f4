//! The shape of a launch, and launches whose arguments have no types.
//!
//! A raw launch takes a pointer to each scalar or struct, none for a value of no size, and two for a slice: to its
//! address, and to its length. It makes every check that a typed one does, but for those of the types. A kernel that
//! waits for its whole grid is launched cooperatively by any of them.
//!
//! # Safety
//! The pointers are to valid values of the kernel's parameters, and the raw handles are alive.
#![allow(clippy::missing_safety_doc)]

use std::ffi::c_void;

use crate::__private::Header;
use crate::calls::{Call, call};
use crate::stream::word_of;
use crate::sys::{CUfunction, CUstream};
use crate::{CudaFunction, CudaStream, DriverError};

type Shape = (u32, u32, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchConfig {
    /// Blocks along x, y and z.
    pub grid_dim: (u32, u32, u32),
    /// Threads of a block along x, y and z.
    pub block_dim: (u32, u32, u32),
    /// Each block's dynamic shared memory.
    pub shared_mem_bytes: u32,
}

impl LaunchConfig {
    /// Enough blocks of 256 threads for each element to have a thread.
    pub const fn for_num_elems(count: u32) -> Self {
        Self { grid_dim: (count.div_ceil(256), 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 }
    }
}

/// In a header, the count of parameters that the caller cannot tell.
pub(crate) const UNCOUNTED: usize = usize::MAX;

pub(crate) unsafe fn launch_raw(header: &Header, parameters: *const *mut c_void) -> Result<(), DriverError> {
    unsafe { call(Call::LaunchRaw, &[header as *const Header as u64, parameters as u64]) }.map(drop)
}

/// Each comes with raw handles, and with a function and a stream.
macro_rules! raw_launches {
    ($($raw:ident $on_stream:ident ($($cluster:ident)?);)+) => {$(
        pub unsafe fn $raw(
            function: CUfunction,
            grid_dim: Shape,
            block_dim: Shape,
            shared_mem_bytes: u32,
            $($cluster: Shape,)?
            stream: CUstream,
            parameters: &mut [*mut c_void],
        ) -> Result<(), DriverError> {
            let config = LaunchConfig { grid_dim, block_dim, shared_mem_bytes };
            let header = Header::new(word_of(stream), unsafe { *function.cast() }, config, parameters.len());
            unsafe { launch_raw(&header$(.in_clusters($cluster))?, parameters.as_ptr()) }
        }

        pub unsafe fn $on_stream(
            function: &CudaFunction,
            grid_dim: Shape,
            block_dim: Shape,
            shared_mem_bytes: u32,
            $($cluster: Shape,)?
            stream: &CudaStream,
            parameters: &mut [*mut c_void],
        ) -> Result<(), DriverError> {
            let config = LaunchConfig { grid_dim, block_dim, shared_mem_bytes };
            let header = Header::new(stream.word(), function.kernel(), config, parameters.len());
            unsafe { launch_raw(&header$(.in_clusters($cluster))?, parameters.as_ptr()) }
        }
    )+};
}

raw_launches! {
    launch_kernel launch_kernel_on_stream ();
    launch_kernel_cooperative launch_kernel_cooperative_on_stream ();
    launch_kernel_ex launch_kernel_ex_on_stream (cluster_dim);
    launch_kernel_ex_cooperative launch_kernel_ex_cooperative_on_stream (cluster_dim);
}
