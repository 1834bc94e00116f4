//! Counts bytes into a histogram that all threads share. Atomics need only `&`, so the kernel has no `unsafe`.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::{AtomicOrdering, DeviceAtomicU32};
use cuda_device::{cuda_module, kernel, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn histogram(bytes: &[u8], counts: &[DeviceAtomicU32]) {
        if let Some(&byte) = bytes.get(thread::index_1d().get()) {
            counts[usize::from(byte)].fetch_add(1, AtomicOrdering::Relaxed);
        }
    }
}

const LENGTH: u32 = 100_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let squares: Vec<u8> = (0..LENGTH).map(|i| (i.wrapping_mul(i) >> 3) as u8).collect();
    let bytes = DeviceBuffer::from_host(&stream, &squares)?;
    let counts = DeviceBuffer::<u32>::zeroed(&stream, 256)?.cast_elem::<DeviceAtomicU32>();

    module.histogram(&stream, LaunchConfig::for_num_elems(LENGTH), &bytes, &counts)?;

    let mut expected = [0; 256];
    for byte in squares {
        expected[usize::from(byte)] += 1;
    }
    assert_eq!(counts.cast_elem::<u32>().to_host_vec(&stream)?, expected);
    println!("PASSED: all {LENGTH} bytes counted");
    Ok(())
}
