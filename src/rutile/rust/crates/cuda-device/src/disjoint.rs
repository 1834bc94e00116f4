//! A slice that all threads write, each to its own elements.

use core::hint::assert_unchecked;
use core::marker::PhantomData;

use crate::sys::rutile_limit_axes;
use crate::thread::{Index1D, Index2D, OwnIndex, Runtime2DIndex, ThreadIndex, index_2d_col, position_in_rows};
use crate::thread::{WarpIndex, blockDim_x, blockIdx_x, checked_width, threadIdx_x};

pub(crate) mod sealed {
    pub trait Space {}
}

/// An index space: a rule that shares a slice's elements out among threads.
pub trait SpaceLayout: sealed::Space {
    /// What the launch gives beside the slice: `()`, or a `u32` row width.
    type Data: Copy;

    /// How many axes the launch may have.
    #[doc(hidden)]
    const AXES: u32;
}

/// An index space in which a thread owns at most one element.
pub trait ElementSpace: SpaceLayout {
    /// The calling thread's element, which is no other thread's in a launch with no more than `AXES` axes.
    #[doc(hidden)]
    fn position(data: Self::Data) -> Option<usize>;

    /// Panics if the launch has left the data out.
    #[doc(hidden)]
    #[inline]
    fn check(_data: Self::Data, _length: usize) {}
}

macro_rules! index_spaces {
    ($([$($constant:ident),*] $space:ty: $data:ty, $axes:literal;)*) => {$(
        impl<$(const $constant: usize),*> $crate::disjoint::sealed::Space for $space {}
        impl<$(const $constant: usize),*> $crate::disjoint::SpaceLayout for $space {
            type Data = $data;
            const AXES: u32 = $axes;
        }
    )*};
}
pub(crate) use index_spaces;

index_spaces! {
    [] WarpIndex: (), 1;
    [] Index1D: (), 1;
    [ROW_WIDTH] Index2D<ROW_WIDTH>: (), 2;
    [] Runtime2DIndex: u32, 2;
}

impl ElementSpace for Index1D {
    #[inline]
    fn position((): ()) -> Option<usize> {
        Some(index_2d_col())
    }
}

impl ElementSpace for WarpIndex {
    #[inline]
    fn position((): ()) -> Option<usize> {
        let (warp, lane) = (threadIdx_x() / 32, threadIdx_x() % 32);
        if lane == 0 { Some(blockIdx_x() as usize * blockDim_x().div_ceil(32) as usize + warp as usize) } else { None }
    }
}

impl<const ROW_WIDTH: usize> ElementSpace for Index2D<ROW_WIDTH> {
    #[inline]
    fn position((): ()) -> Option<usize> {
        position_in_rows(const { checked_width(ROW_WIDTH) })
    }
}

impl ElementSpace for Runtime2DIndex {
    #[inline]
    fn position(width: u32) -> Option<usize> {
        position_in_rows(width as usize)
    }

    #[inline]
    fn check(width: u32, length: usize) {
        check_row_width(width, length);
    }
}

#[inline]
fn check_row_width(width: u32, length: usize) {
    assert!(width != 0 || length == 0, "the slice has no row width: launch with `RowWidth::new(buffer, width)`");
}

/// A kernel's output. Every thread holds the whole slice, but safe code reaches only the elements that `Space` gives
/// to its own thread.
#[repr(C)]
pub struct DisjointSlice<'a, T, Space: SpaceLayout = Index1D> {
    pointer: *mut T,
    length: usize,
    space: Space::Data,
    marker: PhantomData<(&'a mut [T], Space)>,
}

impl<'a, T, Space: SpaceLayout<Data = ()>> DisjointSlice<'a, T, Space> {
    /// # Safety
    /// The pointer is not null, and is valid for `length` elements for `'a`. Meanwhile they are reached only through
    /// slices with the same pointer and index space, at most one for each thread.
    #[inline]
    pub unsafe fn from_raw_parts(pointer: *mut T, length: usize) -> Self {
        Self { pointer, length, space: (), marker: PhantomData }
    }

    /// # Safety
    /// As for [`Self::from_raw_parts`].
    #[inline]
    pub unsafe fn from_mut_slice(slice: &'a mut [T]) -> Self {
        unsafe { Self::from_raw_parts(slice.as_mut_ptr(), slice.len()) }
    }
}

impl<T, Space: SpaceLayout<Data = u32>> DisjointSlice<'_, T, Space> {
    /// How many elements a row has. Panics if the launch did not say.
    #[inline]
    pub fn row_width(&self) -> u32 {
        check_row_width(self.space, self.length);
        self.space
    }

    /// Another name for [`Self::row_width`].
    #[inline]
    pub fn row_pitch(&self) -> u32 {
        self.row_width()
    }
}

impl<T, Space: SpaceLayout> DisjointSlice<'_, T, Space> {
    /// # Safety
    /// As for [`Self::from_raw_parts`], and `space` is the same in every thread.
    #[inline]
    pub unsafe fn from_raw_parts_with_space(pointer: *mut T, length: usize, space: Space::Data) -> Self {
        Self { pointer, length, space, marker: PhantomData }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.pointer
    }

    /// # Safety
    /// The position is in bounds, and no other thread uses that element without a barrier in between.
    #[inline]
    pub unsafe fn get_unchecked_mut(&mut self, position: usize) -> &mut T {
        unsafe { &mut *element(self.pointer, position) }
    }

    /// Where element `first` is, if `last`, which is no earlier, exists. Every way from a thread's coordinates to
    /// `&mut` leads through here, so that a launch is refused where two threads would collide.
    #[inline]
    pub(crate) fn owned_span(&mut self, first: usize, last: usize) -> Option<*mut T> {
        rutile_limit_axes(Space::AXES);
        if last < self.length { Some(unsafe { element(self.pointer, first) }) } else { None }
    }

    /// # Safety
    /// `Space` gives this thread the element at `position`.
    #[inline]
    pub(crate) unsafe fn owned(&mut self, position: usize) -> Option<&mut T> {
        Some(unsafe { &mut *self.owned_span(position, position)? })
    }
}

impl<'a, T, Space: ElementSpace> DisjointSlice<'a, T, Space> {
    /// This thread's element, unless it lies outside the slice.
    #[inline]
    pub fn get_mut(&mut self, index: impl OwnIndex<Space>) -> Option<&mut T> {
        let position = match index.vouched_position() {
            Some(position) => position,
            None => self.own_position()?,
        };
        unsafe { self.owned(position) }
    }

    /// This thread's element and its index, unless it lies outside the slice.
    #[inline]
    pub fn get_mut_indexed(&mut self) -> Option<(&mut T, ThreadIndex<'a, Space>)> {
        let position = self.own_position()?;
        Some((unsafe { self.owned(position) }?, ThreadIndex::new(position, false)))
    }

    #[inline]
    fn own_position(&self) -> Option<usize> {
        Space::check(self.space, self.length);
        Space::position(self.space)
    }
}

/// `start + position`, which the optimiser knows not to be null, so that `Some` of it needs no second test.
///
/// # Safety
/// The element exists.
#[inline]
unsafe fn element<T>(start: *mut T, position: usize) -> *mut T {
    unsafe {
        let element = start.add(position);
        assert_unchecked(!element.is_null());
        element
    }
}
