//! What kernels are written with.

#![no_std]

#[doc(hidden)]
pub mod sys;

// The macros' output names this crate, here too.
extern crate self as cuda_device;

#[doc(hidden)]
pub mod __private;
pub mod config;
pub mod constant;
pub mod debug;
pub mod disjoint;
pub mod shared;
pub mod thread;
pub mod uniform;
pub mod view;

pub use constant::{ConstantMemory, ConstantMemoryValue};
pub use cuda_macros::{cluster_launch, cooperative_launch, cuda_module, launch_bounds, launch_contract};
pub use cuda_macros::{constant, convergent, device, gpu_printf, kernel, ptx_asm, pure, readonly};
pub use disjoint::{DisjointSlice, SpaceLayout};
pub use shared::{DynamicSharedArray, SharedArray};
pub use thread::*;
pub use uniform::Uniform;
pub use view::*;

pub mod access;
pub mod async_copy;
pub mod atomic;
pub mod barrier;
pub mod cluster;
pub mod convert;
pub mod cooperative_groups;
mod cpu;
pub mod cusimd;
pub mod fence;
pub mod float;
pub mod grid;
mod halves;
mod instruction;
mod integers;
mod multiprocessor;
mod place;
pub mod swizzle;
pub mod tma;
pub mod vector;
pub mod warp;
pub mod wgmma;
pub mod wmma;

pub use barrier::{Barrier, BarrierToken, GeneralBarrier, Invalidated, ManagedBarrier, MmaBarrier, MmaBarrierHandle};
pub use barrier::{Ready, TmaBarrier, TmaBarrierHandle, Uninit};
pub use cusimd::{CuSimd, Float2, Float4};
pub use halves::{bf16x2, f16x2};
pub use integers::{dotprod, i16x2, int, prmt};
pub use tma::TmaDescriptor;

/// Only what programs take from here that any GPU has. Blackwell's tensor memory is for Python kernels.
pub mod tcgen05 {
    pub use crate::convert::cvt_bf16x2_f32 as cvt_f32x2_bf16x2;
    pub use crate::wmma::{stmatrix_m8n8_x2, stmatrix_m8n8_x2_trans, stmatrix_m8n8_x4, stmatrix_m8n8_x4_trans};
}
