//! Memory on a device.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::calls::{self, Call, ask};
use crate::device_copy::check_takes_any_bytes;
pub use crate::device_copy::{CastTarget, DeviceCopy};
use crate::memory::{FROM_DEVICE, TO_DEVICE, WAITING, copy, fill};
use crate::sys::{self, CUdeviceptr};
use crate::{CudaContext, CudaStream, DriverError, PinnedHostBuffer};

/// The address of an allocation, which is freed when this is dropped. It is 0 if there are no bytes.
pub(crate) struct Owned(pub(crate) u64);

impl Owned {
    /// `how` is `Allocate` with a stream, or `Pin` with a device.
    pub(crate) fn new(how: Call, place: u64, length: usize, element_size: usize) -> Result<Self, DriverError> {
        match length.checked_mul(element_size) {
            Some(0) => Ok(Self(0)),
            Some(size) => ask(how, &[place, size as u64]).map(Self),
            None => Err(DriverError::with_message(
                sys::cudaError_enum_CUDA_ERROR_INVALID_VALUE,
                c"a buffer of that length would have more bytes than a `usize` can count",
            )),
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.0 != 0 {
            calls::release(Call::Free, self.0);
        }
    }
}

/// An array on a device. Dropping it does not wait: its memory lasts until the work that uses it is done.
pub struct DeviceBuffer<T> {
    memory: Owned,
    length: usize,
    context: Arc<CudaContext>,
    elements: PhantomData<T>,
}

#[track_caller]
fn check_room(source: usize, destination: usize) {
    assert!(source <= destination, "cannot copy {source} elements to where there is room for {destination}");
}

#[track_caller]
fn check_same_length(source: usize, destination: usize) {
    assert!(source == destination, "cannot copy {source} elements to a buffer of {destination}");
}

impl<T> DeviceBuffer<T> {
    pub fn cu_deviceptr(&self) -> CUdeviceptr {
        self.memory.0
    }

    /// The same address, for a kernel that takes a pointer. The host must not follow it.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.memory.0 as *mut T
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

    /// # Safety
    /// `address` starts an allocation of that context with room for `length` elements, which nothing else will free.
    pub unsafe fn from_raw_parts(address: CUdeviceptr, length: usize, context: Arc<CudaContext>) -> Self {
        Self { memory: Owned(address), length, context, elements: PhantomData }
    }

    /// The caller must free the memory.
    pub fn into_raw_parts(self) -> (CUdeviceptr, usize, Arc<CudaContext>) {
        (std::mem::ManuallyDrop::new(self.memory).0, self.length, self.context)
    }

    /// The same bytes as elements of a type with the same size and alignment, such as an atomic. Else it panics.
    #[track_caller]
    pub fn cast_elem<A: CastTarget>(self) -> DeviceBuffer<A> {
        const { check_takes_any_bytes::<A>() };
        let is_alike = size_of::<A>() == size_of::<T>() && align_of::<A>() == align_of::<T>();
        assert!(is_alike, "`cast_elem` needs a type of the same size and alignment");
        DeviceBuffer { memory: self.memory, length: self.length, context: self.context, elements: PhantomData }
    }

    /// Whether its bytes are a whole number of `A`, and are aligned for one.
    pub fn can_cast_chunks<A>(&self) -> bool {
        self.num_bytes().checked_rem(size_of::<A>()) == Some(0) && self.memory.0 % align_of::<A>() as u64 == 0
    }

    /// The same bytes as elements of any size, or else the buffer as it was.
    pub fn cast_chunks<A: CastTarget>(self) -> Result<DeviceBuffer<A>, Self> {
        const { check_takes_any_bytes::<A>() };
        if !self.can_cast_chunks::<A>() {
            return Err(self);
        }
        let length = self.num_bytes() / size_of::<A>();
        Ok(DeviceBuffer { memory: self.memory, length, context: self.context, elements: PhantomData })
    }

    fn allocate(stream: &CudaStream, length: usize) -> Result<Self, DriverError> {
        let memory = Owned::new(Call::Allocate, stream.word(), length, size_of::<T>())?;
        Ok(Self { memory, length, context: stream.context().clone(), elements: PhantomData })
    }

    unsafe fn upload(&mut self, stream: &CudaStream, from: &[T], waiting: u64) -> Result<(), DriverError> {
        unsafe { copy(stream.word(), self.memory.0, from.as_ptr() as u64, size_of_val(from), TO_DEVICE | waiting) }
    }

    unsafe fn download(&self, stream: &CudaStream, to: *mut T, waiting: u64) -> Result<(), DriverError> {
        unsafe { copy(stream.word(), to as u64, self.memory.0, self.num_bytes(), FROM_DEVICE | waiting) }
    }
}

/// A method whose name does not end in `async` or `unchecked` has finished with the host's memory when it returns.
impl<T: DeviceCopy> DeviceBuffer<T> {
    pub fn zeroed(stream: &CudaStream, length: usize) -> Result<Self, DriverError> {
        let mut buffer = Self::allocate(stream, length)?;
        buffer.zero_async(stream)?;
        Ok(buffer)
    }

