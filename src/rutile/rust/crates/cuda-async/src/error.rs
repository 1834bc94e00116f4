//! Why an operation failed.

use cuda_core::{DriverError, LaunchContractError};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceError {
    /// The runtime refused a call, or a kernel faulted.
    Driver(DriverError),
    Context {
        device_id: usize,
        message: String,
    },
    Scheduling(String),
    /// A launch broke its kernel's contract.
    Launch(String),
    /// For operations of your own.
    Internal(String),
}

impl fmt::Display for DeviceError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Driver(error) => error.fmt(formatter),
            Self::Context { device_id, message } => write!(formatter, "device {device_id}: {message}"),
            Self::Scheduling(message) | Self::Launch(message) | Self::Internal(message) => formatter.write_str(message),
        }
    }
}

impl std::error::Error for DeviceError {}

impl From<DriverError> for DeviceError {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}

impl From<LaunchContractError> for DeviceError {
    fn from(error: LaunchContractError) -> Self {
        match error {
            LaunchContractError::Driver(error) => Self::Driver(error),
            broken => Self::Launch(broken.to_string()),
        }
    }
}

pub fn device_error(device_id: usize, message: &str) -> DeviceError {
    DeviceError::Context { device_id, message: message.to_owned() }
}
