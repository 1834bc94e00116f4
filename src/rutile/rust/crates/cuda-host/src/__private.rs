//! What the output of `#[cuda_module]` and `cuda_launch!` calls. None of it is a promise.
//!
//! Safe launch methods trust its traits, so those are `unsafe`, and are implemented only here.
#![allow(clippy::missing_safety_doc)]

use crate::{KernelScalar, KernelSliceArg, KernelSliceArgMut, RowWidth, RowWidthOwned};
use cuda_core::__private::Argument;
use cuda_core::sys::CUdeviceptr;
use cuda_core::{CudaStream, DriverError, LaunchContractError};
use cuda_device::constant::ConstantMemoryValue;
use cuda_device::disjoint::SpaceLayout;
use cuda_device::{ConstantMemory, DisjointSlice, Uniform};
use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};
pub use std::sync::Arc;
use std::sync::{Mutex, PoisonError};

#[inline]
pub fn argument<T: KernelScalar>(value: &T) -> Argument {
    untyped_argument(value)
}

#[inline]
pub fn untyped_argument<T>(value: &T) -> Argument {
    Argument { address: (&raw const *value).cast(), size: size_of::<T>() }
}

pub fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

/// Laid out as `&[T]`, and as a `DisjointSlice` with no row width.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice {
    address: CUdeviceptr,
    length: usize,
}

/// Laid out as a `DisjointSlice` with a row width, which is 0 if none was given.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rows {
    slice: Slice,
    width: u32,
    /// Zero, so that equal launches have equal bytes.
    padding: u32,
}

impl Slice {
    #[inline]
    pub fn new(address: CUdeviceptr, length: usize) -> Self {
        Self { address, length }
    }

    pub fn length(self) -> usize {
        self.length
    }
}

impl Rows {
    pub(crate) fn new(slice: Slice, width: u32) -> Self {
        Self { slice, width, padding: 0 }
    }

    pub fn length(self) -> usize {
        self.slice.length
    }
}

#[inline]
pub fn slice(buffer: &impl KernelSliceArg) -> Slice {
    Slice::new(buffer.cu_deviceptr(), buffer.len())
}

/// Confirms that a type is the `DisjointSlice` that its spelling suggests.
#[diagnostic::on_unimplemented(message = "`{Self}` is spelled like `cuda_device::DisjointSlice`, but is another type")]
pub unsafe trait Disjoint<Data> {
    type Element;
}

#[diagnostic::do_not_recommend]
unsafe impl<T, Space: SpaceLayout> Disjoint<Space::Data> for DisjointSlice<'_, T, Space> {
    type Element = T;
}

#[diagnostic::on_unimplemented(
    message = "the index space `{Self}` has a row width, which the kernel's signature does not show",
    note = "name the space in the kernel's parameter, with no alias or generic"
)]
pub trait WithoutRowWidth: SpaceLayout<Data = ()> {}

#[diagnostic::do_not_recommend]
impl<Space: SpaceLayout<Data = ()>> WithoutRowWidth for Space {}

#[inline]
pub fn disjoint<Parameter: Disjoint<()>>(buffer: &impl KernelSliceArgMut<Elem = Parameter::Element>) -> Slice {
    slice(buffer)
}

pub fn rows<Parameter: Disjoint<u32>>(buffer: &impl BorrowedRows<Parameter::Element>) -> Rows {
    buffer.rows()
}

pub fn owned_rows<Parameter: Disjoint<u32>>(buffer: &impl OwnedRows<Parameter::Element>) -> Rows {
    buffer.rows()
}

/// `RowWidth::new(&mut buffer, width)`, or just `&mut buffer` for a kernel that does not read the width.
#[diagnostic::on_unimplemented(message = "expected `RowWidth::new(&mut buffer, width)`, of a buffer of `{T}`")]
pub unsafe trait BorrowedRows<T> {
    fn rows(&self) -> Rows;
}

unsafe impl<T> BorrowedRows<T> for RowWidth<'_, T> {
    fn rows(&self) -> Rows {
        self.rows
    }
}

unsafe impl<Buffer: KernelSliceArgMut> BorrowedRows<Buffer::Elem> for &mut Buffer {
    fn rows(&self) -> Rows {
        Rows::new(slice(&**self), 0)
    }
}

#[diagnostic::on_unimplemented(message = "expected `RowWidthOwned::new(buffer, width)`, of a buffer of `{T}`")]
pub unsafe trait OwnedRows<T>: Send {
    fn rows(&self) -> Rows;
}

unsafe impl<Buffer: KernelSliceArgMut + Send> OwnedRows<Buffer::Elem> for RowWidthOwned<Buffer> {
    fn rows(&self) -> Rows {
        Rows::new(slice(&self.buffer), self.width)
    }
}

unsafe impl<Buffer: KernelSliceArgMut + Send> OwnedRows<Buffer::Elem> for Buffer {
    fn rows(&self) -> Rows {
        Rows::new(slice(self), 0)
    }
}

/// A type of `cuda_device` that is laid out as the one value that it holds, and for which the host gives that value.
pub unsafe trait Wrapper {
    type Value;
}

unsafe impl<T> Wrapper for Uniform<T> {
    type Value = T;
}

unsafe impl<T: ConstantMemoryValue> Wrapper for ConstantMemory<T> {
    type Value = T;
}

#[inline]
pub fn uniform<Parameter: Wrapper>(value: Parameter::Value) -> Parameter::Value {
    value
}

/// # Safety
/// The static at `path` is a `ConstantMemory<T>`.
pub unsafe fn set_constant<T: ConstantMemoryValue>(
    stream: &CudaStream,
    path: &str,
    value: &T,
) -> Result<(), DriverError> {
    // SAFETY: the bytes, some of which may be padding, are only copied.
    let bytes = unsafe { std::slice::from_raw_parts((&raw const *value).cast(), size_of::<T>()) };
    unsafe { cuda_core::__private::set_constant(stream, path, bytes) }
}

/// An integer, or `None` once it has overflowed.
#[derive(Clone, Copy)]
pub struct Exact(Option<i128>);

impl Exact {
    #[inline]
    pub fn of(value: i128) -> Self {
        Self(Some(value))
    }
}

macro_rules! exact_operators {
    ($($operator:ident $method:ident $checked:ident;)*) => {$(
        impl $operator for Exact {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(self.0.zip(other.0).and_then(|(left, right)| left.$checked(right)))
            }
        }
    )*};
}

exact_operators! {
    Add add checked_add;
    Sub sub checked_sub;
    Mul mul checked_mul;
}

pub fn require(
    kernel: &'static str,
    relation: &'static str,
    left: Exact,
    right: Exact,
    holds: fn(i128, i128) -> bool,
) -> Result<(), LaunchContractError> {
    if left.0.zip(right.0).is_some_and(|(left, right)| holds(left, right)) {
        return Ok(());
    }
    Err(match [left, right].map(|side| u64::try_from(side.0?).ok()) {
        [Some(lhs), Some(rhs)] => LaunchContractError::SizeRequirementViolated { kernel, relation, lhs, rhs },
        _ => LaunchContractError::SizeRequirementOverflow { kernel, relation },
    })
}

/// The kernel's name and the instance's id. Each such text is made once, and kept.
pub fn instance_name(kernel: &str, id: [u64; 2]) -> &'static str {
    static NAMES: Mutex<Vec<([u64; 2], &str)>> = Mutex::new(Vec::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = names.iter().find(|known| known.0 == id) {
        return known.1;
    }
    let name = format!("{kernel}_TID_{:016x}{:016x}", id[1], id[0]).leak();
    names.push((id, name));
    name
}