    /// # Safety
    /// Each element is written before it is read.
    pub unsafe fn uninitialized_async(stream: &Arc<CudaStream>, length: usize) -> Result<Self, DriverError> {
        Self::allocate(stream, length)
    }

    pub fn from_host(stream: &CudaStream, data: &[T]) -> Result<Self, DriverError> {
        let mut buffer = Self::allocate(stream, data.len())?;
        unsafe { buffer.upload(stream, data, WAITING) }?;
        Ok(buffer)
    }

    /// # Safety
    /// If `data` is pinned, it does not change until the stream has done the copy.
    pub unsafe fn from_host_async_unchecked(stream: &CudaStream, data: &[T]) -> Result<Self, DriverError> {
        let mut buffer = Self::allocate(stream, data.len())?;
        unsafe { buffer.upload(stream, data, 0) }?;
        Ok(buffer)
    }

    /// # Safety
    /// `data` does not change until the stream has done the copy.
    pub unsafe fn from_pinned_host(stream: &CudaStream, data: &PinnedHostBuffer<T>) -> Result<Self, DriverError> {
        unsafe { Self::from_host_async_unchecked(stream, data) }
    }

    /// Waits for the stream, and gives any kernel's fault.
    pub fn to_host_vec(&self, stream: &CudaStream) -> Result<Vec<T>, DriverError> {
        let mut values = Vec::with_capacity(self.length);
        unsafe {
            self.download(stream, values.as_mut_ptr(), WAITING)?;
            values.set_len(self.length);
        }
        Ok(values)
    }

    /// Panics if `to` is shorter.
    #[track_caller]
    pub fn copy_to_host(&self, stream: &CudaStream, to: &mut [T]) -> Result<(), DriverError> {
        check_room(self.length, to.len());
        unsafe { self.download(stream, to.as_mut_ptr(), WAITING) }
    }

    #[track_caller]
    pub fn copy_to_pinned_host(&self, stream: &CudaStream, to: &mut PinnedHostBuffer<T>) -> Result<(), DriverError> {
        self.copy_to_host(stream, to)
    }

    /// # Safety
    /// `to` is neither read nor written until the stream has done the copy.
    #[track_caller]
    pub unsafe fn copy_to_pinned_host_async(
        &self,
        stream: &CudaStream,
        to: &mut PinnedHostBuffer<T>,
    ) -> Result<(), DriverError> {
        check_room(self.length, to.len());
        unsafe { self.download(stream, to.as_mut_ptr(), 0) }
    }

    /// Panics if the lengths differ.
    #[track_caller]
    pub fn copy_from_host(&mut self, stream: &CudaStream, from: &[T]) -> Result<(), DriverError> {
        check_same_length(from.len(), self.length);
        unsafe { self.upload(stream, from, WAITING) }
    }

    /// # Safety
    /// If `from` is pinned, it does not change until the stream has done the copy.
    #[track_caller]
    pub unsafe fn copy_from_host_async_unchecked(
        &mut self,
        stream: &CudaStream,
        from: &[T],
    ) -> Result<(), DriverError> {
        check_same_length(from.len(), self.length);
        unsafe { self.upload(stream, from, 0) }
    }

    /// Panics if `from` is longer.
    ///
    /// # Safety
    /// `from` does not change until the stream has done the copy.
    #[track_caller]
    pub unsafe fn copy_from_pinned_host_async(
        &mut self,
        stream: &CudaStream,
        from: &PinnedHostBuffer<T>,
    ) -> Result<(), DriverError> {
        check_room(from.len(), self.length);
        unsafe { self.upload(stream, from, 0) }
    }

    /// Panics if the lengths differ.
    #[track_caller]
    pub fn copy_from_device_async(&mut self, from: &Self, stream: &CudaStream) -> Result<(), DriverError> {
        check_same_length(from.length, self.length);
        unsafe { copy(stream.word(), self.memory.0, from.memory.0, self.num_bytes(), TO_DEVICE | FROM_DEVICE) }
    }

    pub fn zero_async(&mut self, stream: &CudaStream) -> Result<(), DriverError> {
        fill(stream.word(), self.memory.0, 0, 1, self.num_bytes())
    }

    /// The same as dropping it.
    ///
    /// # Safety
    /// It has no conditions.
    pub unsafe fn drop_async(self, _stream: &CudaStream) -> Result<(), DriverError> {
        Ok(())
    }
}

impl<T> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "DeviceBuffer {{ address: {:#x}, length: {} }}", self.memory.0, self.length)
    }
}
