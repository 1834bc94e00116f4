//! The commoner names of CUDA's driver API. Rutile's runtime serves the functions, so they work on the CPU too.
//!
//! # Safety
//! As in CUDA's own documentation of each function.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::missing_safety_doc)]
#![allow(clippy::too_many_arguments)]

mod constants;
mod functions;

pub use constants::*;
pub use functions::*;

pub type CUdevice = std::ffi::c_int;
pub type CUdeviceptr = u64;
pub type cuuint32_t = u32;
pub type cuuint64_t = u64;

macro_rules! handles {
    ($($handle:ident $target:ident;)+) => {$(
        #[repr(C)]
        pub struct $target([u8; 0]);
        pub type $handle = *mut $target;
    )+};
}

handles! {
    CUcontext CUctx_st;
    CUevent CUevent_st;
    CUfunction CUfunc_st;
    CUmodule CUmod_st;
    CUstream CUstream_st;
}

/// What TMA knows about an array.
#[repr(C, align(64))]
#[derive(Clone, Copy, Debug)]
pub struct CUtensorMap_st {
    pub opaque: [u64; 16],
}

pub type CUtensorMap = CUtensorMap_st;
