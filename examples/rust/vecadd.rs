//! Adds two vectors. Run it with `rutile run examples/rust/vecadd.rs`.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn vecadd(a: &[f32], b: &[f32], mut sum: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(element) = sum.get_mut(index) {
            *element = a[i] + b[i];
        }
    }
}

const LENGTH: usize = 1024;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let counting: Vec<f32> = (0..LENGTH).map(|i| i as f32).collect();
    let squares: Vec<f32> = counting.iter().map(|x| x * x).collect();
    let a = DeviceBuffer::from_host(&stream, &counting)?;
    let b = DeviceBuffer::from_host(&stream, &squares)?;
    let mut sum = DeviceBuffer::zeroed(&stream, LENGTH)?;

    module.vecadd(&stream, LaunchConfig::for_num_elems(LENGTH as u32), &a, &b, &mut sum)?;

    let expected: Vec<f32> = counting.iter().map(|x| x * (x + 1.0)).collect();
    assert_eq!(sum.to_host_vec(&stream)?, expected);
    println!("PASSED: all {LENGTH} elements correct");
    Ok(())
}
