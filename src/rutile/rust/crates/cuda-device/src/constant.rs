//! Values that the host sets between launches, and kernels only read.

use core::cell::UnsafeCell;

/// What a [`ConstantMemory`] can hold.
///
/// # Safety
/// All zeros are a value of the type, and a copy of its bytes on the device means what they do on the host.
pub unsafe trait ConstantMemoryValue: Copy {}

macro_rules! values {
    ($($type:ty),*) => { $(unsafe impl ConstantMemoryValue for $type {})* };
}
values!(bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, ());

macro_rules! tuples {
    () => {};
    ($first:ident $($other:ident)*) => {
        unsafe impl<$first: ConstantMemoryValue, $($other: ConstantMemoryValue),*> ConstantMemoryValue
            for ($first, $($other),*) {}
        tuples!($($other)*);
    };
}
tuples!(A B C D E F G H);

unsafe impl<T: ConstantMemoryValue, const N: usize> ConstantMemoryValue for [T; N] {}
unsafe impl<T> ConstantMemoryValue for *const T {}
unsafe impl<T> ConstantMemoryValue for *mut T {}

/// The type of a `#[constant] static`. Its cell keeps the compiler from folding reads to the first value.
#[repr(transparent)]
pub struct ConstantMemory<T: ConstantMemoryValue>(UnsafeCell<T>);

// SAFETY: kernels cannot write it, and the host writes only the device's copy, between launches.
unsafe impl<T: ConstantMemoryValue> Sync for ConstantMemory<T> {}

impl<T: ConstantMemoryValue> ConstantMemory<T> {
    /// All zeros, until the host sets it.
    #[allow(clippy::declare_interior_mutable_const)]
    pub const UNINIT: Self = Self::new(unsafe { core::mem::zeroed() });

    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline]
    pub fn get(&self) -> T {
        *self.get_ref()
    }

    /// For reading a part of a large value without copying the rest.
    #[inline]
    pub fn get_ref(&self) -> &T {
        unsafe { &*self.0.get() }
    }
}
