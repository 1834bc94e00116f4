//! Parts of a slice that are checked once, as a whole, so that their elements need no checks.

mod element;
mod matrix;
mod runs;
mod tiles;

pub use element::{InBounds32, InBoundsMut32, LocalIndex32, StaticView32, StaticViewMut32};
pub use matrix::{ColView32, ColViewIter32, MatrixView32, RowView32, RowViewIter32, ZipView32};
pub use runs::{GridStrideRuns32, LinearTiles, RuntimeViewMut32, ThreadRunMut32};
pub use tiles::{RowMajorTiles, RuntimeRowMajorTiles, RuntimeTileMut32, StaticTileMut32};

/// An extent of a thread's tile. The limit keeps its product with any coordinate below 2^63.
/// Public methods call it themselves, as rustc names only the line that calls the function with the bad constant.
const fn checked_extent(extent: usize) -> usize {
    assert!(extent >= 1 && extent <= 1 << 20, "a thread's tile has from 1 to 2^20 elements along an axis");
    extent
}
