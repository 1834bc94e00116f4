//! Why a family could not be made, or could not choose.

use super::KernelFamilyId;
use std::error::Error;
use std::fmt::{self, Debug, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelFamilyBuildError {
    EmptyFamily,
    EmptyFamilyName,
    DuplicateVariantId { first_index: usize, duplicate_index: usize },
}

impl Display for KernelFamilyBuildError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EmptyFamily => out.write_str("a kernel family needs a variant"),
            Self::EmptyFamilyName => out.write_str("a kernel family needs a name"),
            Self::DuplicateVariantId { first_index, duplicate_index } => {
                write!(out, "variants {first_index} and {duplicate_index} of a kernel family have the same id")
            }
        }
    }
}

impl Error for KernelFamilyBuildError {}

#[derive(Debug, PartialEq, Eq)]
pub enum KernelSelectionError<Id, Rejection, SelectorError, CacheError> {
    UnknownForcedVariant { id: Id },
    IneligibleForcedVariant { id: Id, rejection: Rejection },
    NoEligibleVariants { family: KernelFamilyId, variant_count: usize },
    SelectorFailed(SelectorError),
    SelectorReturnedUnknownVariant { id: Id },
    SelectorReturnedIneligibleVariant { id: Id },
    CacheLookupFailed(CacheError),
    CacheStoreFailed(CacheError),
}

impl<Id: Debug, R: Display, S: Display, C: Display> Display for KernelSelectionError<Id, R, S, C> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownForcedVariant { id } => write!(out, "the family has no variant {id:?}"),
            Self::IneligibleForcedVariant { id, rejection } => {
                write!(out, "{id:?} cannot take the problem: {rejection}")
            }
            Self::NoEligibleVariants { family, variant_count } => {
                write!(out, "none of the {variant_count} variants of {family} can take the problem")
            }
            Self::SelectorFailed(error) => write!(out, "the selector could not choose: {error}"),
            Self::SelectorReturnedUnknownVariant { id } => write!(out, "the selector chose {id:?}, not of the family"),
            Self::SelectorReturnedIneligibleVariant { id } => {
                write!(out, "the selector chose {id:?}, which cannot take the problem")
            }
            Self::CacheLookupFailed(error) => write!(out, "cannot read the cache of choices: {error}"),
            Self::CacheStoreFailed(error) => write!(out, "cannot write the cache of choices: {error}"),
        }
    }
}

impl<Id: Debug, R: Error, S: Error, C: Error> Error for KernelSelectionError<Id, R, S, C> {}
