//! Typed launches: `#[cuda_module]`, and the types that its methods take.

#[doc(hidden)]
pub mod __private;
pub mod embedded;
pub mod launch;

pub use cuda_async;
pub use cuda_async::launch::{AsyncKernelLaunch, OwnedAsyncKernelLaunch};
pub use cuda_macros::{cuda_launch, cuda_launch_async, cuda_module};
pub use embedded::*;
pub use launch::*;

/// Another path to [`load_kernel_module`].
pub mod ltoir {
    pub use crate::embedded::{LtoirError, load_kernel_module};
}
