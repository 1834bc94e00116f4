//! Values that are the same in every thread of a launch.

use crate::thread;

/// As a kernel's parameter, a `T` that the host passes as it is.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Uniform<T>(T);

impl<T> Uniform<T> {
    /// # Safety
    /// Every thread of the launch gives the same value.
    #[inline]
    pub const unsafe fn new_unchecked(value: T) -> Self {
        Self(value)
    }
}

impl<T: Copy> Uniform<T> {
    #[inline]
    pub const fn get(&self) -> T {
        self.0
    }
}

macro_rules! operations {
    ($($name:ident)*) => {$(
        #[inline]
        pub fn $name(self, other: Self) -> Self {
            Self(self.0.$name(other.0))
        }
    )*};
}

impl Uniform<u32> {
    operations!(wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub min max);

    #[inline]
    pub const fn wrapping_add_const<const TERM: u32>(self) -> Self {
        Self(self.0.wrapping_add(TERM))
    }

    #[inline]
    pub const fn wrapping_mul_const<const FACTOR: u32>(self) -> Self {
        Self(self.0.wrapping_mul(FACTOR))
    }
}

macro_rules! extents {
    ($($name:ident = $source:ident;)*) => {$(
        #[doc = concat!("[`thread::", stringify!($source), "`], which is uniform.")]
        #[inline]
        pub fn $name() -> Uniform<u32> {
            Uniform(thread::$source())
        }
    )*};
}

extents! {
    block_dim_x = blockDim_x;
    block_dim_y = blockDim_y;
    block_dim_z = blockDim_z;
    grid_dim_x = gridDim_x;
    grid_dim_y = gridDim_y;
    grid_dim_z = gridDim_z;
}
