//! A device.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_uint};
use std::sync::{Arc, Mutex, PoisonError};

use crate::calls::{Call, ask};
use crate::{CudaStream, DriverError, sys};

thread_local! {
    /// The device of the raw calls that name none.
    static BOUND: Cell<u64> = const { Cell::new(0) };
}

pub(crate) fn bound_device() -> u64 {
    BOUND.get()
}

pub(crate) fn name_of_device(ordinal: u64) -> Result<&'static CStr, DriverError> {
    Ok(unsafe { CStr::from_ptr(ask(Call::DeviceName, &[ordinal])? as *const c_char) })
}

/// Checks that there is a device. Nothing needs it to be called.
///
/// # Safety
/// It has no conditions.
pub unsafe fn init(_flags: c_uint) -> Result<(), DriverError> {
    ask(Call::DeviceCount, &[]).map(drop)
}

/// A GPU, or the CPU in its place.
#[derive(Debug)]
pub struct CudaContext {
    ordinal: usize,
    recorded: Mutex<Option<DriverError>>,
}

impl PartialEq for CudaContext {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal == other.ordinal
    }
}

impl Eq for CudaContext {}

impl CudaContext {
    /// Device 0 is the one that `RUTILE_DEVICE` names, else the first GPU, else the CPU.
    pub fn new(ordinal: usize) -> Result<Arc<Self>, DriverError> {
        name_of_device(ordinal as u64)?;
        BOUND.set(ordinal as u64);
        Ok(Arc::new(Self { ordinal, recorded: Mutex::new(None) }))
    }

    /// To the runtime, this names both the device and its default stream.
    pub(crate) fn word(&self) -> u64 {
        self.ordinal as u64
    }

    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    pub fn cu_device(&self) -> sys::CUdevice {
        self.ordinal as sys::CUdevice
    }

    /// A handle for the functions of [`sys`]. It is not the driver's.
    pub fn cu_ctx(&self) -> sys::CUcontext {
        std::ptr::without_provenance_mut(self.ordinal + 1)
    }

    /// Makes it the device of this thread's raw calls.
    pub fn bind_to_thread(&self) -> Result<(), DriverError> {
        self.check_err()?;
        BOUND.set(self.word());
        Ok(())
    }

    /// Waits for all of its streams, and gives any kernel's fault.
    pub fn synchronize(&self) -> Result<(), DriverError> {
        self.bind_to_thread()?;
        ask(Call::SynchronizeDevice, &[self.word()]).map(drop)
    }

    pub fn default_stream(self: &Arc<Self>) -> Arc<CudaStream> {
        CudaStream::default_of(self)
    }

    pub fn new_stream(self: &Arc<Self>) -> Result<Arc<CudaStream>, DriverError> {
        CudaStream::new(self)
    }

    pub fn device_name(&self) -> Result<String, DriverError> {
        Ok(name_of_device(self.word())?.to_string_lossy().into_owned())
    }

    /// One of the `CU_DEVICE_ATTRIBUTE`s.
    pub fn attribute(&self, attribute: sys::CUdevice_attribute) -> Result<i32, DriverError> {
        Ok(ask(Call::DeviceAttribute, &[self.word(), attribute.into()])? as i32)
    }

    /// The major and the minor number. The CPU answers `(9, 0)`, as it has clusters and TMA.
    pub fn compute_capability(&self) -> Result<(i32, i32), DriverError> {
        let major = self.attribute(sys::CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok((major, self.attribute(sys::CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?))
    }

    pub fn multiprocessor_count(&self) -> Result<u32, DriverError> {
        Ok(self.attribute(sys::CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32)
    }

    pub fn max_threads_per_multiprocessor(&self) -> Result<u32, DriverError> {
        Ok(self.attribute(sys::CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? as u32)
    }

    /// The most bytes of shared memory that a block may have.
    pub fn max_opt_in_shared_memory_per_block(&self) -> Result<u32, DriverError> {
        Ok(self.attribute(sys::CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as u32)
    }

    pub fn supports_cluster_launch(&self) -> Result<bool, DriverError> {
        Ok(self.attribute(sys::CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)? != 0)
    }

    pub fn supports_cooperative_launch(&self) -> Result<bool, DriverError> {
        Ok(self.attribute(sys::CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0)
    }

    /// Gives the error that [`Self::record_err`] has kept, once.
    pub fn check_err(&self) -> Result<(), DriverError> {
        self.recorded.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }

    /// Keeps an error that a destructor cannot return, for the next wait on the context.
    pub fn record_err<T>(&self, result: Result<T, DriverError>) {
        if let Err(error) = result {
            *self.recorded.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        }
    }
}
