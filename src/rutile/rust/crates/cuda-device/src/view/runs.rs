//! Slices in which each thread owns consecutive elements.

use super::{InBoundsMut32, StaticViewMut32, checked_extent};
use crate::disjoint::{DisjointSlice, index_spaces};
use crate::thread::{ThreadIndex32, blockDim_x, gridDim_x, index_2d_col};

/// The slice is cut into runs of `N` elements, which are dealt to the threads in turn. The launch must have one axis.
pub enum LinearTiles<const N: usize> {}

index_spaces! { [N] LinearTiles<N>: (), 1; }

/// Elements to read and write, whose count is known only when the kernel runs.
pub struct RuntimeViewMut32<'a, T>(&'a mut [T]);

impl<T> RuntimeViewMut32<'_, T> {
    #[inline]
    pub fn at(&mut self, position: u32) -> Option<InBoundsMut32<'_, T>> {
        self.0.get_mut(position as usize).map(InBoundsMut32)
    }

    #[inline]
    pub const fn len(&self) -> u32 {
        self.0.len() as u32
    }

    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A run, which the end of the slice may have cut short.
pub enum ThreadRunMut32<'a, T, const N: usize> {
    Full(StaticViewMut32<'a, T, N>),
    Clipped(RuntimeViewMut32<'a, T>),
}

impl<T, const N: usize> ThreadRunMut32<'_, T, N> {
    #[inline]
    pub fn at(&mut self, position: u32) -> Option<InBoundsMut32<'_, T>> {
        match self {
            Self::Full(view) => view.0.get_mut(position as usize).map(InBoundsMut32),
            Self::Clipped(view) => view.at(position),
        }
    }

    #[inline]
    pub fn len(&self) -> u32 {
        if let Self::Clipped(view) = self { view.len() } else { N as u32 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn is_clipped(&self) -> bool {
        matches!(self, Self::Clipped(_))
    }
}

/// All of a thread's runs, however few threads the launch has.
pub struct GridStrideRuns32<'borrow, 'a, T, const N: usize> {
    slice: &'borrow mut DisjointSlice<'a, T, LinearTiles<N>>,
    /// How many it has given. Their places come from the caller's coordinates.
    rounds: usize,
}

impl<T, const N: usize> GridStrideRuns32<'_, '_, T, N> {
    #[inline]
    pub fn next_run(&mut self) -> Option<ThreadRunMut32<'_, T, N>> {
        let number = self.rounds * self.period() as usize + index_2d_col();
        let run = unsafe { self.slice.run(number) }?;
        self.rounds += 1;
        Some(run)
    }

    /// How many runs there are from one of a thread's to its next.
    #[inline]
    pub fn period(&self) -> u64 {
        gridDim_x() as u64 * blockDim_x() as u64
    }
}

impl<'a, T, const N: usize> DisjointSlice<'a, T, LinearTiles<N>> {
    /// This thread's first run, if all of it is in the slice.
    #[inline]
    pub fn tile_thread32(&mut self, _: ThreadIndex32<'_>) -> Option<StaticViewMut32<'_, T, N>> {
        let first = index_2d_col() * const { checked_extent(N) };
        Some(StaticViewMut32(unsafe { &mut *(self.owned_span(first, first + (N - 1))? as *mut [T; N]) }))
    }

    /// This thread's first run, if any of it is in the slice.
    #[inline]
    pub fn thread_run32(&mut self, _: ThreadIndex32<'_>) -> Option<ThreadRunMut32<'_, T, N>> {
        const { checked_extent(N) };
        unsafe { self.run(index_2d_col()) }
    }

    #[inline]
    pub fn grid_stride_runs32(&mut self, _: ThreadIndex32<'_>) -> GridStrideRuns32<'_, 'a, T, N> {
        const { checked_extent(N) };
        GridStrideRuns32 { slice: self, rounds: 0 }
    }

    /// # Safety
    /// The run of this number is dealt to the calling thread.
    #[inline]
    unsafe fn run(&mut self, number: usize) -> Option<ThreadRunMut32<'_, T, N>> {
        let first = number * N;
        let start = self.owned_span(first, first)?;
        let left = self.len() - first;
        Some(if left >= N {
            ThreadRunMut32::Full(StaticViewMut32(unsafe { &mut *(start as *mut [T; N]) }))
        } else {
            ThreadRunMut32::Clipped(RuntimeViewMut32(unsafe { core::slice::from_raw_parts_mut(start, left) }))
        })
    }
}
