//! Multiplies matrices a tile at a time through shared memory, under a contract that each launch is checked against.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig2D};
use cuda_device::{DisjointSlice, Runtime2DIndex, SharedArray, cuda_module, kernel, launch_contract, thread};
use cuda_host::RowWidth;

const TILE: usize = 16;

#[cuda_module]
mod kernels {
    use super::*;

    /// `c = a b`, where `a` is `m` by `k` and `b` is `k` by `n`. All three are stored by rows.
    #[kernel]
    #[launch_contract(
        domain = 2,
        block = (16, 16, 1),
        requires = (a.len() == m * k, b.len() == k * n, c.len() == m * n),
    )]
    pub fn matmul(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], mut c: DisjointSlice<f32, Runtime2DIndex>) {
        static mut A_TILE: SharedArray<f32, { TILE * TILE }> = SharedArray::UNINIT;
        static mut B_TILE: SharedArray<f32, { TILE * TILE }> = SharedArray::UNINIT;

        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let (row, column) = (thread::index_2d_row(), thread::index_2d_col());
        let mut sum = 0.0;
        for start in (0..k).step_by(TILE) {
            // SAFETY: each thread writes its own element of each tile, and barriers part the writes from the reads.
            unsafe {
                A_TILE[y * TILE + x] = if row < m && start + x < k { a[row * k + start + x] } else { 0.0 };
                B_TILE[y * TILE + x] = if start + y < k && column < n { b[(start + y) * n + column] } else { 0.0 };
                thread::sync_threads();
                for i in 0..TILE {
                    sum += A_TILE[y * TILE + i] * B_TILE[i * TILE + x];
                }
                thread::sync_threads();
            }
        }
        if let Some((element, _)) = c.get_mut_indexed() {
            *element = sum;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    // No size is a multiple of the tile's, and the elements are small integers, so that the sums are exact.
    let (m, n, k) = (70, 50, 90);
    let a_host: Vec<f32> = (0..m * k).map(|i| (i % 7) as f32 - 3.0).collect();
    let b_host: Vec<f32> = (0..k * n).map(|i| (i % 11) as f32 - 5.0).collect();
    let a = DeviceBuffer::from_host(&stream, &a_host)?;
    let b = DeviceBuffer::from_host(&stream, &b_host)?;
    let mut c = DeviceBuffer::zeroed(&stream, m * n)?;

    let grid = (n.div_ceil(TILE) as u32, m.div_ceil(TILE) as u32);
    let launch = module.prepare_matmul(LaunchConfig2D::new(grid, (TILE as u32, TILE as u32), 0))?;
    module.matmul(&stream, &launch, m, n, k, &a, &b, RowWidth::new(&mut c, n as u32))?;

    let product = |at: usize| (0..k).map(|i| a_host[at / n * k + i] * b_host[i * n + at % n]).sum();
    assert_eq!(c.to_host_vec(&stream)?, (0..m * n).map(product).collect::<Vec<f32>>());
    println!("PASSED: all {m} x {n} elements correct");
    Ok(())
}
