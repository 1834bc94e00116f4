//! Coordinates in 32 bits, for a kernel whose contract says that they fit.

use core::fmt;
use core::marker::PhantomData;

use super::__internal::{Domain1, Domain2, NativeCoordinates, U32Coordinates, UnknownDomain};
use super::{index_2d_col, index_2d_row};

/// What the kernel's `#[launch_contract]` says, as a type.
pub struct LaunchContext<'kernel, Domain = UnknownDomain, Coordinates = NativeCoordinates>(
    pub(super) PhantomData<(&'kernel (), *mut Domain, Coordinates)>,
);

/// The type of the name that `#[kernel(launch_context = name)]` binds.
pub type LaunchContextRef<'kernel, Domain, Coordinates> = &'kernel LaunchContext<'kernel, Domain, Coordinates>;

/// Like a `ThreadIndex`, in 32 bits. It holds nothing, so it is the index of whichever thread uses it.
pub struct ThreadIndex32<'kernel>(PhantomData<(&'kernel (), *mut ())>);

/// The thread's place in a grid of two axes, in 32 bits each.
pub struct ThreadCoord2D32<'kernel>(PhantomData<(&'kernel (), *mut ())>);

/// It needs `#[launch_contract(domain = 1, coordinates = u32)]`.
#[inline]
pub fn index_1d_u32<'kernel>(_: LaunchContextRef<'kernel, Domain1, U32Coordinates>) -> ThreadIndex32<'kernel> {
    ThreadIndex32(PhantomData)
}

/// It needs `#[launch_contract(domain = 2, coordinates = u32)]`.
#[inline]
pub fn coord_2d_u32<'kernel>(_: LaunchContextRef<'kernel, Domain2, U32Coordinates>) -> ThreadCoord2D32<'kernel> {
    ThreadCoord2D32(PhantomData)
}

impl ThreadIndex32<'_> {
    #[inline]
    pub fn get(&self) -> u32 {
        index_2d_col() as u32
    }
}

impl ThreadCoord2D32<'_> {
    #[inline]
    pub fn row(&self) -> u32 {
        index_2d_row() as u32
    }

    #[inline]
    pub fn col(&self) -> u32 {
        index_2d_col() as u32
    }
}

impl fmt::Debug for ThreadIndex32<'_> {
    #[inline]
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("ThreadIndex32").field(&self.get()).finish()
    }
}

impl fmt::Debug for ThreadCoord2D32<'_> {
    #[inline]
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("ThreadCoord2D32").field(&self.row()).field(&self.col()).finish()
    }
}
