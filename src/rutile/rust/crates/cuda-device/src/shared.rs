//! Memory that the threads of a block share.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::{Index, IndexMut};

use crate::ptx_asm;
use crate::sys::{
    RUTILE_SHARED, rutile_dynamic_shared, rutile_dynamic_shared_bytes, rutile_on_gpu, rutile_shared_address,
};

/// As a `static mut`, an array of which each block has its own. Its elements start unset.
/// `ALIGN` is its least alignment in bytes, where that must be more than `T`'s.
#[repr(transparent)]
pub struct SharedArray<T, const N: usize, const ALIGN: usize = 0>(UnsafeCell<Storage<[T; N]>>);

#[repr(C)]
union Storage<Elements> {
    elements: ManuallyDrop<MaybeUninit<Elements>>,
    marker: *const u8,
}

impl<T, const N: usize, const ALIGN: usize> SharedArray<T, N, ALIGN> {
    #[allow(clippy::declare_interior_mutable_const)]
    pub const UNINIT: Self = {
        assert!(ALIGN == 0 || ALIGN.is_power_of_two(), "the alignment of a SharedArray is a power of two");
        Self(UnsafeCell::new(Storage { marker: (&raw const RUTILE_SHARED).wrapping_add(ALIGN) }))
    };

    #[inline]
    pub const fn len() -> usize {
        N
    }

    #[inline]
    pub const fn is_empty() -> bool {
        N == 0
    }

    #[inline]
    pub const fn alignment() -> usize {
        ALIGN
    }

    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self as *const Self as *const T
    }

    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self as *mut Self as *mut T
    }

    /// The first element, with no reference to the whole array on the way.
    ///
    /// # Safety
    /// The pointer is `&raw mut` of a `static mut`.
    #[inline]
    pub unsafe fn as_raw_mut_ptr(array: *mut Self) -> *mut T {
        array as *mut T
    }
}

impl<T, const N: usize, const ALIGN: usize> Index<usize> for SharedArray<T, N, ALIGN> {
    type Output = T;

    #[inline]
    fn index(&self, position: usize) -> &T {
        only_in_a_kernel();
        unsafe { &(*(self as *const Self as *const [T; N]))[position] }
    }
}

impl<T, const N: usize, const ALIGN: usize> IndexMut<usize> for SharedArray<T, N, ALIGN> {
    #[inline]
    fn index_mut(&mut self, position: usize) -> &mut T {
        only_in_a_kernel();
        unsafe { &mut (*(self as *mut Self as *mut [T; N]))[position] }
    }
}

/// Ends a program whose host code gets here, as only in a kernel is an unset array refused unless it is a `static mut`.
#[inline]
fn only_in_a_kernel() {
    crate::thread::blockDim_x();
}

/// The shared memory whose size the launch gives. All uses in a kernel start at one address.
pub struct DynamicSharedArray<T, const ALIGN: usize = 16>(PhantomData<UnsafeCell<T>>);

impl<T, const ALIGN: usize> DynamicSharedArray<T, ALIGN> {
    /// For a `static mut` that only gives the memory a name.
    pub const UNINIT: Self = Self(PhantomData);

    #[inline]
    pub const fn alignment() -> usize {
        ALIGN
    }

    #[inline]
    pub fn get() -> *mut T {
        Self::get_raw() as *mut T
    }

    #[inline]
    pub fn get_raw() -> *mut u8 {
        let alignment = const {
            assert!(ALIGN.is_power_of_two(), "the alignment of a DynamicSharedArray is a power of two");
            (if ALIGN > align_of::<T>() { ALIGN } else { align_of::<T>() }) as u32
        };
        rutile_dynamic_shared(alignment)
    }

    /// The address so many bytes from the start.
    #[inline]
    pub fn offset(bytes: usize) -> *mut T {
        Self::get_raw().wrapping_add(bytes) as *mut T
    }
}

/// How many bytes of dynamic shared memory the launch gave.
#[inline]
pub fn dynamic_smem_size() -> u32 {
    rutile_dynamic_shared_bytes()
}

/// How many bytes of shared memory the block has, of both kinds. A GPU rounds it up.
#[inline]
pub fn total_smem_size() -> u32 {
    if !rutile_on_gpu() {
        return rutile_shared_address(rutile_dynamic_shared(1)) + rutile_dynamic_shared_bytes();
    }
    let bytes;
    unsafe { ptx_asm!("mov.u32 %0, %%total_smem_size;", out("=r") bytes, options(register_only, may_diverge)) };
    bytes
}

/// The address as PTX's instructions for shared memory take it.
///
/// # Safety
/// The pointer is into shared memory.
#[inline]
pub unsafe fn cvta_generic_to_shared_u32(pointer: *const u8) -> u32 {
    rutile_shared_address(pointer)
}

/// [`cvta_generic_to_shared_u32`], widened.
///
/// # Safety
/// The pointer is into shared memory.
#[inline]
pub unsafe fn cvta_generic_to_shared_offset(pointer: *const u8) -> u64 {
    rutile_shared_address(pointer) as u64
}
