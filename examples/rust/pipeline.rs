//! Describes uploads, launches and a download as one lazy operation, and runs it with `.sync()` and with `.await`.

use cuda_async::device_operation::{DeviceOperation, value, with_context};
use cuda_async::{block_on, zip};
use cuda_core::{DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, cuda_module, kernel};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn add_scaled(factor: f32, x: &[f32], mut y: DisjointSlice<f32>) {
        if let Some((element, index)) = y.get_mut_indexed() {
            *element += factor * x[index.get()];
        }
    }

    #[kernel]
    pub fn relu(mut y: DisjointSlice<f32>) {
        if let Some((element, _)) = y.get_mut_indexed() {
            *element = element.max(0.0);
        }
    }
}

const LENGTH: usize = 4096;

fn upload(data: &[f32]) -> impl DeviceOperation<Output = DeviceBuffer<f32>> {
    with_context(|context| value(DeviceBuffer::from_host(context.get_cuda_stream(), data).expect("an upload")))
}

/// `max(factor * x + y, 0)`. Each launch owns its buffers, and hands them to the next step.
fn layer(
    module: &kernels::LoadedModule,
    factor: f32,
    x: &[f32],
    y: &[f32],
) -> impl DeviceOperation<Output = DeviceBuffer<f32>> {
    let config = LaunchConfig::for_num_elems(LENGTH as u32);
    zip!(upload(x), upload(y))
        .and_then(move |(x, y)| module.add_scaled_async_owned(config, factor, x, y).expect("a launch"))
        .and_then(move |(_, y)| module.relu_async_owned(config, y).expect("a launch"))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let module = kernels::load_async(0)?;
    let stream = module.as_cuda_module().context().default_stream();
    let x: Vec<f32> = (0..LENGTH).map(|i| (i % 17) as f32 - 8.0).collect();
    let y: Vec<f32> = (0..LENGTH).map(|i| (i % 5) as f32).collect();
    let expected = |factor: f32| x.iter().zip(&y).map(|(x, y)| (factor * x + y).max(0.0)).collect::<Vec<_>>();

    // This blocks the thread until the device is done.
    let output = layer(&module, 2.0, &x, &y).sync()?;
    assert_eq!(output.to_host_vec(&stream)?, expected(2.0));

    // This gives way to the executor's other tasks. Any executor will do.
    block_on(async {
        for factor in [-1.0, 0.5, 3.0] {
            let output = layer(&module, factor, &x, &y).await?;
            assert_eq!(output.to_host_vec(&stream)?, expected(factor));
        }
        println!("PASSED: 4 pipelines of {LENGTH} elements correct");
        Ok(())
    })
}
