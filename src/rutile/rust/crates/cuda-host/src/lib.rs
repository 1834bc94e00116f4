//! Typed launches: `#[cuda_module]`, and the types that its methods take.

#[doc(hidden)]
pub mod __private;
pub mod embedded;
pub mod kernel_family;
pub mod launch;
pub mod tiling;

pub use cuda_async;
pub use cuda_async::launch::{AsyncKernelLaunch, OwnedAsyncKernelLaunch};
pub use cuda_macros::{cuda_launch, cuda_launch_async, cuda_module};
pub use embedded::*;
pub use kernel_family::*;
pub use launch::*;
pub use tiling::*;

/// Another path to [`load_kernel_module`].
pub mod ltoir {
    pub use crate::embedded::{LtoirError, load_kernel_module};
}
