//! What a launch takes as arguments.

use crate::__private::{Rows, slice};
use cuda_async::device_box::DeviceBox;
use cuda_core::DeviceBuffer;
use cuda_core::sys::CUdeviceptr;
use std::marker::PhantomData;
use std::sync::Arc;

/// What a kernel can take by value. Every thread gets a copy.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot be given `{Self}` by value, because it is not `Copy`",
    label = "every thread would get a copy of this",
    note = "a buffer's parameter must be spelled `&[T]`, `&mut [T]` or `DisjointSlice<T>`, with no alias"
)]
pub trait KernelScalar: Copy {}

#[diagnostic::do_not_recommend]
impl<T: Copy> KernelScalar for T {}

/// Memory on a device that a lazy launch can take for a `&[T]`.
///
/// # Safety
/// The address is of `len()` valid elements, which last as long as `self`, even if it is moved.
pub unsafe trait KernelSliceArg {
    type Elem;

    fn cu_deviceptr(&self) -> CUdeviceptr;

    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Memory on a device that a lazy launch can take for a `DisjointSlice<T>` or a `&mut [T]`.
///
/// # Safety
/// Only `self` gives access to the elements.
pub unsafe trait KernelSliceArgMut: KernelSliceArg {}

macro_rules! slice_arguments {
    ($([$($generics:tt)*] $holder:ty: $element:ty, $target:ty;)*) => {$(
        unsafe impl<$($generics)*> KernelSliceArg for $holder {
            type Elem = $element;

            fn cu_deviceptr(&self) -> CUdeviceptr {
                <$target>::cu_deviceptr(self)
            }

            fn len(&self) -> usize {
                <$target>::len(self)
            }
        }
    )*};
}

slice_arguments! {
    [T] DeviceBuffer<T>: T, DeviceBuffer<T>;
    [T] DeviceBox<[T]>: T, DeviceBuffer<T>;
    [Buffer: KernelSliceArg + ?Sized] Arc<Buffer>: Buffer::Elem, Buffer;
}

unsafe impl<T> KernelSliceArgMut for DeviceBuffer<T> {}
unsafe impl<T> KernelSliceArgMut for DeviceBox<[T]> {}

/// A borrowed buffer and how many elements each row has, for a `DisjointSlice` whose row width is given at run time.
#[repr(transparent)] // so that `cuda_launch!` can pass it as it is
pub struct RowWidth<'a, T> {
    pub(crate) rows: Rows,
    buffer: PhantomData<&'a mut [T]>,
}

impl<'a, T> RowWidth<'a, T> {
    pub fn new(buffer: &'a mut DeviceBuffer<T>, width: u32) -> Self {
        Self { rows: Rows::new(slice(buffer), width), buffer: PhantomData }
    }
}

/// As [`RowWidth`], for a launch that owns its buffers.
pub struct RowWidthOwned<Buffer> {
    pub(crate) buffer: Buffer,
    pub(crate) width: u32,
}

impl<Buffer: KernelSliceArgMut> RowWidthOwned<Buffer> {
    pub fn new(buffer: Buffer, width: u32) -> Self {
        Self { buffer, width }
    }

    pub fn into_buffer(self) -> Buffer {
        self.buffer
    }
}
