//! What the macros' output calls. None of it is a promise.

mod print;
mod ptx;

use core::any::TypeId;
use core::marker::PhantomData;
use core::mem::transmute;

pub use crate::thread::scope::{Scope, Within, WithinStated};
pub use print::{PrintBits, PrintCharacter, PrintFloat, PrintInteger, PrintNumber};
pub use ptx::{Joined, Register};

/// The `TypeId` of a value's type, with its lifetimes erased.
#[inline]
pub fn id_of<T>(_: &T) -> [u64; 2] {
    trait Identified {
        fn id(&self) -> TypeId
        where
            Self: 'static;
    }
    impl<T> Identified for PhantomData<T> {
        #[inline]
        fn id(&self) -> TypeId
        where
            Self: 'static,
        {
            TypeId::of::<T>()
        }
    }
    // SAFETY: the object holds no data, so nothing outlives its borrow; and a `TypeId` is 128 bits of hash.
    unsafe { transmute(transmute::<&dyn Identified, &(dyn Identified + 'static)>(&PhantomData::<T>).id()) }
}

/// The importer finds this function by its name, and reads `P` from its debug info.
///
/// # Safety
/// Only a kernel's entry calls it, once for each parameter.
pub unsafe fn rutile_parameter<P>(position: u32) -> P {
    unsafe { crate::sys::rutile_argument(position).cast::<P>().read() }
}
