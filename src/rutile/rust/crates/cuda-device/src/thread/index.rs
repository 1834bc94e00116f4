//! Indices, and the spaces that they count in.

use core::fmt;
use core::marker::PhantomData;

use super::{index_2d_col, index_2d_row};
use crate::disjoint::{DisjointSlice, ElementSpace};

/// Thread `x` owns element `x`. The launch must have one axis.
pub enum Index1D {}

/// Thread `(x, y)` owns element `y * ROW_WIDTH + x`, if `x < ROW_WIDTH`. The launch may have two axes.
pub enum Index2D<const ROW_WIDTH: usize> {}

/// Like [`Index2D`], with a row width that the launch gives with the slice.
pub enum Runtime2DIndex {}

/// The first lane of warp `w` owns element `w`, where a block's last warp counts even if it is not full.
/// The launch must have one axis.
pub enum WarpIndex {}

/// The calling thread's index. It cannot be made from a number, copied, sent, or kept once the kernel ends.
pub struct ThreadIndex<'kernel, Space = Index1D> {
    position: usize,
    /// Whether `unsafe` code has vouched for the position. If not, a slice works it out again for itself, so that
    /// even an index that has strayed leads to the caller's own element. Unlike a `bool`, no launch can pass it.
    voucher: Option<&'static ()>,
    marker: PhantomData<(&'kernel (), *mut Space)>,
}

impl<Space> ThreadIndex<'_, Space> {
    #[inline]
    pub(crate) fn new(position: usize, is_vouched_for: bool) -> Self {
        Self { position, voucher: if is_vouched_for { Some(&()) } else { None }, marker: PhantomData }
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.position
    }

    #[inline]
    pub fn in_bounds(&self, length: usize) -> bool {
        self.position < length
    }

    /// Always true: a launch in which two threads would have the same index is refused.
    #[inline]
    pub fn is_valid(&self) -> bool {
        true
    }
}

impl ThreadIndex<'_, Runtime2DIndex> {
    #[inline]
    pub fn row(&self) -> usize {
        index_2d_row()
    }

    #[inline]
    pub fn col(&self) -> usize {
        index_2d_col()
    }
}

impl<Space> fmt::Debug for ThreadIndex<'_, Space> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("ThreadIndex").field(&self.position).finish()
    }
}

/// What the index functions give outside `#[kernel]` and `#[device]`, which turn it into a [`ThreadIndex`].
#[doc(hidden)]
pub struct UnscopedIndex<Space>(pub(super) usize, PhantomData<*mut Space>);

impl<Space> UnscopedIndex<Space> {
    #[inline]
    pub fn get(&self) -> usize {
        self.0
    }

    #[inline]
    pub fn in_bounds(&self, length: usize) -> bool {
        self.0 < length
    }
}

/// The space of an index whose row width is the caller's word. No slice has it.
#[doc(hidden)]
pub enum StatedWidth {}

mod sealed {
    pub trait Index {
        fn vouched_position(&self) -> Option<usize>;
    }

    #[diagnostic::on_unimplemented(message = "a row width is a `&DisjointSlice<T, Runtime2DIndex>` or a `usize`")]
    pub trait RowWidth {
        type Space;
        fn width(&self) -> usize;
    }
}

/// The calling thread's index in `Space`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not this thread's index in `{Space}`",
    note = "a `DisjointSlice` takes what `thread::index_1d()` or its kin gives, for the slice's own index space"
)]
pub trait OwnIndex<Space>: sealed::Index {}

impl<Space> OwnIndex<Space> for ThreadIndex<'_, Space> {}
impl<Space> OwnIndex<Space> for UnscopedIndex<Space> {}

impl<Space> sealed::Index for ThreadIndex<'_, Space> {
    #[inline]
    fn vouched_position(&self) -> Option<usize> {
        self.voucher.and(Some(self.position))
    }
}

impl<Space> sealed::Index for UnscopedIndex<Space> {
    #[inline]
    fn vouched_position(&self) -> Option<usize> {
        None
    }
}

impl<T> sealed::RowWidth for DisjointSlice<'_, T, Runtime2DIndex> {
    type Space = Runtime2DIndex;

    #[inline]
    fn width(&self) -> usize {
        self.row_width() as usize
    }
}

impl sealed::RowWidth for usize {
    type Space = StatedWidth;

    #[inline]
    fn width(&self) -> usize {
        *self
    }
}

impl<Width: sealed::RowWidth> sealed::RowWidth for &Width {
    type Space = Width::Space;

    #[inline]
    fn width(&self) -> usize {
        Width::width(self)
    }
}

impl<Width: sealed::RowWidth> sealed::RowWidth for &mut Width {
    type Space = Width::Space;

    #[inline]
    fn width(&self) -> usize {
        Width::width(self)
    }
}

/// The thread's place in the grid along x.
#[inline]
pub fn index_1d() -> UnscopedIndex<Index1D> {
    UnscopedIndex(index_2d_col(), PhantomData)
}

/// `y * ROW_WIDTH + x`, unless `x` is past the end of the row.
#[inline]
pub fn index_2d<const ROW_WIDTH: usize>() -> Option<UnscopedIndex<Index2D<ROW_WIDTH>>> {
    Some(UnscopedIndex(position_in_rows(const { checked_width(ROW_WIDTH) })?, PhantomData))
}

/// Like [`index_2d`], with the row width of a `&DisjointSlice<T, Runtime2DIndex>`.
///
/// It also takes a `usize`, in an `unsafe` block. That promises that all threads use one width for any one slice.
#[inline]
pub fn index_2d_runtime<Width: sealed::RowWidth>(width: Width) -> Option<UnscopedIndex<Width::Space>> {
    Some(UnscopedIndex(position_in_rows(width.width())?, PhantomData))
}

/// The warp's place in the grid, in its first lane only.
#[inline]
pub fn warp_index() -> Option<UnscopedIndex<WarpIndex>> {
    Some(UnscopedIndex(WarpIndex::position(())?, PhantomData))
}

pub(crate) const fn checked_width(width: usize) -> usize {
    assert!(width >= 1 && width <= u32::MAX as usize, "a row has from 1 to u32::MAX elements");
    width
}

/// It cannot wrap for a width that fits in 32 bits, since a grid has fewer than 2^32 rows of threads.
#[inline]
pub(crate) fn position_in_rows(width: usize) -> Option<usize> {
    let column = index_2d_col();
    if column < width { Some(index_2d_row() * width + column) } else { None }
}
