//! How `#[kernel]` and `#[device]` tie an index to their function: they append `.within(scope)` to the call for it.

use core::marker::PhantomData;

use super::{LaunchContext, Runtime2DIndex, StatedWidth, ThreadIndex, UnscopedIndex};
use crate::disjoint::ElementSpace;

/// A local of the function, which its indices borrow. A `move` closure takes a copy.
#[derive(Clone, Copy)]
pub struct Scope(PhantomData<*mut ()>);

impl Scope {
    #[inline]
    pub fn open() -> Scope {
        Scope(PhantomData)
    }

    /// No `&mut` rests on what it claims, since slices work in the thread's full coordinates.
    #[inline]
    pub fn launch_context<Domain, Coordinates>(&self) -> LaunchContext<'_, Domain, Coordinates> {
        LaunchContext(PhantomData)
    }
}

pub trait Within<'kernel> {
    type Scoped;
    fn within(self, scope: &'kernel Scope) -> Self::Scoped;
}

impl<'kernel, Space: ElementSpace> Within<'kernel> for UnscopedIndex<Space> {
    type Scoped = ThreadIndex<'kernel, Space>;

    #[inline]
    fn within(self, _: &'kernel Scope) -> Self::Scoped {
        ThreadIndex::new(self.0, false)
    }
}

impl<'kernel, Space: ElementSpace> Within<'kernel> for Option<UnscopedIndex<Space>> {
    type Scoped = Option<ThreadIndex<'kernel, Space>>;

    #[inline]
    fn within(self, scope: &'kernel Scope) -> Self::Scoped {
        Some(self?.within(scope))
    }
}

/// Its method is `unsafe`, which makes `index_2d_runtime(width)` so while `index_2d_runtime(&slice)` is safe.
pub trait WithinStated {
    /// # Safety
    /// All threads use one width for any one slice.
    unsafe fn within(self, scope: &Scope) -> Option<ThreadIndex<'_, Runtime2DIndex>>;
}

impl WithinStated for Option<UnscopedIndex<StatedWidth>> {
    #[inline]
    unsafe fn within(self, _: &Scope) -> Option<ThreadIndex<'_, Runtime2DIndex>> {
        Some(ThreadIndex::new(self?.0, true))
    }
}
