//! Matrices in which each thread owns a rectangle.

use core::marker::PhantomData;

use super::{InBoundsMut32, LocalIndex32, checked_extent};
use crate::disjoint::{DisjointSlice, SpaceLayout, index_spaces};
use crate::thread::{ThreadCoord2D32, checked_width, index_2d_col, index_2d_row};

/// Thread `(x, y)` owns `ROWS` rows from `y * ROWS`, and `COLS` columns from `x * COLS`. The launch may have two axes.
pub enum RowMajorTiles<const ROWS: usize, const COLS: usize, const ROW_WIDTH: usize> {}

/// Like [`RowMajorTiles`], with a row width that the launch gives with the slice.
pub enum RuntimeRowMajorTiles<const ROWS: usize, const COLS: usize> {}

index_spaces! {
    [ROWS, COLS, ROW_WIDTH] RowMajorTiles<ROWS, COLS, ROW_WIDTH>: (), 2;
    [ROWS, COLS] RuntimeRowMajorTiles<ROWS, COLS>: u32, 2;
}

/// A thread's rectangle of [`RowMajorTiles`].
pub struct StaticTileMut32<'a, T, const ROWS: usize, const COLS: usize, const ROW_WIDTH: usize>(Rectangle<'a, T>);

/// A thread's rectangle of [`RuntimeRowMajorTiles`].
pub struct RuntimeTileMut32<'a, T, const ROWS: usize, const COLS: usize>(Rectangle<'a, T>);

struct Rectangle<'a, T> {
    corner: *mut T,
    row_width: u32,
    marker: PhantomData<&'a mut T>,
}

impl<'a, T> Rectangle<'a, T> {
    /// The calling thread's, if it is all inside both its rows and the slice.
    ///
    /// # Safety
    /// All threads cut this slice with the same extents and row width.
    #[inline]
    unsafe fn of(
        slice: &'a mut DisjointSlice<'_, T, impl SpaceLayout>,
        (rows, cols): (usize, usize),
        row_width: u32,
    ) -> Option<Self> {
        let (top, left) = (index_2d_row() * rows, index_2d_col() * cols);
        let (bottom, right, width) = (top + (rows - 1), left + (cols - 1), row_width as usize);
        if right >= width {
            return None;
        }
        let last = bottom.checked_mul(width)?.checked_add(right)?;
        Some(Self { corner: slice.owned_span(top * width + left, last)?, row_width, marker: PhantomData })
    }
}

macro_rules! tiles {
    ($($tile:ident $($width:ident)?;)*) => {$(
        impl<T, const ROWS: usize, const COLS: usize $(, const $width: usize)?> $tile<'_, T, ROWS, COLS $(, $width)?> {
            #[inline]
            pub fn at(&mut self, row: LocalIndex32<ROWS>, col: LocalIndex32<COLS>) -> InBoundsMut32<'_, T> {
                let offset = row.checked() * self.0.row_width as usize + col.checked();
                InBoundsMut32(unsafe { &mut *self.0.corner.add(offset) })
            }

            #[inline]
            pub fn at_const<const ROW: u32, const COL: u32>(&mut self) -> InBoundsMut32<'_, T> {
                self.at(const { LocalIndex32::constant::<ROW>() }, const { LocalIndex32::constant::<COL>() })
            }

            #[inline]
            pub const fn rows(&self) -> u32 {
                ROWS as u32
            }

            #[inline]
            pub const fn cols(&self) -> u32 {
                COLS as u32
            }

            /// The matrix's row width.
            #[inline]
            pub const fn stride(&self) -> u32 {
                self.0.row_width
            }
        }
    )*};
}
tiles! { StaticTileMut32 ROW_WIDTH; RuntimeTileMut32; }

impl<T, const ROWS: usize, const COLS: usize, const ROW_WIDTH: usize>
    DisjointSlice<'_, T, RowMajorTiles<ROWS, COLS, ROW_WIDTH>>
{
    /// This thread's tile, if all of it is in the matrix.
    #[inline]
    pub fn tile_2d32(&mut self, _: ThreadCoord2D32<'_>) -> Option<StaticTileMut32<'_, T, ROWS, COLS, ROW_WIDTH>> {
        const { assert!(checked_width(ROW_WIDTH) >= COLS, "the tile is wider than a row") };
        let extents = const { (checked_extent(ROWS), checked_extent(COLS)) };
        Some(StaticTileMut32(unsafe { Rectangle::of(self, extents, ROW_WIDTH as u32) }?))
    }
}

impl<T, const ROWS: usize, const COLS: usize> DisjointSlice<'_, T, RuntimeRowMajorTiles<ROWS, COLS>> {
    /// This thread's tile, if all of it is in the matrix.
    #[inline]
    pub fn tile_2d32_rt(&mut self, _: ThreadCoord2D32<'_>) -> Option<RuntimeTileMut32<'_, T, ROWS, COLS>> {
        let (extents, row_width) = (const { (checked_extent(ROWS), checked_extent(COLS)) }, self.row_width());
        Some(RuntimeTileMut32(unsafe { Rectangle::of(self, extents, row_width) }?))
    }

    /// What `#[kernel]` and `#[device]` make of `tile_2d32_rt(thread, row_width)`.
    ///
    /// # Safety
    /// All threads use one row width for this slice.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn tile_2d32_of_width(
        &mut self,
        _: ThreadCoord2D32<'_>,
        row_width: u32,
    ) -> Option<RuntimeTileMut32<'_, T, ROWS, COLS>> {
        let extents = const { (checked_extent(ROWS), checked_extent(COLS)) };
        Some(RuntimeTileMut32(unsafe { Rectangle::of(self, extents, row_width) }?))
    }
}
