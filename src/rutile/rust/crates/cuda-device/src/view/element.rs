//! Single elements, and views whose length is a constant.

use crate::DisjointSlice;
use crate::thread::{Index1D, ThreadIndex32, index_2d_col};

/// A position below `N`.
#[derive(Clone, Copy)]
pub struct LocalIndex32<const N: usize>(u32);

impl<const N: usize> LocalIndex32<N> {
    #[inline]
    pub const fn new(position: u32) -> Option<Self> {
        if (position as usize) < N { Some(Self(position)) } else { None }
    }

    #[inline]
    pub const fn constant<const POSITION: u32>() -> Self {
        const { assert!((POSITION as usize) < N, "the position is outside the view") };
        Self(POSITION)
    }

    #[inline]
    pub const fn get(&self) -> u32 {
        self.0
    }

    /// The check folds away, except for one that Python has passed to the kernel, which could be any number.
    #[inline]
    pub(super) fn checked(self) -> usize {
        assert!((self.0 as usize) < N, "the position is outside the view");
        self.0 as usize
    }
}

/// An element to read.
pub struct InBounds32<'a, T>(&'a T);

/// An element to read and write.
pub struct InBoundsMut32<'a, T>(pub(super) &'a mut T);

/// `N` elements to read.
pub struct StaticView32<'a, T, const N: usize>(&'a [T; N]);

/// `N` elements to read and write.
pub struct StaticViewMut32<'a, T, const N: usize>(pub(super) &'a mut [T; N]);

macro_rules! accessors {
    ($element:ident, $view:ident $(, $mutable:tt)?) => {
        impl<T> $element<'_, T> {
            #[inline]
            pub fn get(&self) -> &T {
                self.0
            }

            #[inline]
            pub fn read(&self) -> T
            where
                T: Copy,
            {
                *self.0
            }
        }

        impl<'a, T, const N: usize> $view<'a, T, N> {
            /// `None` unless the slice has exactly `N` elements.
            #[inline]
            pub fn from_slice(slice: &'a $($mutable)? [T]) -> Option<Self> {
                slice.try_into().ok().map(Self)
            }

            #[inline]
            pub fn at(&$($mutable)? self, position: LocalIndex32<N>) -> $element<'_, T> {
                $element(&$($mutable)? self.0[position.checked()])
            }

            #[inline]
            pub fn at_const<const POSITION: u32>(&$($mutable)? self) -> $element<'_, T> {
                self.at(const { LocalIndex32::constant::<POSITION>() })
            }

            #[inline]
            pub const fn len(&self) -> u32 {
                const { assert!(N <= u32::MAX as usize, "the view's length does not fit in 32 bits") };
                N as u32
            }

            #[inline]
            pub const fn is_empty(&self) -> bool {
                N == 0
            }
        }
    };
}
accessors!(InBounds32, StaticView32);
accessors!(InBoundsMut32, StaticViewMut32, mut);

impl<T> InBoundsMut32<'_, T> {
    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.0
    }

    #[inline]
    pub fn write(&mut self, value: T) {
        *self.0 = value;
    }
}

impl<T> DisjointSlice<'_, T, Index1D> {
    /// This thread's element, unless it lies outside the slice.
    #[inline]
    pub fn element_thread32(&mut self, _: ThreadIndex32<'_>) -> Option<InBoundsMut32<'_, T>> {
        Some(InBoundsMut32(unsafe { self.owned(index_2d_col()) }?))
    }
}
