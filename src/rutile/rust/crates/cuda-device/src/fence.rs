//! Fences, which order a thread's accesses as the threads of some scope see them.

use crate::sys::order::SEQ_CST;
use crate::sys::{rutile_fence, scope};

/// CUDA's `__threadfence_block`.
#[inline]
pub fn threadfence_block() {
    rutile_fence(SEQ_CST, scope::BLOCK)
}

/// CUDA's `__threadfence`.
#[inline]
pub fn threadfence() {
    rutile_fence(SEQ_CST, scope::DEVICE)
}

/// CUDA's `__threadfence_system`.
#[inline]
pub fn threadfence_system() {
    rutile_fence(SEQ_CST, scope::SYSTEM)
}
