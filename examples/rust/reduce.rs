//! Sums each row of a matrix with one warp, whose lanes combine their sums by shuffles.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig1D};
use cuda_device::{DisjointSlice, cuda_module, kernel, launch_contract, thread, warp};

const LANES: usize = 32;
const WARPS_IN_A_BLOCK: usize = 8;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    #[launch_contract(domain = 1, block = (256, 1, 1), requires = (matrix.len() == sums.len() * width))]
    pub fn row_sums(matrix: &[f32], width: usize, mut sums: DisjointSlice<f32>) {
        let (row, lane) = (thread::index_1d().get() / LANES, warp::lane_id() as usize);
        if row >= sums.len() {
            return; // a whole warp at once, so no shuffle misses a lane
        }
        let (values, mut column, mut sum) = (&matrix[row * width..][..width], lane, 0.0);
        // The condition makes the bounds check needless, so the loop is unrolled. With `step_by` it is not.
        while column < width {
            sum += values[column];
            column += LANES;
        }
        for distance in [16, 8, 4, 2, 1] {
            sum += warp::shuffle_down_f32(sum, distance);
        }
        if lane == 0 {
            // SAFETY: `row` is in bounds, and only this lane of this warp writes it.
            unsafe { *sums.get_unchecked_mut(row) = sum };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    // Small integers, whose sum is exact in any order.
    let (rows, width) = (100, 1000);
    let elements: Vec<f32> = (0..rows * width).map(|i| (i % 13) as f32).collect();
    let matrix = DeviceBuffer::from_host(&stream, &elements)?;
    let mut sums = DeviceBuffer::zeroed(&stream, rows)?;

    let (blocks, threads) = (rows.div_ceil(WARPS_IN_A_BLOCK) as u32, (WARPS_IN_A_BLOCK * LANES) as u32);
    let launch = module.prepare_row_sums(LaunchConfig1D::new(blocks, threads, 0))?;
    module.row_sums(&stream, &launch, &matrix, width, &mut sums)?;

    let expected: Vec<f32> = elements.chunks(width).map(|row| row.iter().sum()).collect();
    assert_eq!(sums.to_host_vec(&stream)?, expected);
    println!("PASSED: all {rows} sums correct");
    Ok(())
}
