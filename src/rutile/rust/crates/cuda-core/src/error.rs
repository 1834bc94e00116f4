//! The one error type.

use std::ffi::CStr;
use std::fmt;

use crate::sys::{self, CUresult};

/// A failed call, or a kernel's fault. `error.0` is its CUDA code, and it prints as Rutile's whole message.
#[derive(Clone, Copy)]
pub struct DriverError {
    code: (CUresult,),
    message: Option<&'static CStr>,
}

/// An error that has only a code.
#[allow(non_snake_case)]
pub const fn DriverError(code: CUresult) -> DriverError {
    DriverError { code: (code,), message: None }
}

impl DriverError {
    pub(crate) const fn with_message(code: CUresult, message: &'static CStr) -> Self {
        Self { code: (code,), message: Some(message) }
    }

    /// The code's name, such as `CUDA_ERROR_INVALID_VALUE`.
    pub fn error_name(&self) -> Result<&'static CStr, DriverError> {
        sys::name_of(self.0).ok_or(DriverError(sys::cudaError_enum_CUDA_ERROR_INVALID_VALUE))
    }

    /// The message, or else the code's name.
    pub fn error_string(&self) -> Result<&'static CStr, DriverError> {
        self.message.map_or_else(|| self.error_name(), Ok)
    }

    pub fn is_unsupported_ptx_version(&self) -> bool {
        self.0 == sys::cudaError_enum_CUDA_ERROR_UNSUPPORTED_PTX_VERSION
    }
}

impl std::ops::Deref for DriverError {
    type Target = (CUresult,);

    fn deref(&self) -> &Self::Target {
        &self.code
    }
}

/// Errors are equal if their codes are.
impl PartialEq for DriverError {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

impl Eq for DriverError {}

impl fmt::Display for DriverError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.error_string() {
            Ok(text) => formatter.write_str(&text.to_string_lossy()),
            Err(_) => write!(formatter, "CUDA error {}", self.0),
        }
    }
}

/// The same as `Display`, since this is what `unwrap` and a `?` in `main` show.
impl fmt::Debug for DriverError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for DriverError {}

/// Makes a `Result` of what a function of [`sys`] gives.
pub trait IntoResult<T> {
    fn result(self) -> Result<T, DriverError>
    where
        Self: Sized;
}

impl IntoResult<()> for CUresult {
    fn result(self) -> Result<(), DriverError> {
        if self == sys::cudaError_enum_CUDA_SUCCESS { Ok(()) } else { Err(sys::error_of(self)) }
    }
}

impl<T> IntoResult<T> for (CUresult, T) {
    fn result(self) -> Result<T, DriverError> {
        self.0.result().map(|()| self.1)
    }
}
