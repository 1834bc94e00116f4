//! Where a thread stands in its block and its warp. A block's shape is a constant, so most of this folds.

use crate::sys::register::{BLOCK_SHAPE, THREAD};
use crate::sys::rutile_coordinate;

pub const ALL_LANES: u32 = u32::MAX;

/// The position of `at` in `shape`, counting x fastest.
#[inline]
pub fn linear([x, y, z]: [u32; 3], [width, height, _]: [u32; 3]) -> u32 {
    (z * height + y) * width + x
}

#[inline]
pub fn axes<const REGISTER: u32>() -> [u32; 3] {
    [rutile_coordinate(REGISTER, 0), rutile_coordinate(REGISTER, 1), rutile_coordinate(REGISTER, 2)]
}

#[inline]
pub fn volume<const REGISTER: u32>() -> u32 {
    let [x, y, z] = axes::<REGISTER>();
    x * y * z
}

#[inline]
pub fn thread_count() -> u32 {
    volume::<BLOCK_SHAPE>()
}

#[inline]
pub fn thread_rank() -> u32 {
    linear(axes::<THREAD>(), axes::<BLOCK_SHAPE>())
}

#[inline]
pub fn lane() -> u32 {
    thread_rank() & 31
}

/// How many threads there are in this one's run of `width`, a power of two. A block's last run may be short.
#[inline]
pub fn run_length(width: u32) -> u32 {
    let rest = thread_count() & (width - 1);
    if rest != 0 && thread_rank() >= thread_count() - rest { rest } else { width }
}

/// The mask of the first `count` lanes, from 1 to 32.
#[inline]
pub fn first_lanes(count: u32) -> u32 {
    ALL_LANES >> (32 - count)
}
