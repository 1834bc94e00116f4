//! Copies a box that overhangs a tensor of each rank into both blocks of a cluster, and back out to another tensor.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig, sys};
use cuda_device::barrier::*;
use cuda_device::tma::*;
use cuda_device::{DisjointSlice, SharedArray, cluster, cluster_launch, cuda_module, kernel, thread};

const EXTENTS: [u64; 5] = [40, 3, 3, 3, 3];
const BOX: [u32; 5] = [32, 2, 2, 2, 2];
const CORNER: [i32; 5] = [16, 1, 2, 0, 1];
const MOST: usize = 512;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    #[cluster_launch(2, 1, 1)]
    pub unsafe fn relay(maps: *const TmaDescriptor, rank: u32, is_multicast: bool, mut tiles: DisjointSlice<u32>) {
        static mut TILE: SharedArray<u32, MOST, 1024> = SharedArray::UNINIT;
        static mut AGAIN: SharedArray<u32, MOST, 16> = SharedArray::UNINIT;
        static mut FULL: Barrier = Barrier::UNINIT;
        let (tile, full, bytes, [x, y, z, w, v]) = ((&raw mut TILE).cast(), &raw mut FULL, 64 << rank, CORNER);
        unsafe {
            let barrier = TmaBarrierHandle::from_static(full).init(1);
            cluster::cluster_sync();
            if thread::threadIdx_x() == 0 {
                prefetch_tma_descriptor(maps);
                let token = barrier.arrive_expect_tx(bytes);
                match (rank, is_multicast) {
                    (1, false) => cp_async_bulk_tensor_1d_g2s(tile, maps, x, full),
                    (2, false) => cp_async_bulk_tensor_2d_g2s(tile, maps, x, y, full),
                    (3, false) => cp_async_bulk_tensor_3d_g2s(tile, maps, x, y, z, full),
                    (4, false) => cp_async_bulk_tensor_4d_g2s(tile, maps, x, y, z, w, full),
                    (_, false) => cp_async_bulk_tensor_5d_g2s(tile, maps, x, y, z, w, v, full),
                    _ if cluster::block_rank() == 0 => {}
                    (2, _) => cp_async_bulk_tensor_2d_g2s_multicast(tile, maps, x, y, full, 0b11),
                    _ => cp_async_bulk_tensor_5d_g2s_multicast(tile, maps, x, y, z, w, v, full, 0b11),
                }
                barrier.wait(token);
                match rank {
                    _ if cluster::block_rank() == 1 => {}
                    1 => cp_async_bulk_tensor_1d_s2g(tile, maps.add(1), x),
                    2 => cp_async_bulk_tensor_2d_s2g(tile, maps.add(1), x, y),
                    3 => cp_async_bulk_tensor_3d_s2g(tile, maps.add(1), x, y, z),
                    4 => cp_async_bulk_tensor_4d_s2g(tile, maps.add(1), x, y, z, w),
                    _ => cp_async_bulk_tensor_5d_s2g(tile, maps.add(1), x, y, z, w, v),
                }
                // The tile goes out as plain bytes, comes back, and goes out again beside itself.
                let (out, again) =
                    (tiles.as_mut_ptr().add(2 * MOST * cluster::block_rank() as usize), (&raw mut AGAIN).cast());
                cp_async_bulk_s2g(out.cast(), tile, bytes);
                cp_async_bulk_commit_group();
                cp_async_bulk_wait_group(0);
                fence_proxy_async();
                mbarrier_arrive_expect_tx_cluster(full, 1, bytes);
                cp_async_bulk_g2s(again, out.cast(), bytes, full);
                while !mbarrier_test_wait_parity(full, 1) {}
                cp_async_bulk_s2g(out.add(MOST).cast(), again, bytes);
                cp_async_bulk_commit_group();
                cp_async_bulk_wait_group_read(0);
            }
            cluster::cluster_sync();
        }
    }
}

fn describe(tensor: &DeviceBuffer<u32>, rank: u32, is_swizzled: bool) -> [u64; 16] {
    let (mut map, strides) = (std::mem::MaybeUninit::<sys::CUtensorMap>::uninit(), [160u64, 480, 1440, 4320]);
    let result = unsafe {
        sys::cuTensorMapEncodeTiled(
            map.as_mut_ptr(),
            sys::CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_UINT32,
            rank,
            tensor.cu_deviceptr() as *mut _,
            EXTENTS.as_ptr(),
            strides.as_ptr(),
            BOX.as_ptr(),
            [1; 5].as_ptr(),
            sys::CUtensorMapInterleave_enum_CU_TENSOR_MAP_INTERLEAVE_NONE,
            if is_swizzled {
                sys::CUtensorMapSwizzle_enum_CU_TENSOR_MAP_SWIZZLE_128B
            } else {
                sys::CUtensorMapSwizzle_enum_CU_TENSOR_MAP_SWIZZLE_NONE
            },
            sys::CUtensorMapL2promotion_enum_CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill_enum_CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    assert_eq!(result, 0);
    unsafe { map.assume_init() }.opaque
}

/// Prints a line of JSON for each case.
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let (stream, module) = (context.default_stream(), kernels::load(&context)?);
    let config = LaunchConfig { grid_dim: (2, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    for (rank, is_special) in [(1, false), (2, false), (3, false), (4, false), (5, false), (2, true), (5, true)] {
        let numbers: Vec<u32> = (1..=40 * 3u32.pow(rank - 1)).collect();
        let source = DeviceBuffer::from_host(&stream, &numbers)?;
        let (target, mut tiles) =
            (DeviceBuffer::zeroed(&stream, numbers.len())?, DeviceBuffer::zeroed(&stream, 4 * MOST)?);
        let maps = [describe(&source, rank, is_special), describe(&target, rank, is_special)];
        let maps = DeviceBuffer::from_host(&stream, maps.as_flattened())?;
        unsafe {
            module.relay(&stream, config, maps.cu_deviceptr() as *const TmaDescriptor, rank, is_special, &mut tiles)
        }?;
        println!("[{rank}, {is_special}, {:?}, {:?}]", tiles.to_host_vec(&stream)?, target.to_host_vec(&stream)?);
    }
    Ok(())
}
