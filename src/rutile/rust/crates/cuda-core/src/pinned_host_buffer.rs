//! Page-locked memory of the host.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::calls::Call;
use crate::device_buffer::Owned;
use crate::{CudaContext, DeviceCopy, DriverError};

/// A slice that copies reach faster, and need not wait for. Its memory lasts until those that use it are done.
pub struct PinnedHostBuffer<T: DeviceCopy> {
    memory: Owned,
    length: usize,
    context: Arc<CudaContext>,
    elements: PhantomData<T>,
}

impl<T: DeviceCopy> PinnedHostBuffer<T> {
    fn allocate(context: &Arc<CudaContext>, length: usize) -> Result<Self, DriverError> {
        const { assert!(align_of::<T>() <= 256, "pinned memory is aligned to 256 bytes") };
        let memory = Owned::new(Call::Pin, context.word(), length, size_of::<T>())?;
        Ok(Self { memory, length, context: context.clone(), elements: PhantomData })
    }

    pub fn zeroed(context: &Arc<CudaContext>, length: usize) -> Result<Self, DriverError> {
        let mut buffer = Self::allocate(context, length)?;
        unsafe { buffer.as_mut_ptr().write_bytes(0, length) };
        Ok(buffer)
    }

    pub fn from_slice(context: &Arc<CudaContext>, data: &[T]) -> Result<Self, DriverError> {
        let mut buffer = Self::allocate(context, data.len())?;
        unsafe { buffer.as_mut_ptr().copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        Ok(buffer)
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn num_bytes(&self) -> usize {
        self.length * size_of::<T>()
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    pub fn as_ptr(&self) -> *const T {
        if self.memory.0 == 0 { std::ptr::dangling() } else { self.memory.0 as *const T }
    }

    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.as_ptr().cast_mut()
    }

    pub fn as_slice(&self) -> &[T] {
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.length) }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.length) }
    }
}

impl<T: DeviceCopy> Deref for PinnedHostBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: DeviceCopy> DerefMut for PinnedHostBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.as_mut_slice()
    }
}

impl<T: DeviceCopy> AsRef<[T]> for PinnedHostBuffer<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: DeviceCopy> AsMut<[T]> for PinnedHostBuffer<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: DeviceCopy> fmt::Debug for PinnedHostBuffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "PinnedHostBuffer {{ address: {:#x}, length: {} }}", self.memory.0, self.length)
    }
}
