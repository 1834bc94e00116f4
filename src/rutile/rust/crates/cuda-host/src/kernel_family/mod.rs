//! A fixed set of kernels for one job, and the choice among those that can take a given problem.

mod errors;

pub use errors::{KernelFamilyBuildError, KernelSelectionError};
use std::convert::Infallible;
use std::error::Error;
use std::fmt;

/// What a cached choice belongs to. Raise the revision when old choices should be forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelFamilyId(&'static str, u32);

impl KernelFamilyId {
    pub const fn name(self) -> &'static str {
        self.0
    }

    pub const fn revision(self) -> u32 {
        self.1
    }
}

impl fmt::Display for KernelFamilyId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.0, self.1)
    }
}

/// A name, something that launches a kernel, and whatever facts the choice needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelVariant<Id, Entry, Meta>(Id, Entry, Meta);

impl<Id, Entry, Meta> KernelVariant<Id, Entry, Meta> {
    pub const fn new(id: Id, entry: Entry, metadata: Meta) -> Self {
        Self(id, entry, metadata)
    }

    pub const fn id(&self) -> &Id {
        &self.0
    }

    pub const fn entry(&self) -> &Entry {
        &self.1
    }

    pub const fn metadata(&self) -> &Meta {
        &self.2
    }
}

/// Says which variants are correct for it.
pub trait KernelProblem<Variant> {
    type Rejection: Error + Send + Sync + 'static;

    fn validate(&self, variant: &Variant) -> Result<(), Self::Rejection>;
}

/// Says which correct variant is best. A closure with the arguments of `select` is one.
pub trait KernelSelector<Problem, Variant, Id> {
    type Error: Error + Send + Sync + 'static;

    /// `eligible` is in the family's order, and is never empty.
    fn select(&mut self, family: KernelFamilyId, problem: &Problem, eligible: &[&Variant]) -> Result<Id, Self::Error>;
}

impl<Problem, Variant, Id, E, F> KernelSelector<Problem, Variant, Id> for F
where
    E: Error + Send + Sync + 'static,
    F: FnMut(KernelFamilyId, &Problem, &[&Variant]) -> Result<Id, E>,
{
    type Error = E;

    fn select(&mut self, family: KernelFamilyId, problem: &Problem, eligible: &[&Variant]) -> Result<Id, E> {
        self(family, problem, eligible)
    }
}

/// Remembers choices. What it gives is validated again.
pub trait KernelSelectionCache<Problem, Id> {
    type Error: Error + Send + Sync + 'static;

    fn lookup(&mut self, family: KernelFamilyId, problem: &Problem) -> Result<Option<Id>, Self::Error>;

    fn store(&mut self, family: KernelFamilyId, problem: &Problem, variant: &Id) -> Result<(), Self::Error>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NoKernelSelectionCache;

impl<Problem, Id> KernelSelectionCache<Problem, Id> for NoKernelSelectionCache {
    type Error = Infallible;

    fn lookup(&mut self, _: KernelFamilyId, _: &Problem) -> Result<Option<Id>, Infallible> {
        Ok(None)
    }

