//! Memory on a device, for operations to own and hand on.

use crate::device_context::with_cuda_context;
use cuda_core::DeviceBuffer;
use cuda_core::sys::CUdeviceptr;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// What a [`DeviceBox`] can hold: a slice.
pub trait Contents {
    type Element;
}

impl<T> Contents for [T] {
    type Element = T;
}

/// A [`DeviceBuffer`] by another name, to which it derefs. It may be dropped while work on it is still queued.
pub struct DeviceBox<T: Contents + ?Sized>(DeviceBuffer<T::Element>);

impl<T> DeviceBox<[T]> {
    /// # Safety
    /// `address` starts an allocation on that device with room for `length` elements, which nothing else will free.
    ///
    /// # Panics
    /// If there is no such device.
    pub unsafe fn from_raw_parts(address: CUdeviceptr, length: usize, device_id: usize) -> Self {
        let context = with_cuda_context(device_id, Clone::clone).unwrap_or_else(|error| panic!("{error}"));
        Self(unsafe { DeviceBuffer::from_raw_parts(address, length, context) })
    }

    pub fn device_id(&self) -> usize {
        self.0.context().ordinal()
    }

    pub fn device_pointer(&self) -> DevicePointer<T> {
        DevicePointer { dptr: self.0.cu_deviceptr(), element: PhantomData }
    }
}

impl<T> From<DeviceBuffer<T>> for DeviceBox<[T]> {
    fn from(buffer: DeviceBuffer<T>) -> Self {
        Self(buffer)
    }
}

impl<T> Deref for DeviceBox<[T]> {
    type Target = DeviceBuffer<T>;

    fn deref(&self) -> &DeviceBuffer<T> {
        &self.0
    }
}

impl<T> DerefMut for DeviceBox<[T]> {
    fn deref_mut(&mut self) -> &mut DeviceBuffer<T> {
        &mut self.0
    }
}

impl<T> fmt::Debug for DeviceBox<[T]> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("DeviceBox").field(&self.0).finish()
    }
}

/// An address on a device, which owns nothing. `cuda_launch!` can pass it for a pointer.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct DevicePointer<T> {
    pub dptr: CUdeviceptr,
    element: PhantomData<fn() -> T>,
}

impl<T> DevicePointer<T> {
    pub fn cu_deviceptr(&self) -> CUdeviceptr {
        self.dptr
    }
}
