//! The types that a buffer can hold.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::Wrapping;

pub use cuda_macros::DeviceCopy;

/// A value that is only its bytes, so that it can be copied to a device and back.
///
/// # Safety
/// It owns nothing and borrows nothing, and all bytes zero is one of its values.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be kept in a device's memory",
    note = "for a plain struct of your own, add `#[derive(Clone, Copy, DeviceCopy)]`"
)]
pub unsafe trait DeviceCopy: Copy {}

macro_rules! plain {
    ($($plain:ty)+) => { $(unsafe impl DeviceCopy for $plain {})+ };
}

plain!(() bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        unsafe impl<$first: DeviceCopy, $($rest: DeviceCopy),*> DeviceCopy for ($first, $($rest),*) {}
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);

unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {}
unsafe impl<T: DeviceCopy> DeviceCopy for MaybeUninit<T> {}
unsafe impl<T: DeviceCopy> DeviceCopy for Wrapping<T> {}
unsafe impl<T: ?Sized> DeviceCopy for PhantomData<T> {}
unsafe impl<T: ?Sized> DeviceCopy for *const T {}
unsafe impl<T: ?Sized> DeviceCopy for *mut T {}
unsafe impl DeviceCopy for crate::sys::CUtensorMap {}