    fn store(&mut self, _: KernelFamilyId, _: &Problem, _: &Id) -> Result<(), Infallible> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectionMode<Id> {
    Auto,
    /// This variant, if it can take the problem. Neither the selector nor the cache is asked.
    Force(Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectionSource {
    Override,
    Cache,
    Selector,
}

impl fmt::Display for SelectionSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SelectedVariant<'family, Id, Entry, Meta>(&'family KernelVariant<Id, Entry, Meta>, SelectionSource);

impl<'family, Id, Entry, Meta> SelectedVariant<'family, Id, Entry, Meta> {
    pub const fn variant(&self) -> &'family KernelVariant<Id, Entry, Meta> {
        self.0
    }

    pub const fn source(&self) -> SelectionSource {
        self.1
    }
}

pub type KernelSelectionResult<'family, Id, Entry, Meta, Problem, Selector, Cache> = Result<
    SelectedVariant<'family, Id, Entry, Meta>,
    KernelSelectionError<
        Id,
        <Problem as KernelProblem<KernelVariant<Id, Entry, Meta>>>::Rejection,
        <Selector as KernelSelector<Problem, KernelVariant<Id, Entry, Meta>, Id>>::Error,
        <Cache as KernelSelectionCache<Problem, Id>>::Error,
    >,
>;

#[derive(Clone, Debug)]
pub struct KernelFamily<Id, Entry, Meta, const N: usize> {
    id: KernelFamilyId,
    variants: [KernelVariant<Id, Entry, Meta>; N],
}

impl<Id: Eq, Entry, Meta, const N: usize> KernelFamily<Id, Entry, Meta, N> {
    pub fn try_new(
        name: &'static str,
        revision: u32,
        variants: [KernelVariant<Id, Entry, Meta>; N],
    ) -> Result<Self, KernelFamilyBuildError> {
        let repeat =
            (0..N).find_map(|later| Some(((0..later).find(|&at| variants[at].0 == variants[later].0)?, later)));
        match repeat {
            _ if N == 0 => Err(KernelFamilyBuildError::EmptyFamily),
            _ if name.trim().is_empty() => Err(KernelFamilyBuildError::EmptyFamilyName),
            Some((first_index, duplicate_index)) => {
                Err(KernelFamilyBuildError::DuplicateVariantId { first_index, duplicate_index })
            }
            None => Ok(Self { id: KernelFamilyId(name, revision), variants }),
        }
    }

    pub const fn id(&self) -> KernelFamilyId {
        self.id
    }

    pub const fn variants(&self) -> &[KernelVariant<Id, Entry, Meta>; N] {
        &self.variants
    }

    pub fn get(&self, id: &Id) -> Option<&KernelVariant<Id, Entry, Meta>> {
        self.variants.iter().find(|variant| variant.id() == id)
    }

    /// A variant that the problem accepts, however it was chosen.
    pub fn select<'family, Problem, Selector, Cache>(
        &'family self,
        problem: &Problem,
        mode: SelectionMode<Id>,
        selector: &mut Selector,
        cache: &mut Cache,
    ) -> KernelSelectionResult<'family, Id, Entry, Meta, Problem, Selector, Cache>
    where
        Problem: KernelProblem<KernelVariant<Id, Entry, Meta>>,
        Selector: KernelSelector<Problem, KernelVariant<Id, Entry, Meta>, Id>,
        Cache: KernelSelectionCache<Problem, Id>,
    {
        use KernelSelectionError::*;

        if let SelectionMode::Force(id) = mode {
            return match self.get(&id).map(|variant| problem.validate(variant).map(|()| variant)) {
                Some(Ok(variant)) => Ok(SelectedVariant(variant, SelectionSource::Override)),
                Some(Err(rejection)) => Err(IneligibleForcedVariant { id, rejection }),
                None => Err(UnknownForcedVariant { id }),
            };
        }
        let is_eligible = |variant: &&KernelVariant<Id, Entry, Meta>| problem.validate(variant).is_ok();
        let remembered = cache.lookup(self.id, problem).map_err(CacheLookupFailed)?;
        if let Some(variant) = remembered.and_then(|id| self.get(&id)).filter(is_eligible) {
            return Ok(SelectedVariant(variant, SelectionSource::Cache));
        }
        let eligible: Vec<_> = self.variants.iter().filter(is_eligible).collect();
        if eligible.is_empty() {
            return Err(NoEligibleVariants { family: self.id, variant_count: N });
        }
        let id = selector.select(self.id, problem, &eligible).map_err(SelectorFailed)?;
        match eligible.into_iter().find(|variant| variant.0 == id) {
            Some(variant) => {
                cache.store(self.id, problem, &id).map_err(CacheStoreFailed)?;
                Ok(SelectedVariant(variant, SelectionSource::Selector))
            }
            None if self.get(&id).is_some() => Err(SelectorReturnedIneligibleVariant { id }),
            None => Err(SelectorReturnedUnknownVariant { id }),
        }
    }
}
