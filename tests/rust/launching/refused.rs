//! Each line that ends in a comment must have an error with those words, and no other line may have one.

use cuda_async::device_operation::DeviceOperation;
use cuda_core::{CudaStream, DeviceBuffer, LaunchConfig, LaunchConfig1D, LaunchConfig2D};
use cuda_device::{DisjointSlice, Runtime2DIndex, kernel, launch_contract};
use cuda_host::{RowWidth, cuda_launch, cuda_launch_async, cuda_module};

pub struct Unique;
type Rows = Runtime2DIndex;
type Buffer = DeviceBuffer<f32>;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn copy(_from: &[f32], _to: DisjointSlice<f32>) {}

    #[kernel]
    pub fn rows(_to: DisjointSlice<f32, Runtime2DIndex>) {}

    #[kernel]
    pub fn call<F: Fn() -> f32>(_function: F) {}

    #[kernel]
    pub fn look(_at: Option<&f32>) {}

    #[kernel]
    pub unsafe fn risky() {}

    #[kernel]
    #[launch_contract(domain = 1)]
    pub fn contracted<const N: usize>() {}

    #[kernel]
    pub fn aliased(_to: DisjointSlice<f32, Rows>) {}

    #[kernel]
    pub fn unique(_value: Unique) {}
}

#[cuda_module(option)] // error: takes no arguments
mod with_an_option {}

#[cuda_module] // error: belongs on an inline module
fn not_a_module() {}

type Module = kernels::LoadedModule;

fn types(module: &Module, stream: &CudaStream, config: LaunchConfig, a: &mut Buffer, b: &mut DeviceBuffer<u32>) {
    let _ = module.copy(stream, config, b, a); // error: mismatched types
    let _ = module.copy(stream, config, &[1.0], a); // error: mismatched types
    let _ = module.copy(stream, config, a, &*a); // error: mismatched types
    let _ = module.copy(stream, config, a); // error: takes 4 arguments
    let _ = module.copy_async(config, b, a); // error: type mismatch
    let _ = module.aliased(stream, config, a); // error: has a row width
    let _ = module.rows(stream, config, RowWidth::new(b, 1)); // error: RowWidth::new
}

fn ownership(module: &Module, stream: &CudaStream, config: LaunchConfig, a: Buffer, b: Buffer, c: Buffer) {
    let _ = module.unique(stream, config, Unique); // error: not `Copy`
    let _ = module.copy_async_owned(config, a, std::sync::Arc::new(b)); // error: KernelSliceArgMut
    let _ = module.rows_async(config, c); // error: RowWidth::new
}

fn captures(module: &Module, stream: &CudaStream, config: LaunchConfig, weights: Vec<f32>) {
    let _ = module.call(stream, config, move || weights[0]); // error: not `Copy`
}

fn contracts(module: &Module, stream: &CudaStream, config: LaunchConfig) {
    let _ = module.contracted::<1>(stream, config); // error: mismatched types
    let _ = module.prepare_contracted::<1>(LaunchConfig2D::new((1, 1), (1, 1), 0)); // error: mismatched types
    let launch = module.prepare_contracted::<1>(LaunchConfig1D::new(1, 1, 0)).unwrap();
    let _ = module.contracted::<2>(stream, &launch); // error: mismatched types
}

fn safety(module: &Module, stream: &CudaStream, config: LaunchConfig) {
    let _ = module.risky(stream, config); // error: unsafe
    let _ = module.risky_async(config); // error: unsafe
    let _ = module.contracted_unchecked::<1>(stream, config); // error: unsafe
    let module = module.as_cuda_module();
    let _ = cuda_launch! { kernel: kernels::copy, stream: stream, module: module, config: config }; // error: unsafe
    let _ = cuda_launch_async! { kernel: kernels::copy, module: module, config: config }; // error: unsafe
}

fn borrows(module: &Module, stream: &CudaStream, config: LaunchConfig, mut a: Buffer, mut b: Buffer) {
    let _ = module.copy(stream, config, &a, &mut a); // error: also borrowed as immutable
    let operation = module.copy_async(config, &a, &mut b).unwrap().and_then(cuda_async::device_operation::value);
    drop(a); // error: because it is borrowed
    let _ = operation.sync();

    let rows = module.rows_async(config, RowWidth::new(&mut b, 1)).unwrap().into_future();
    drop(b); // error: because it is borrowed
}

fn lifetimes(module: &Module, config: LaunchConfig) {
    let (call, look);
    {
        let (first, second, third) = (1.0, 2.0, 3.0);
        call = module.call_async(config, || first); // error: does not live long enough
        look = module.look_async(config, Some(&second)); // error: does not live long enough
        let _ = module.call_async_owned(config, || third); // error: may outlive
    }
    let _ = (call.unwrap().sync(), look.unwrap().sync());
}

fn fields() {
    cuda_launch! { kernel: kernels::copy, module: module, config: config }; // error: needs `stream: ...`
    cuda_launch! { kernel: a, kernel: b }; // error: given twice
    cuda_launch_async! { stream: stream }; // error: the fields are kernel, module, config, args
    cuda_launch! { args: (a, b) }; // error: expected `args: [
    cuda_launch! { kernel: 3 }; // error: the path of a kernel
}
