//! Work for a device that is composed first, and then run with `.sync()` or `.await`.

pub mod device_box;
pub mod device_context;
pub mod device_future;
pub mod device_operation;
pub mod error;
pub mod launch;
pub mod scheduling_policies;
mod tuples;
mod waiting;

pub use waiting::block_on;

/// Another path to everything in this crate.
pub mod simt {
    pub use crate::*;
}
