//! The program's kernels and statics, by name.

use std::sync::Arc;

use crate::__private::Header;
use crate::calls::{Call, call};
use crate::memory::{self, TO_DEVICE, WAITING};
use crate::sys::{self, CUdeviceptr};
use crate::{CudaContext, CudaStream, DriverError, LaunchConfig};

/// All the kernels of the program and of the crates that it uses.
#[derive(Debug)]
pub struct CudaModule {
    context: Arc<CudaContext>,
}

impl CudaContext {
    /// The program's own kernels, whatever the name. No file is read.
    pub fn load_module_from_file(self: &Arc<Self>, _name: &str) -> Result<Arc<CudaModule>, DriverError> {
        Ok(CudaModule::own(self))
    }

    /// Always an error: a program has only its own kernels.
    pub fn load_module_from_ptx_src(self: &Arc<Self>, source: &str) -> Result<Arc<CudaModule>, DriverError> {
        self.load_module_from_image(source.as_bytes())
    }

    /// Always an error: a program has only its own kernels.
    pub fn load_module_from_image(self: &Arc<Self>, _image: &[u8]) -> Result<Arc<CudaModule>, DriverError> {
        let message = c"a Rust program cannot load PTX or a cubin: write the kernel in Rust, with `ptx_asm!` if needed";
        Err(DriverError::with_message(sys::cudaError_enum_CUDA_ERROR_NOT_SUPPORTED, message))
    }
}

pub(crate) fn find_static(context: &CudaContext, name: &str) -> Result<(CUdeviceptr, usize), DriverError> {
    let mut size = 0usize;
    let words = [context.word(), name.as_ptr() as u64, name.len() as u64, &raw mut size as u64];
    let address = unsafe { call(Call::FindStatic, &words) }?;
    Ok((address, size))
}

impl CudaModule {
    pub(crate) fn own(context: &Arc<CudaContext>) -> Arc<Self> {
        Arc::new(Self { context: context.clone() })
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// The kernel with this name, or whose path ends so. There must be only one.
    pub fn load_function(self: &Arc<Self>, name: &str) -> Result<CudaFunction, DriverError> {
        let mut kernel = [0u64; 2];
        unsafe { call(Call::FindKernel, &[name.as_ptr() as u64, name.len() as u64, &raw mut kernel as u64]) }?;
        Ok(CudaFunction::new(self, kernel))
    }

    /// The address and the size of the `#[constant]` static with this name, or whose path ends so.
    pub fn get_global(self: &Arc<Self>, name: &str) -> Result<(CUdeviceptr, usize), DriverError> {
        find_static(&self.context, name)
    }

    /// # Safety
    /// `from` is valid for `num_bytes`, which make a valid value of the static.
    pub unsafe fn copy_bytes_to_device_global_sync(
        self: &Arc<Self>,
        to: CUdeviceptr,
        from: *const u8,
        num_bytes: usize,
    ) -> Result<(), DriverError> {
        unsafe { memory::copy(self.context.word(), to, from as u64, num_bytes, TO_DEVICE | WAITING) }
    }
}

/// Where a `#[constant]` static is on the device.
#[derive(Clone, Copy, Debug)]
pub struct ConstantHandle(CUdeviceptr);

impl ConstantHandle {
    /// # Safety
    /// The address is from [`CudaModule::get_global`].
    pub unsafe fn from_raw(address: CUdeviceptr) -> Self {
        Self(address)
    }

    /// # Safety
    /// `from` is valid for `num_bytes`, which make a valid value of the static.
    pub unsafe fn write_async(
        &self,
        stream: &CudaStream,
        from: *const u8,
        num_bytes: usize,
    ) -> Result<(), DriverError> {
        unsafe { memory::copy(stream.word(), self.0, from as u64, num_bytes, TO_DEVICE) }
    }

    /// # Safety
    /// As for [`Self::write_async`].
    pub unsafe fn write_blocking(
        &self,
        module: &Arc<CudaModule>,
        from: *const u8,
        num_bytes: usize,
    ) -> Result<(), DriverError> {
        unsafe { module.copy_bytes_to_device_global_sync(self.0, from, num_bytes) }
    }
}

/// A kernel, for a raw launch.
#[derive(Clone, Debug)]
pub struct CudaFunction {
    /// A `CUfunction` points at this.
    kernel: Arc<[u64; 2]>,
    module: Arc<CudaModule>,
}

pub(crate) fn kernel_attribute(device: u64, kernel: [u64; 2], which: u32) -> Result<u32, DriverError> {
    Ok(unsafe { call(Call::KernelAttribute, &[device, kernel[0], kernel[1], which.into()]) }? as u32)
}

pub(crate) fn blocks_per_multiprocessor(
    device: u64,
    kernel: [u64; 2],
    threads: u32,
    shared_mem_bytes: u32,
) -> Result<u32, DriverError> {
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes };
    let header = Header::new(device, kernel, config, 0);
    Ok(unsafe { call(Call::ResidentBlocks, &[&raw const header as u64]) }? as u32)
}

impl CudaFunction {
    pub(crate) fn new(module: &Arc<CudaModule>, kernel: [u64; 2]) -> Self {
        Self { kernel: Arc::new(kernel), module: module.clone() }
    }

    pub(crate) fn kernel(&self) -> [u64; 2] {
        *self.kernel
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        self.module.context()
    }

    /// A handle for the raw launches and the functions of [`sys`]. It is not the driver's.
    ///
    /// # Safety
    /// It is not used once this function and its clones have been dropped.
    pub unsafe fn cu_function(&self) -> sys::CUfunction {
        Arc::as_ptr(&self.kernel).cast_mut().cast()
    }

    fn attribute(&self, which: sys::CUfunction_attribute) -> Result<u32, DriverError> {
        kernel_attribute(self.context().word(), self.kernel(), which)
    }

    pub fn max_threads_per_block(&self) -> Result<u32, DriverError> {
        self.attribute(sys::CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
    }

    pub fn static_shared_memory_bytes(&self) -> Result<u32, DriverError> {
        self.attribute(sys::CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
    }

    pub fn max_dynamic_shared_memory_bytes(&self) -> Result<u32, DriverError> {
        self.attribute(sys::CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    }

    /// The shape that `#[cluster_launch]` gives it, if any.
    pub fn required_cluster_dimensions(&self) -> Result<Option<(u32, u32, u32)>, DriverError> {
        let along =
            |axis| self.attribute(sys::CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
        Ok(Some((along(0)?, along(1)?, along(2)?)).filter(|shape| shape.0 != 0))
    }

    pub fn max_active_blocks_per_multiprocessor(&self, threads: u32, shared_bytes: u32) -> Result<u32, DriverError> {
        blocks_per_multiprocessor(self.context().word(), self.kernel(), threads, shared_bytes)
    }
}
