//! The driver's enums, named as bindgen names them.

use std::ffi::CStr;

pub type cudaError_enum = u32;
pub type CUresult = u32;

macro_rules! codes {
    ($($name:ident = $code:literal,)+) => {
        $(pub const $name: CUresult = $code;)+

        pub(crate) fn name_of(code: CUresult) -> Option<&'static CStr> {
            let name = match code {
                $($code => concat!(stringify!($name), "\0"),)+
                _ => return None,
            };
            CStr::from_bytes_with_nul(name.strip_prefix("cudaError_enum_")?.as_bytes()).ok()
        }
    };
}

codes! {
    cudaError_enum_CUDA_SUCCESS = 0,
    cudaError_enum_CUDA_ERROR_INVALID_VALUE = 1,
    cudaError_enum_CUDA_ERROR_OUT_OF_MEMORY = 2,
    cudaError_enum_CUDA_ERROR_NOT_INITIALIZED = 3,
    cudaError_enum_CUDA_ERROR_DEINITIALIZED = 4,
    cudaError_enum_CUDA_ERROR_NO_DEVICE = 100,
    cudaError_enum_CUDA_ERROR_INVALID_DEVICE = 101,
    cudaError_enum_CUDA_ERROR_INVALID_IMAGE = 200,
    cudaError_enum_CUDA_ERROR_INVALID_CONTEXT = 201,
    cudaError_enum_CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
    cudaError_enum_CUDA_ERROR_INVALID_PTX = 218,
    cudaError_enum_CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,
    cudaError_enum_CUDA_ERROR_FILE_NOT_FOUND = 301,
    cudaError_enum_CUDA_ERROR_INVALID_HANDLE = 400,
    cudaError_enum_CUDA_ERROR_NOT_FOUND = 500,
    cudaError_enum_CUDA_ERROR_NOT_READY = 600,
    cudaError_enum_CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    cudaError_enum_CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES = 701,
    cudaError_enum_CUDA_ERROR_LAUNCH_TIMEOUT = 702,
    cudaError_enum_CUDA_ERROR_ASSERT = 710,
    cudaError_enum_CUDA_ERROR_ILLEGAL_INSTRUCTION = 715,
    cudaError_enum_CUDA_ERROR_MISALIGNED_ADDRESS = 716,
    cudaError_enum_CUDA_ERROR_LAUNCH_FAILED = 719,
    cudaError_enum_CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
    cudaError_enum_CUDA_ERROR_NOT_PERMITTED = 800,
    cudaError_enum_CUDA_ERROR_NOT_SUPPORTED = 801,
    cudaError_enum_CUDA_ERROR_INVALID_CLUSTER_SIZE = 912,
    cudaError_enum_CUDA_ERROR_UNKNOWN = 999,
}

pub type CUevent_flags = u32;
pub const CUevent_flags_enum_CU_EVENT_DEFAULT: u32 = 0;
pub const CUevent_flags_enum_CU_EVENT_BLOCKING_SYNC: u32 = 1;
pub const CUevent_flags_enum_CU_EVENT_DISABLE_TIMING: u32 = 2;

pub type CUevent_wait_flags = u32;
pub const CUevent_wait_flags_enum_CU_EVENT_WAIT_DEFAULT: u32 = 0;

pub type CUstream_flags = u32;
pub const CUstream_flags_enum_CU_STREAM_DEFAULT: u32 = 0;
pub const CUstream_flags_enum_CU_STREAM_NON_BLOCKING: u32 = 1;

pub type CUdevice_attribute = u32;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: u32 = 1;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: u32 = 2;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: u32 = 3;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: u32 = 4;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: u32 = 5;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: u32 = 6;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: u32 = 7;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: u32 = 8;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY: u32 = 9;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_WARP_SIZE: u32 = 10;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK: u32 = 12;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_CLOCK_RATE: u32 = 13;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: u32 = 16;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: u32 = 36;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: u32 = 37;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: u32 = 38;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: u32 = 39;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: u32 = 41;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: u32 = 75;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: u32 = 81;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: u32 = 82;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY: u32 = 83;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: u32 = 88;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: u32 = 89;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH: u32 = 95;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: u32 = 97;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: u32 = 106;
pub const CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: u32 = 120;

pub type CUfunction_attribute = u32;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: u32 = 0;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: u32 = 1;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: u32 = 3;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_NUM_REGS: u32 = 4;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: u32 = 9;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH: u32 = 11;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT: u32 = 12;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH: u32 = 13;
pub const CUfunction_attribute_enum_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: u32 = 14;

pub type CUtensorMapDataType = u32;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_UINT8: u32 = 0;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_UINT16: u32 = 1;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_UINT32: u32 = 2;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_INT32: u32 = 3;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_UINT64: u32 = 4;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_INT64: u32 = 5;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_FLOAT16: u32 = 6;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_FLOAT32: u32 = 7;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_FLOAT64: u32 = 8;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: u32 = 9;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ: u32 = 10;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_TFLOAT32: u32 = 11;
pub const CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ: u32 = 12;

pub type CUtensorMapInterleave = u32;
pub const CUtensorMapInterleave_enum_CU_TENSOR_MAP_INTERLEAVE_NONE: u32 = 0;
pub const CUtensorMapInterleave_enum_CU_TENSOR_MAP_INTERLEAVE_16B: u32 = 1;
pub const CUtensorMapInterleave_enum_CU_TENSOR_MAP_INTERLEAVE_32B: u32 = 2;

pub type CUtensorMapSwizzle = u32;
pub const CUtensorMapSwizzle_enum_CU_TENSOR_MAP_SWIZZLE_NONE: u32 = 0;
pub const CUtensorMapSwizzle_enum_CU_TENSOR_MAP_SWIZZLE_32B: u32 = 1;
pub const CUtensorMapSwizzle_enum_CU_TENSOR_MAP_SWIZZLE_64B: u32 = 2;
pub const CUtensorMapSwizzle_enum_CU_TENSOR_MAP_SWIZZLE_128B: u32 = 3;

pub type CUtensorMapL2promotion = u32;
pub const CUtensorMapL2promotion_enum_CU_TENSOR_MAP_L2_PROMOTION_NONE: u32 = 0;
pub const CUtensorMapL2promotion_enum_CU_TENSOR_MAP_L2_PROMOTION_L2_64B: u32 = 1;
pub const CUtensorMapL2promotion_enum_CU_TENSOR_MAP_L2_PROMOTION_L2_128B: u32 = 2;
pub const CUtensorMapL2promotion_enum_CU_TENSOR_MAP_L2_PROMOTION_L2_256B: u32 = 3;

pub type CUtensorMapFloatOOBfill = u32;
pub const CUtensorMapFloatOOBfill_enum_CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE: u32 = 0;
pub const CUtensorMapFloatOOBfill_enum_CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA: u32 = 1;
