//! Memory by its address.
//!
//! A range of the device's memory that does not lie within one allocation is an error. A copy to or from the host is
//! done when it returns, unless the host's memory is pinned.
//!
//! # Safety
//! A pointer to the host's memory is valid for `num_bytes`; if it is pinned, until the stream has done the copy. Memory
//! is freed only by its owner.
#![allow(clippy::missing_safety_doc)]

use std::ffi::c_void;

use crate::DriverError;
use crate::calls::{Call, ask, call};
use crate::context::bound_device;
use crate::stream::word_of;
use crate::sys::{CUdeviceptr, CUstream};

// Which ends of a copy are on the device, and whether it is done on return even if the host's end is pinned.
pub(crate) const TO_DEVICE: u64 = 1;
pub(crate) const FROM_DEVICE: u64 = 2;
pub(crate) const WAITING: u64 = 4;

pub(crate) unsafe fn copy(stream: u64, to: u64, from: u64, size: usize, kind: u64) -> Result<(), DriverError> {
    unsafe { call(Call::Copy, &[stream, to, from, size as u64, kind]) }.map(drop)
}

/// Sets `count` elements of `width` bytes to the low bytes of `value`.
pub(crate) fn fill(stream: u64, to: u64, value: u32, width: u64, count: usize) -> Result<(), DriverError> {
    ask(Call::Fill, &[stream, to, value.into(), width, count as u64]).map(drop)
}

pub unsafe fn malloc_async(stream: CUstream, num_bytes: usize) -> Result<CUdeviceptr, DriverError> {
    ask(Call::Allocate, &[word_of(stream), num_bytes as u64])
}

pub unsafe fn malloc_sync(num_bytes: usize) -> Result<CUdeviceptr, DriverError> {
    ask(Call::Allocate, &[bound_device(), num_bytes as u64])
}

/// The memory lasts until the work that uses it is done, on whichever streams.
pub unsafe fn free_async(address: CUdeviceptr, _stream: CUstream) -> Result<(), DriverError> {
    unsafe { free_sync(address) }
}

/// It does not wait. The memory lasts until the work that uses it is done.
pub unsafe fn free_sync(address: CUdeviceptr) -> Result<(), DriverError> {
    ask(Call::Free, &[address]).map(drop)
}

/// Pinned memory of the host.
pub unsafe fn malloc_host(num_bytes: usize) -> Result<*mut c_void, DriverError> {
    Ok(ask(Call::Pin, &[bound_device(), num_bytes as u64])? as *mut c_void)
}

pub unsafe fn free_host(address: *mut c_void) -> Result<(), DriverError> {
    unsafe { free_sync(address as u64) }
}

pub unsafe fn memcpy_htod_async<T>(
    to: CUdeviceptr,
    from: *const T,
    num_bytes: usize,
    stream: CUstream,
) -> Result<(), DriverError> {
    unsafe { copy(word_of(stream), to, from as u64, num_bytes, TO_DEVICE) }
}

pub unsafe fn memcpy_htod_sync<T>(to: CUdeviceptr, from: *const T, num_bytes: usize) -> Result<(), DriverError> {
    unsafe { copy(bound_device(), to, from as u64, num_bytes, TO_DEVICE | WAITING) }
}

pub unsafe fn memcpy_dtoh_async<T>(
    to: *mut T,
    from: CUdeviceptr,
    num_bytes: usize,
    stream: CUstream,
) -> Result<(), DriverError> {
    unsafe { copy(word_of(stream), to as u64, from, num_bytes, FROM_DEVICE) }
}

pub unsafe fn memcpy_dtoh_sync<T>(to: *mut T, from: CUdeviceptr, num_bytes: usize) -> Result<(), DriverError> {
    unsafe { copy(bound_device(), to as u64, from, num_bytes, FROM_DEVICE | WAITING) }
}

pub unsafe fn memcpy_dtod_async(
    to: CUdeviceptr,
    from: CUdeviceptr,
    num_bytes: usize,
    stream: CUstream,
) -> Result<(), DriverError> {
    unsafe { copy(word_of(stream), to, from, num_bytes, TO_DEVICE | FROM_DEVICE) }
}

pub unsafe fn memset_d8_async(
    to: CUdeviceptr,
    value: u8,
    num_bytes: usize,
    stream: CUstream,
) -> Result<(), DriverError> {
    fill(word_of(stream), to, value.into(), 1, num_bytes)
}
