//! What generated code and Rutile's other crates call. It may change in any release.

use std::ffi::c_void;

use crate::calls::{Call, ask, call};
pub use crate::entry::{Initializer, Start, ending, initialize_nothing, only_in_a_kernel, run_main};
use crate::{CudaContext, CudaFunction, CudaModule, CudaStream, DriverError, LaunchConfig, memory, module, sys};

/// Bytes that are laid out as the kernel's own parameter.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub address: *const u8,
    pub size: usize,
}

/// How each request about a launch starts. It has no padding.
#[repr(C)]
pub(crate) struct Header {
    stream: u64,
    kernel: [u64; 2],
    grid: [u32; 3],
    block: [u32; 3],
    /// Zeros for the kernel's own.
    cluster: [u32; 3],
    shared_bytes: u32,
    argument_count: usize,
}

impl Header {
    pub(crate) fn new(stream: u64, kernel: [u64; 2], config: LaunchConfig, argument_count: usize) -> Self {
        let (grid, block, shared_bytes) = (config.grid_dim.into(), config.block_dim.into(), config.shared_mem_bytes);
        Self { stream, kernel, grid, block, cluster: [0; 3], shared_bytes, argument_count }
    }

    pub(crate) fn in_clusters(self, cluster: (u32, u32, u32)) -> Self {
        Self { cluster: cluster.into(), ..self }
    }
}

/// Queues a launch. The arguments are read before it returns.
///
/// # Safety
/// Each argument is a valid value of the kernel's parameter, but that its references may be to the device's memory.
pub unsafe fn launch(
    stream: &CudaStream,
    kernel: [u64; 2],
    config: LaunchConfig,
    arguments: &[Argument],
) -> Result<(), DriverError> {
    unsafe { launch_in_clusters(stream, kernel, config, (0, 0, 0), arguments) }
}

/// As [`launch`], but refused unless this is the kernel's own shape of cluster.
///
/// # Safety
/// As for [`launch`].
pub unsafe fn launch_in_clusters(
    stream: &CudaStream,
    kernel: [u64; 2],
    config: LaunchConfig,
    cluster: (u32, u32, u32),
    arguments: &[Argument],
) -> Result<(), DriverError> {
    // The header, the size of each argument, and then their bytes: one string, by which the runtime knows a repeat.
    let header = Header::new(stream.word(), kernel, config, arguments.len()).in_clusters(cluster);
    let mut size = size_of::<Header>();
    for argument in arguments {
        size += size_of::<usize>() + argument.size;
    }
    let mut request = Vec::<u8>::with_capacity(size);
    let mut end = request.as_mut_ptr();
    let mut append = |from: *const u8, size: usize| unsafe {
        end.copy_from_nonoverlapping(from, size);
        end = end.add(size);
    };
    append((&raw const header).cast(), size_of::<Header>());
    for argument in arguments {
        append((&raw const argument.size).cast(), size_of::<usize>());
    }
    for argument in arguments {
        if argument.size != 0 {
            append(argument.address, argument.size);
        }
    }
    unsafe { call(Call::Launch, &[stream.word(), request.as_ptr() as u64, size as u64, arguments.len() as u64]) }
        .map(drop)
}

/// Compiles the kernel for this shape, and makes every check of a launch that needs no arguments.
pub fn check_launch(context: &CudaContext, kernel: [u64; 2], config: LaunchConfig) -> Result<(), DriverError> {
    let header = Header::new(context.word(), kernel, config, 0);
    unsafe { call(Call::CheckLaunch, &[&raw const header as u64]) }.map(drop)
}

/// Sets a `#[constant]` static in the stream's order. The bytes are read before it returns.
///
/// # Safety
/// They are a value of the static's type.
pub unsafe fn set_constant(stream: &CudaStream, path: &str, bytes: &[u8]) -> Result<(), DriverError> {
    let (address, size) = module::find_static(stream.context(), path)?;
    if size != bytes.len() {
        let message = format!("`{path}` has {size} bytes, and was given {}", bytes.len());
        return Err(error(&message));
    }
    // They may be in pinned memory, which a copy would go on reading.
    let bytes = bytes.to_vec();
    unsafe { memory::copy(stream.word(), address, bytes.as_ptr() as u64, size, memory::TO_DEVICE) }
}

/// As [`launch`], with a pointer to each scalar or struct, and two to a slice: to its address, and to its length.
///
/// # Safety
/// As for [`crate::launch_kernel_on_stream`].
pub unsafe fn launch_raw(
    stream: &CudaStream,
    kernel: [u64; 2],
    config: LaunchConfig,
    parameters: &[*mut c_void],
) -> Result<(), DriverError> {
    let header = Header::new(stream.word(), kernel, config, parameters.len());
    unsafe { crate::launch::launch_raw(&header, parameters.as_ptr()) }
}

/// As `stream.synchronize()`, for a thread that waits in place of the one that queued the work, which then does not get
/// the same fault from its own next wait.
pub fn synchronize_for_launcher(stream: &CudaStream) -> Result<(), DriverError> {
    ask(Call::SynchronizeStream, &[stream.word(), 1]).map(drop)
}

/// An error with a message of one's own, which is never freed.
pub fn error(message: &str) -> DriverError {
    let text = std::ffi::CString::new(message.replace('\0', "")).unwrap_or_default();
    DriverError::with_message(sys::cudaError_enum_CUDA_ERROR_INVALID_VALUE, Box::leak(text.into_boxed_c_str()))
}

/// The program's own kernels.
pub fn module(context: &std::sync::Arc<CudaContext>) -> std::sync::Arc<CudaModule> {
    CudaModule::own(context)
}

pub fn function_of(module: &std::sync::Arc<CudaModule>, kernel: [u64; 2]) -> CudaFunction {
    CudaFunction::new(module, kernel)
}

pub fn kernel_of(function: &CudaFunction) -> [u64; 2] {
    function.kernel()
}
