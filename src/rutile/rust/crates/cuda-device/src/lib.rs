//! What kernels are written with.

#![no_std]

#[doc(hidden)]
pub mod sys;

// The macros' output names this crate, here too.
extern crate self as cuda_device;

#[doc(hidden)]
pub mod __private;
pub mod disjoint;
pub mod shared;
pub mod thread;

pub use cuda_macros::{cluster_launch, cooperative_launch, cuda_module, launch_bounds, launch_contract};
pub use cuda_macros::{constant, convergent, device, kernel, ptx_asm, pure, readonly};
pub use disjoint::DisjointSlice;
pub use shared::{DynamicSharedArray, SharedArray};
pub use thread::*;
