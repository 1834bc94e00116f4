//! Atomics whose type says which threads they are atomic for: the block's, the device's, or the whole system's.

use core::cell::UnsafeCell;

use crate::instruction::{Word, ptx};
use crate::sys::{number, order, rutile_atomic, rutile_on_gpu, scope, update};

/// As `core::sync::atomic::Ordering`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOrdering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

use AtomicOrdering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

/// One call for each ordering that the update can have, as the primitive takes only a constant.
#[inline]
unsafe fn apply<const UPDATE: u32, const NUMBER: u32, const SCOPE: u32>(
    address: *mut u8,
    value: u64,
    expected: u64,
    ordering: AtomicOrdering,
) -> u64 {
    let (reads, writes) = (UPDATE != update::STORE, UPDATE != update::LOAD);
    unsafe {
        match ordering {
            Relaxed => rutile_atomic(UPDATE, NUMBER, order::RELAXED, SCOPE, address, value, expected),
            Acquire if reads => rutile_atomic(UPDATE, NUMBER, order::ACQUIRE, SCOPE, address, value, expected),
            Release if writes => rutile_atomic(UPDATE, NUMBER, order::RELEASE, SCOPE, address, value, expected),
            AcqRel if reads && writes => rutile_atomic(UPDATE, NUMBER, order::ACQ_REL, SCOPE, address, value, expected),
            SeqCst => rutile_atomic(UPDATE, NUMBER, order::SEQ_CST, SCOPE, address, value, expected),
            _ if reads => panic!("an atomic load cannot have `Release` or `AcqRel` ordering"),
            _ => panic!("an atomic store cannot have `Acquire` or `AcqRel` ordering"),
        }
    }
}

/// The hardware takes one ordering for a compare-and-exchange, whichever way it goes.
#[inline]
fn strongest(success: AtomicOrdering, failure: AtomicOrdering) -> AtomicOrdering {
    match (success, failure) {
        (_, Release | AcqRel) => panic!("a failed exchange cannot have `Release` or `AcqRel` ordering"),
        (_, SeqCst) => SeqCst,
        (Relaxed, Acquire) => Acquire,
        (Release, Acquire) => AcqRel,
        _ => success,
    }
}

mod scoped {
    /// An atomic number. Its aliases give each type and scope a name.
    #[repr(transparent)]
    pub struct Atomic<T, const SCOPE: u32>(pub(super) super::UnsafeCell<T>);
}

use scoped::Atomic;

unsafe impl<T: Send, const SCOPE: u32> Sync for Atomic<T, SCOPE> {}

macro_rules! updates {
    ($type:ty, $number:ident: $($name:ident $update:ident),*) => {$(
        /// Gives the value that was there before.
        #[inline]
        pub fn $name(&self, value: $type, ordering: AtomicOrdering) -> $type {
            self.apply::<{ update::$update }, { number::$number }>(value, 0, ordering)
        }
    )*};
}

impl<T: Word, const SCOPE: u32> Atomic<T, SCOPE> {
    #[inline]
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// # Safety
    /// `pointer` must be aligned, and valid for `'a`, in which all that races on it must be atomic in this scope.
    #[inline]
    pub const unsafe fn from_ptr<'a>(pointer: *mut T) -> &'a Self {
        unsafe { &*(pointer as *const Self) }
    }

    #[inline]
    pub const fn as_ptr(&self) -> *mut T {
        self.0.get()
    }

    #[inline]
    fn apply<const UPDATE: u32, const NUMBER: u32>(&self, value: T, expected: u64, ordering: AtomicOrdering) -> T {
        let address = self.as_ptr() as *mut u8;
        T::from_word(unsafe { apply::<UPDATE, NUMBER, SCOPE>(address, value.to_word(), expected, ordering) })
    }
}

macro_rules! atomics {
    ($($block:ident $device:ident $system:ident: $type:ty, $number:ident, $bits:ident, |$value:ident| $negated:expr
        $(, $integer:ident)?;)*) => {$(
        pub type $block = Atomic<$type, { scope::BLOCK }>;
        pub type $device = Atomic<$type, { scope::DEVICE }>;
        pub type $system = Atomic<$type, { scope::SYSTEM }>;

        impl<const SCOPE: u32> Atomic<$type, SCOPE> {
            #[inline]
            pub fn load(&self, ordering: AtomicOrdering) -> $type {
                self.apply::<{ update::LOAD }, { number::$bits }>(0 as $type, 0, ordering)
            }

            #[inline]
            pub fn store(&self, value: $type, ordering: AtomicOrdering) {
                self.apply::<{ update::STORE }, { number::$bits }>(value, 0, ordering);
            }

            /// Stores `new` if the bits there are those of `current`. Either way it gives what was there.
            #[inline]
            pub fn compare_exchange(
                &self,
                current: $type,
                new: $type,
                success: AtomicOrdering,
                failure: AtomicOrdering,
            ) -> Result<$type, $type> {
                let (expected, ordering) = (current.to_word(), strongest(success, failure));
                let found = self.apply::<{ update::COMPARE_EXCHANGE }, { number::$bits }>(new, expected, ordering);
                if found.to_word() == expected { Ok(found) } else { Err(found) }
            }

            /// Gives the value that was there before.
            #[inline]
            pub fn fetch_sub(&self, $value: $type, ordering: AtomicOrdering) -> $type {
                self.fetch_add($negated, ordering)
            }

            updates!($type, $bits: swap EXCHANGE);
            updates!($type, $number: fetch_add ADD);
            $(updates!($type, $integer: fetch_min MIN, fetch_max MAX, fetch_and AND, fetch_or OR, fetch_xor XOR);)?
        }
    )*};
}

atomics! {
    BlockAtomicU32 DeviceAtomicU32 SystemAtomicU32: u32, U32, U32, |value| value.wrapping_neg(), U32;
    BlockAtomicI32 DeviceAtomicI32 SystemAtomicI32: i32, I32, U32, |value| value.wrapping_neg(), I32;
    BlockAtomicU64 DeviceAtomicU64 SystemAtomicU64: u64, U64, U64, |value| value.wrapping_neg(), U64;
    BlockAtomicI64 DeviceAtomicI64 SystemAtomicI64: i64, I64, U64, |value| value.wrapping_neg(), I64;
    BlockAtomicF32 DeviceAtomicF32 SystemAtomicF32: f32, F32, U32, |value| -value;
    BlockAtomicF64 DeviceAtomicF64 SystemAtomicF64: f64, F64, U64, |value| -value;
}

macro_rules! packed_additions {
    ($($name:ident: $suffix:literal, $add:path;)*) => {$(
        /// Adds to both halves of a word, each atomically for the device, and gives what was there.
        ///
        /// # Safety
        /// `address` must be aligned and valid, and only such additions may race on it.
        #[inline]
        pub unsafe fn $name(address: *mut u32, value: u32) -> u32 {
            if rutile_on_gpu() {
                return ptx!(memory, "=r,l,r", concat!("atom.add.noftz.", $suffix, " %0, [%1], %2;"),
                    address as u64, value);
            }
            let (word, mut seen) = (unsafe { DeviceAtomicU32::from_ptr(address) }, 0);
            while let Err(found) = word.compare_exchange(seen, $add(seen, value), Relaxed, Relaxed) {
                seen = found;
            }
            seen
        }
    )*};
}

packed_additions! {
    atom_add_f16x2: "f16x2", crate::f16x2::add_f16x2;
    atom_add_bf16x2: "bf16x2", crate::bf16x2::add_bf16x2;
}
