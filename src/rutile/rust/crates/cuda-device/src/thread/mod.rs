//! Where a thread is in its launch, and the indices that are its alone.

#![allow(non_snake_case)]

mod index;
mod narrow;
pub(crate) mod scope;

pub use index::*;

pub use crate::fence::*;
pub use crate::multiprocessor::*;
pub use narrow::*;

use crate::sys::{group, register, rutile_barrier, rutile_coordinate};

macro_rules! coordinates {
    ($($doc:literal $register:ident: $x:ident $y:ident $z:ident;)*) => {$(
        coordinates!($doc $register $x 0);
        coordinates!($doc $register $y 1);
        coordinates!($doc $register $z 2);
    )*};
    ($doc:literal $register:ident $name:ident $axis:literal) => {
        #[doc = $doc]
        #[inline]
        pub fn $name() -> u32 {
            rutile_coordinate(register::$register, $axis)
        }
    };
}

coordinates! {
    "The thread's place in its block." THREAD: threadIdx_x threadIdx_y threadIdx_z;
    "The block's place in the grid." BLOCK: blockIdx_x blockIdx_y blockIdx_z;
    "The block's extent, in threads. It is a constant to the optimiser." BLOCK_SHAPE: blockDim_x blockDim_y blockDim_z;
    "The grid's extent, in blocks." GRID_SHAPE: gridDim_x gridDim_y gridDim_z;
}

/// The thread's place in the grid along y.
#[inline]
pub fn index_2d_row() -> usize {
    blockIdx_y() as usize * blockDim_y() as usize + threadIdx_y() as usize
}

/// The thread's place in the grid along x.
#[inline]
pub fn index_2d_col() -> usize {
    blockIdx_x() as usize * blockDim_x() as usize + threadIdx_x() as usize
}

/// Waits for every thread of the block, and makes what they wrote visible.
#[inline]
pub fn sync_threads() {
    rutile_barrier(group::BLOCK);
}

/// `#[unroll(TIMES)]` for the loop around the call, where 0 is all. Programs call it from their own macros.
#[doc(hidden)]
#[inline]
pub fn __unroll_config<const TIMES: u32>() {
    crate::sys::rutile_unroll(TIMES);
}

/// The parameters of a [`LaunchContext`].
#[doc(hidden)]
pub mod __internal {
    pub enum Domain1 {}
    pub enum Domain2 {}
    pub enum Domain3 {}
    pub enum UnknownDomain {}
    pub enum U32Coordinates {}
    pub enum NativeCoordinates {}
}
