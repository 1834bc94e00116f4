//! All the threads of a launch.

use crate::sys::{group, rutile_barrier};

/// Waits for every thread of the launch, whose blocks must all fit on the device at once.
#[inline]
pub fn sync() {
    rutile_barrier(group::GRID)
}
