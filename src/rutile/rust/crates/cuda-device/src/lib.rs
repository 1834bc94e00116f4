//! What kernels are written with.

#![no_std]

#[doc(hidden)]
pub mod sys;
