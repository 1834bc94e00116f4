//! One generic kernel, compiled for each closure that the host passes to it.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn map<T: Copy, U, F: Fn(T) -> U + Copy>(function: F, input: &[T], mut output: DisjointSlice<U>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(element) = output.get_mut(index) {
            *element = function(input[i]);
        }
    }
}

const LENGTH: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let config = LaunchConfig::for_num_elems(LENGTH as u32);

    let numbers: Vec<u32> = (0..LENGTH as u32).collect();
    let input = DeviceBuffer::from_host(&stream, &numbers)?;

    // What a closure captures is passed at the launch, so this loop compiles one kernel.
    let mut scaled = DeviceBuffer::zeroed(&stream, LENGTH)?;
    for (factor, offset) in [(0.5, 3.0), (-2.0, 0.25)] {
        let affine = move |x: u32| x as f32 * factor + offset;
        module.map(&stream, config, affine, &input, &mut scaled)?;
        assert_eq!(scaled.to_host_vec(&stream)?, numbers.iter().copied().map(affine).collect::<Vec<f32>>());
    }

    // A function will do too, and the host can call the same one.
    let mut digits = DeviceBuffer::zeroed(&stream, LENGTH)?;
    module.map(&stream, config, sum_of_digits, &input, &mut digits)?;
    assert_eq!(digits.to_host_vec(&stream)?, numbers.iter().copied().map(sum_of_digits).collect::<Vec<_>>());

    println!("PASSED: the device and the host agree on {LENGTH} elements");
    Ok(())
}

fn sum_of_digits(number: u32) -> u32 {
    core::iter::successors(Some(number), |rest| (*rest >= 10).then_some(rest / 10)).map(|rest| rest % 10).sum()
}
