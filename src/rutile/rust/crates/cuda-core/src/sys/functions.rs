//! Each gives a code. `.result()` makes an error of it that has Rutile's message.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint, c_void};

use super::*;
use crate::__private::Header;
use crate::calls::{Call, ask, call};
use crate::context::{bound_device, name_of_device};
use crate::stream::word_of;
use crate::{DriverError, LaunchConfig, event, launch, memory, module};

thread_local! {
    static LATEST: Cell<Option<DriverError>> = const { Cell::new(None) };
}

/// With the message of this thread's latest raw call, if that gave this code.
pub(crate) fn error_of(code: CUresult) -> DriverError {
    LATEST.get().filter(|error| error.0 == code).unwrap_or(DriverError(code))
}

fn code_of(result: Result<(), DriverError>) -> CUresult {
    LATEST.set(result.err());
    result.map_or_else(|error| error.0, |()| cudaError_enum_CUDA_SUCCESS)
}

fn act(which: Call, words: &[u64]) -> CUresult {
    code_of(ask(which, words).map(drop))
}

fn readiness(which: Call, handle: u64) -> CUresult {
    let not_ready = DriverError(cudaError_enum_CUDA_ERROR_NOT_READY);
    code_of(ask(which, &[handle]).and_then(|is_done| if is_done == 0 { Err(not_ready) } else { Ok(()) }))
}

/// Defines functions whose bodies give a `Result`, and may write through the pointers that they are passed.
macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $kind:ty),* $(,)?) $body:block)+) => {$(
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        pub unsafe fn $name($($parameter: $kind),*) -> CUresult {
            code_of((|| unsafe { $body })())
        }
    )+};
}

