//! Each device's context and pool of streams, which all threads share, and each thread's default device.

use crate::error::DeviceError;
use crate::scheduling_policies::{SchedulingPolicy, StreamPoolRoundRobin};
use crate::waiting::lock;
use cuda_core::{CudaContext, CudaModule};
use std::cell::Cell;
use std::sync::{Arc, Mutex};

pub const DEFAULT_DEVICE_ID: usize = 0;
pub const DEFAULT_ROUND_ROBIN_STREAM_POOL_SIZE: usize = 4;

struct OpenDevice {
    id: usize,
    context: Arc<CudaContext>,
    policy: StreamPoolRoundRobin,
}

static OPEN_DEVICES: Mutex<Vec<Arc<OpenDevice>>> = Mutex::new(Vec::new());

thread_local! {
    static DEFAULT_DEVICE: Cell<usize> = const { Cell::new(DEFAULT_DEVICE_ID) };
}

fn open(id: usize) -> Result<Arc<OpenDevice>, DeviceError> {
    let mut devices = lock(&OPEN_DEVICES);
    if let Some(device) = devices.iter().find(|device| device.id == id) {
        return Ok(device.clone());
    }
    let context = CudaContext::new(id)?;
    let mut policy = StreamPoolRoundRobin::new(id, DEFAULT_ROUND_ROBIN_STREAM_POOL_SIZE);
    policy.init(&context)?;
    let device = Arc::new(OpenDevice { id, context, policy });
    devices.push(device.clone());
    Ok(device)
}

/// Opens a device and makes it this thread's default. Any device opens on first use, so the count is not needed.
pub fn init_device_contexts(default_device_id: usize, _num_devices: usize) -> Result<(), DeviceError> {
    open(default_device_id)?;
    set_default_device(default_device_id);
    Ok(())
}

pub fn get_default_device() -> usize {
    DEFAULT_DEVICE.get()
}

pub fn set_default_device(device_id: usize) {
    DEFAULT_DEVICE.set(device_id);
}

pub fn with_default_device_policy<F, R>(use_policy: F) -> Result<R, DeviceError>
where
    F: FnOnce(&StreamPoolRoundRobin) -> R,
{
    Ok(use_policy(&open(get_default_device())?.policy))
}

pub fn with_cuda_context<F, R>(device_id: usize, use_context: F) -> Result<R, DeviceError>
where
    F: FnOnce(&Arc<CudaContext>) -> R,
{
    Ok(use_context(&open(device_id)?.context))
}

/// [`CudaContext::load_module_from_file`], on that device.
pub fn load_module_from_file(filename: &str, device_id: usize) -> Result<Arc<CudaModule>, DeviceError> {
    Ok(open(device_id)?.context.load_module_from_file(filename)?)
}
