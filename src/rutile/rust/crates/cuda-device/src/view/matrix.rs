//! Rows and columns of a matrix, to read.

use core::marker::PhantomData;

/// A slice seen as rows of one width.
pub struct MatrixView32<'a, T> {
    elements: &'a [T],
    row_width: u32,
}

impl<'a, T> MatrixView32<'a, T> {
    #[inline]
    pub fn new(elements: &'a [T], row_width: u32) -> Self {
        Self { elements, row_width }
    }

    /// The first `cols` elements of a row, if there is at least one and all of them exist.
    #[inline]
    pub fn row(&self, row: u32, cols: u32) -> Option<RowView32<'a, T>> {
        if cols > self.row_width {
            return None;
        }
        Some(RowView32(Line::within(self.elements, row as usize * self.row_width as usize, 1, cols)?))
    }

    /// The first `rows` elements of a column, if there is at least one and all of them exist.
    #[inline]
    pub fn col(&self, col: u32, rows: u32) -> Option<ColView32<'a, T>> {
        if col >= self.row_width {
            return None;
        }
        Some(ColView32(Line::within(self.elements, col as usize, self.row_width, rows)?))
    }

    /// The row width.
    #[inline]
    pub const fn stride(&self) -> u32 {
        self.row_width
    }

    #[inline]
    pub const fn len(&self) -> usize {
        self.elements.len()
    }

    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }
}

/// Evenly spaced elements, which all exist.
struct Line<'a, T> {
    start: *const T,
    step: u32,
    count: u32,
    marker: PhantomData<&'a T>,
}

impl<'a, T> Line<'a, T> {
    /// One of `first` and `(count - 1) * step` fits in 32 bits, so their sum cannot wrap.
    #[inline]
    fn within(elements: &'a [T], first: usize, step: u32, count: u32) -> Option<Self> {
        if count == 0 || first + (count - 1) as usize * step as usize >= elements.len() {
            return None;
        }
        Some(Self { start: unsafe { elements.as_ptr().add(first) }, step, count, marker: PhantomData })
    }
}

impl<T: Copy> Line<'_, T> {
    /// # Safety
    /// The line is not empty.
    #[inline]
    unsafe fn take_first(&mut self) -> T {
        let first = unsafe { *self.start };
        (self.start, self.count) = (self.start.wrapping_add(self.step as usize), self.count - 1);
        first
    }
}

macro_rules! lines {
    ($($doc:literal $view:ident $iterator:ident $step:literal;)*) => {$(
        #[doc = $doc]
        pub struct $view<'a, T>(Line<'a, T>);

        impl<'a, T> $view<'a, T> {
            /// For a thread that has no elements, but must go on to a barrier.
            #[inline]
            pub const fn empty() -> Self {
                Self(Line { start: core::ptr::null(), step: $step, count: 0, marker: PhantomData })
            }

            #[inline]
            pub fn get(&self, position: u32) -> Option<T>
            where
                T: Copy,
            {
                let Line { start, step, count, .. } = self.0;
                if position < count { Some(unsafe { *start.add(position as usize * step as usize) }) } else { None }
            }

            #[inline]
            pub fn iter(&self) -> $iterator<'a, T> {
                $iterator(self.0)
            }

            #[inline]
            pub const fn len(&self) -> u32 {
                self.0.count
            }

            #[inline]
            pub const fn is_empty(&self) -> bool {
                self.0.count == 0
            }
        }

        #[doc = concat!("The values of a [`", stringify!($view), "`].")]
        pub struct $iterator<'a, T>(Line<'a, T>);

        impl<T: Copy> Iterator for $iterator<'_, T> {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                if self.0.count == 0 { None } else { Some(unsafe { self.0.take_first() }) }
            }
        }
    )*};
}

lines! {
    "The start of a row." RowView32 RowViewIter32 1;
    "The top of a column." ColView32 ColViewIter32 0;
}

// Deriving these would ask the same of `T`.
macro_rules! copies {
    ($($view:ident)*) => {$(
        impl<T> Copy for $view<'_, T> {}
        impl<T> Clone for $view<'_, T> {
            #[inline]
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}
copies!(MatrixView32 Line RowView32 ColView32);

impl<'a, T> RowView32<'a, T> {
    /// Pairs of the row's and the column's values, if they are equally long.
    #[inline]
    pub fn zip_exact(self, col: ColView32<'a, T>) -> Option<ZipView32<'a, T>> {
        if self.0.count == col.0.count { Some(ZipView32(self.0, col.0)) } else { None }
    }
}

impl<T> ColView32<'_, T> {
    /// The matrix's row width.
    #[inline]
    pub const fn stride(&self) -> u32 {
        self.0.step
    }
}

/// What [`RowView32::zip_exact`] gives.
pub struct ZipView32<'a, T>(Line<'a, T>, Line<'a, T>);

impl<T: Copy> Iterator for ZipView32<'_, T> {
    type Item = (T, T);

    #[inline]
    fn next(&mut self) -> Option<(T, T)> {
        if self.0.count == 0 { None } else { Some(unsafe { (self.0.take_first(), self.1.take_first()) }) }
    }
}