functions! {
    fn cuInit(flags: c_uint) {
        crate::init(flags)
    }

    fn cuGetErrorName(code: CUresult, name: *mut *const c_char) {
        *name = DriverError(code).error_name()?.as_ptr();
        Ok(())
    }

    fn cuDeviceGetCount(count: *mut c_int) {
        *count = ask(Call::DeviceCount, &[])? as c_int;
        Ok(())
    }

    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int) {
        name_of_device(ordinal as u64)?;
        *device = ordinal;
        Ok(())
    }

    fn cuCtxGetDevice(device: *mut CUdevice) {
        *device = bound_device() as CUdevice;
        Ok(())
    }

    fn cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice) {
        let text = name_of_device(device as u64)?;
        if room > 0 {
            let length = text.count_bytes().min(room as usize - 1);
            name.copy_from_nonoverlapping(text.as_ptr(), length);
            *name.add(length) = 0;
        }
        Ok(())
    }

    fn cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice) {
        *value = ask(Call::DeviceAttribute, &[device as u64, attribute.into()])? as c_int;
        Ok(())
    }

    fn cuDeviceTotalMem_v2(total: *mut usize, device: CUdevice) {
        *total = ask(Call::DeviceMemory, &[device as u64, 1])? as usize;
        Ok(())
    }

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) {
        *free = ask(Call::DeviceMemory, &[bound_device(), 0])? as usize;
        *total = ask(Call::DeviceMemory, &[bound_device(), 1])? as usize;
        Ok(())
    }

    fn cuMemAlloc_v2(address: *mut CUdeviceptr, size: usize) {
        *address = memory::malloc_sync(size)?;
        Ok(())
    }

    fn cuMemAllocAsync(address: *mut CUdeviceptr, size: usize, stream: CUstream) {
        *address = memory::malloc_async(stream, size)?;
        Ok(())
    }

    fn cuMemAllocHost_v2(address: *mut *mut c_void, size: usize) {
        *address = memory::malloc_host(size)?;
        Ok(())
    }

    fn cuMemFree_v2(address: CUdeviceptr) {
        memory::free_sync(address)
    }

    fn cuMemFreeAsync(address: CUdeviceptr, stream: CUstream) {
        memory::free_async(address, stream)
    }

    fn cuMemFreeHost(address: *mut c_void) {
        memory::free_host(address)
    }

    fn cuMemcpyHtoD_v2(to: CUdeviceptr, from: *const c_void, size: usize) {
        memory::memcpy_htod_sync(to, from, size)
    }

    fn cuMemcpyDtoH_v2(to: *mut c_void, from: CUdeviceptr, size: usize) {
        memory::memcpy_dtoh_sync(to, from, size)
    }

    fn cuMemcpyDtoD_v2(to: CUdeviceptr, from: CUdeviceptr, size: usize) {
        memory::memcpy_dtod_async(to, from, size, std::ptr::null_mut())
    }

    fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, size: usize, stream: CUstream) {
        memory::memcpy_htod_async(to, from, size, stream)
    }

    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, size: usize, stream: CUstream) {
        memory::memcpy_dtoh_async(to, from, size, stream)
    }

    fn cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, size: usize, stream: CUstream) {
        memory::memcpy_dtod_async(to, from, size, stream)
    }

    fn cuMemsetD8_v2(to: CUdeviceptr, value: u8, count: usize) {
        memory::fill(bound_device(), to, value.into(), 1, count)
    }

    fn cuMemsetD32_v2(to: CUdeviceptr, value: c_uint, count: usize) {
        memory::fill(bound_device(), to, value, 4, count)
    }

    fn cuMemsetD8Async(to: CUdeviceptr, value: u8, count: usize, stream: CUstream) {
        memory::fill(word_of(stream), to, value.into(), 1, count)
    }

    fn cuMemsetD32Async(to: CUdeviceptr, value: c_uint, count: usize, stream: CUstream) {
        memory::fill(word_of(stream), to, value, 4, count)
    }

    fn cuStreamCreate(stream: *mut CUstream, _flags: c_uint) {
        *stream = ask(Call::NewStream, &[bound_device()])? as CUstream;
        Ok(())
    }

    fn cuEventCreate(made: *mut CUevent, flags: c_uint) {
        *made = event::new_handle(flags)? as CUevent;
        Ok(())
    }

    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent) {
        *milliseconds = event::milliseconds_between(start as u64, end as u64)?;
        Ok(())
    }

    fn cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction) {
        *value = module::kernel_attribute(bound_device(), *function.cast(), attribute)? as c_int;
        Ok(())
    }

    // A launch gets the shared memory and the cluster that it asks for, and a carve-out is only a hint.
    fn cuFuncSetAttribute(_function: CUfunction, attribute: CUfunction_attribute, _value: c_int) {
        match attribute {
            CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            | CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
            | CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => Ok(()),
            _ => Err(DriverError(cudaError_enum_CUDA_ERROR_NOT_SUPPORTED)),
        }
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut c_int,
        function: CUfunction,
        threads: c_int,
        shared_bytes: usize,
    ) {
        let shared_bytes = u32::try_from(shared_bytes).unwrap_or(u32::MAX);
        *blocks = module::blocks_per_multiprocessor(bound_device(), *function.cast(), threads as u32, shared_bytes)? as _;
        Ok(())
    }

    fn cuLaunchKernel(
        function: CUfunction,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_mem_bytes: c_uint,
        stream: CUstream,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) {
        if !extra.is_null() {
            let message = c"`cuLaunchKernel` takes its arguments from `kernelParams`, and not from `extra`";
            return Err(DriverError::with_message(cudaError_enum_CUDA_ERROR_NOT_SUPPORTED, message));
        }
        let (grid_dim, block_dim) = ((grid_x, grid_y, grid_z), (block_x, block_y, block_z));
        let config = LaunchConfig { grid_dim, block_dim, shared_mem_bytes };
        let count = if parameters.is_null() { 0 } else { launch::UNCOUNTED };
        launch::launch_raw(&Header::new(word_of(stream), *function.cast(), config, count), parameters)
    }

    fn cuTensorMapEncodeTiled(
        map: *mut CUtensorMap,
        data_type: CUtensorMapDataType,
        rank: u32,
        address: *mut c_void,
        extents: *const u64,
        strides: *const u64,
        box_extents: *const u32,
        element_strides: *const u32,
        interleave: CUtensorMapInterleave,
        swizzle: CUtensorMapSwizzle,
        promotion: CUtensorMapL2promotion,
        fill: CUtensorMapFloatOOBfill,
    ) {
        let pointers = [address as u64, extents as u64, strides as u64, box_extents as u64, element_strides as u64];
        let numbers = [data_type, rank, interleave, swizzle, promotion, fill];
        let words = [bound_device(), map as u64, pointers.as_ptr() as u64, numbers.as_ptr() as u64];
        call(Call::EncodeTensorMap, &words).map(drop)
    }
}

pub use self::cuEventElapsedTime as cuEventElapsedTime_v2;

pub unsafe fn cuCtxSynchronize() -> CUresult {
    act(Call::SynchronizeDevice, &[bound_device()])
}

pub unsafe fn cuStreamSynchronize(stream: CUstream) -> CUresult {
    act(Call::SynchronizeStream, &[word_of(stream)])
}

pub unsafe fn cuStreamQuery(stream: CUstream) -> CUresult {
    readiness(Call::StreamIsDone, word_of(stream))
}

pub unsafe fn cuStreamWaitEvent(stream: CUstream, event: CUevent, _flags: c_uint) -> CUresult {
    act(Call::WaitForEvent, &[word_of(stream), event as u64])
}

pub unsafe fn cuStreamDestroy_v2(stream: CUstream) -> CUresult {
    act(Call::DropStream, &[stream as u64])
}

pub unsafe fn cuEventRecord(event: CUevent, stream: CUstream) -> CUresult {
    act(Call::RecordEvent, &[event as u64, word_of(stream)])
}

pub unsafe fn cuEventSynchronize(event: CUevent) -> CUresult {
    act(Call::SynchronizeEvent, &[event as u64])
}

pub unsafe fn cuEventQuery(event: CUevent) -> CUresult {
    readiness(Call::EventIsDone, event as u64)
}

pub unsafe fn cuEventDestroy_v2(event: CUevent) -> CUresult {
    act(Call::DropEvent, &[event as u64])
}
