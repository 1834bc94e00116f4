//! The types that a buffer can hold.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::Wrapping;
use std::sync::atomic as host;

use cuda_device::{CuSimd, atomic, vector};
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
plain!(vector::F32x2 vector::F32x4 vector::F64x2 vector::U32x2 vector::U32x4);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        unsafe impl<$first: DeviceCopy, $($rest: DeviceCopy),*> DeviceCopy for ($first, $($rest),*) {}
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);

unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {}
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for CuSimd<T, N> {}
unsafe impl<T: DeviceCopy> DeviceCopy for MaybeUninit<T> {}
unsafe impl<T: DeviceCopy> DeviceCopy for Wrapping<T> {}
unsafe impl<T: ?Sized> DeviceCopy for PhantomData<T> {}
unsafe impl<T: ?Sized> DeviceCopy for *const T {}
unsafe impl<T: ?Sized> DeviceCopy for *mut T {}
unsafe impl DeviceCopy for crate::sys::CUtensorMap {}

/// What a buffer's bytes can be cast to.
///
/// # Safety
/// It is `DeviceCopy`, or else it owns nothing, borrows nothing, and any bytes are one of its values.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot be cast to `{Self}`, which is neither `DeviceCopy` nor an atomic",
    note = "if any bytes are one of its values, as for a struct of atomics, write `unsafe impl CastTarget`"
)]
pub unsafe trait CastTarget {}

#[diagnostic::do_not_recommend]
unsafe impl<T: DeviceCopy> CastTarget for T {}

macro_rules! atomics {
    ($($module:ident: $($name:ident)+;)+) => { $($(unsafe impl CastTarget for $module::$name {})+)+ };
}

atomics! {
    host: AtomicU8 AtomicU16 AtomicU32 AtomicU64 AtomicUsize AtomicI8 AtomicI16 AtomicI32 AtomicI64 AtomicIsize;
    atomic: BlockAtomicU32 BlockAtomicI32 BlockAtomicU64 BlockAtomicI64 BlockAtomicF32 BlockAtomicF64;
    atomic: DeviceAtomicU32 DeviceAtomicI32 DeviceAtomicU64 DeviceAtomicI64 DeviceAtomicF32 DeviceAtomicF64;
    atomic: SystemAtomicU32 SystemAtomicI32 SystemAtomicU64 SystemAtomicI64 SystemAtomicF32 SystemAtomicF64;
}

unsafe impl<T> CastTarget for host::AtomicPtr<T> {}

/// `DeviceCopy` promises only that zeros are a value. Where some bytes are not one, `Option` takes them for `None`.
pub(crate) const fn check_takes_any_bytes<T>() {
    assert!(
        size_of::<Option<T>>() > size_of::<T>(),
        "a buffer cannot be cast to a type that holds a `bool`, a `char` or an enum, as not all bytes are one"
    );
}
