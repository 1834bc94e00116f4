//! Launches whose shapes have been checked against a kernel's `#[launch_contract]`.

use std::fmt;
use std::marker::PhantomData;

use crate::__private::check_launch;
use crate::{CudaContext, DriverError, LaunchConfig};

type Shape = (u32, u32, u32);

macro_rules! launch_configs {
    ($($(#[$doc:meta])* $name:ident($extent:ty) |$axes:ident| $shape:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(LaunchConfig);

        impl $name {
            pub const fn new(grid: $extent, block: $extent, shared_mem_bytes: u32) -> Self {
                const fn shape($axes: $extent) -> Shape {
                    $shape
                }
                Self(LaunchConfig { grid_dim: shape(grid), block_dim: shape(block), shared_mem_bytes })
            }
        }

        impl From<$name> for LaunchConfig {
            fn from(config: $name) -> Self {
                config.0
            }
        }
    )*};
}

launch_configs! {
    /// A launch along x, for `domain = 1`.
    LaunchConfig1D(u32) |x| (x, 1, 1);
    /// A launch along x and y, for `domain = 2`.
    LaunchConfig2D((u32, u32)) |axes| (axes.0, axes.1, 1);
    /// A launch along all axes, for `domain = 3`.
    LaunchConfig3D(Shape) |axes| axes;
}

/// A shape that meets the contract of one instance of a kernel, which has been compiled for it.
pub struct PreparedLaunch<Kernel> {
    config: LaunchConfig,
    kernel: PhantomData<fn() -> Kernel>,
}

impl<Kernel> PreparedLaunch<Kernel> {
    pub fn config(&self) -> LaunchConfig {
        self.config
    }

    #[doc(hidden)]
    pub fn __new(
        context: &CudaContext,
        id: [u64; 2],
        config: LaunchConfig,
        name: &'static str,
        block: Option<Shape>,
        most_threads: Option<u32>,
        shared_bytes: Option<(u32, u32)>,
    ) -> Result<Self, LaunchContractError> {
        check_block(name, config.block_dim, block, most_threads)?;
        check_shared(name, config.shared_mem_bytes, shared_bytes)?;
        check_launch(context, id, config)?;
        Ok(Self { config, kernel: PhantomData })
    }
}

impl<Kernel> Clone for PreparedLaunch<Kernel> {
    fn clone(&self) -> Self {
        Self { config: self.config, kernel: PhantomData }
    }
}

impl<Kernel> fmt::Debug for PreparedLaunch<Kernel> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("PreparedLaunch").field(&self.config).finish()
    }
}

fn check_block(
    kernel: &'static str,
    actual: Shape,
    required: Option<Shape>,
    most_threads: Option<u32>,
) -> Result<(), LaunchContractError> {
    let threads = (u64::from(actual.0) * u64::from(actual.1)).saturating_mul(actual.2.into());
    match (required, most_threads) {
        (Some(required), _) if actual != required => {
            Err(LaunchContractError::BlockShapeMismatch { kernel, required, actual })
        }
        (_, Some(max)) if max != 0 && threads > max.into() => {
            Err(LaunchContractError::BlockThreadsExceedContract { kernel, actual: threads, max })
        }
        _ => Ok(()),
    }
}

fn check_shared(kernel: &'static str, actual: u32, range: Option<(u32, u32)>) -> Result<(), LaunchContractError> {
    match range.filter(|&(min, max)| !(min..=max).contains(&actual)) {
        None => Ok(()),
        Some((min, max)) if min < max => {
            Err(LaunchContractError::DynamicSharedMemoryOutsideRange { kernel, min, max, actual })
        }
        Some((required, _)) => Err(LaunchContractError::DynamicSharedMemoryExactMismatch { kernel, required, actual }),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaunchContractError {
    BlockShapeMismatch {
        kernel: &'static str,
        required: Shape,
        actual: Shape,
    },
    BlockThreadsExceedContract {
        kernel: &'static str,
        actual: u64,
        max: u32,
    },
    DynamicSharedMemoryExactMismatch {
        kernel: &'static str,
        required: u32,
        actual: u32,
    },
    DynamicSharedMemoryOutsideRange {
        kernel: &'static str,
        min: u32,
        max: u32,
        actual: u32,
    },
    /// One of `requires` is false, and these are its sides.
    SizeRequirementViolated {
        kernel: &'static str,
        relation: &'static str,
        lhs: u64,
        rhs: u64,
    },
    /// One of `requires` has a side that is negative or too large for a `u64`.
    SizeRequirementOverflow {
        kernel: &'static str,
        relation: &'static str,
    },
    /// Any other refusal, with the runtime's own message.
    Driver(DriverError),
}

impl fmt::Display for LaunchContractError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BlockShapeMismatch { kernel, required, actual } => {
                write!(out, "`{kernel}` needs a block of {required:?}, and was given {actual:?}")
            }
            Self::BlockThreadsExceedContract { kernel, actual, max } => {
                write!(out, "`{kernel}` allows {max} threads in a block, and was given {actual}")
            }
            Self::DynamicSharedMemoryExactMismatch { kernel, required, actual } => {
                write!(out, "`{kernel}` needs {required} bytes of dynamic shared memory, and was given {actual}")
            }
            Self::DynamicSharedMemoryOutsideRange { kernel, min, max, actual } => {
                write!(out, "`{kernel}` needs {min} to {max} bytes of dynamic shared memory, and was given {actual}")
            }
            Self::SizeRequirementViolated { kernel, relation, lhs, rhs } => {
                write!(out, "`{kernel}` requires `{relation}`, but its sides are {lhs} and {rhs}")
            }
            Self::SizeRequirementOverflow { kernel, relation } => {
                write!(out, "`{kernel}` requires `{relation}`, but a side of it is negative or too large")
            }
            Self::Driver(error) => error.fmt(out),
        }
    }
}

impl std::error::Error for LaunchContractError {}

impl From<DriverError> for LaunchContractError {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}
