//! Checks what `#[cuda_module]` and `cuda_launch!` generate. Each check prints its name when it has passed.
#![deny(warnings)]

use cuda_async::device_operation::DeviceOperation;
use cuda_core::LaunchContractError::*;
use cuda_core::{CudaContext, CudaStream, DeviceBuffer, DeviceCopy, LaunchConfig, LaunchConfig1D};
use cuda_device::{
    ConstantMemory, DisjointSlice, Runtime2DIndex, Uniform, constant, kernel, launch_bounds, launch_contract,
};
use cuda_host::{RowWidth, RowWidthOwned, cuda_launch, cuda_launch_async, cuda_module, load_kernel_module};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Padded {
    small: u8,
    large: u64,
}

#[cuda_module]
mod kernels {
    #![allow(clippy::all)]
    use super::*;

    /// Generated code must not depend on what these names mean.
    #[allow(dead_code)]
    type Result = ();
    const LEAST: u64 = if 1 < 2 { 1 } else { 2 };

    #[constant]
    static BIAS: ConstantMemory<[u64; 2]> = ConstantMemory::UNINIT;

    #[kernel]
    pub fn mixed<'a>(
        stream: u8,
        config: Padded,
        launch: &'a [u64],
        (r#in, _): (u16, f32),
        mut out: DisjointSlice<'a, u64>,
    ) {
        if let Some((element, index)) = out.get_mut_indexed() {
            let small = u64::from(stream) + u64::from(config.small) + u64::from(r#in);
            *element = small * LEAST + config.large + launch[index.get()] + BIAS.get()[1];
        }
    }

    #[cfg(any())]
    #[kernel]
    pub fn mixed(absent: Missing) {}

    /// Its name wins over the method that `mixed` would get.
    #[kernel]
    pub fn mixed_async() {}

    #[kernel]
    pub fn apply<T: Copy, F, const TIMES: usize>(function: F, mut data: DisjointSlice<T>)
    where
        F: Fn(T, usize) -> T,
    {
        if let Some((element, _)) = data.get_mut_indexed() {
            *element = (0..TIMES).fold(*element, function);
        }
    }

    #[kernel]
    #[launch_contract(domain = 1, block = (4, 1, 1), dynamic_shared = 0, requires = (out.len() >= (n - 1) * 2 + 2))]
    pub fn contracted<F: Fn(u32) -> u32 + Copy>(function: F, n: Uniform<u32>, mut out: DisjointSlice<u32>) {
        if let Some((element, _)) = out.get_mut_indexed() {
            *element = function(n.get());
        }
    }

    #[launch_bounds(64)]
    #[launch_contract(domain = 1, dynamic_shared_range = (16, 64))]
    #[kernel]
    pub fn bounded() {}

    pub mod bridge {
        pub mod inner {
            use crate::*;

            macro_rules! nothing {
                () => {};
            }
            nothing!();

            #[kernel]
            pub fn widths(mut out: DisjointSlice<u32, Runtime2DIndex>) {
                let width = out.row_width();
                if let Some((element, _)) = out.get_mut_indexed() {
                    *element = width;
                }
            }
        }
    }
}

macro_rules! filling {
    ($visibility:vis $name:ident, $element:ty, $output:ty, $more:item) => {
        #[cuda_module]
        mod made_by_a_macro {
            use super::*;

            $more

            #[kernel]
            $visibility unsafe fn $name(from: *const $element, to: $output) {
                to[cuda_device::thread::index_1d().get()] = unsafe { *from } + EXTRA;
            }
        }
    };
}
filling!(pub fill, u32, &mut [u32], const EXTRA: u32 = 1;);

#[kernel]
fn outside_any_module<const STEP: u32>(mut data: DisjointSlice<u32>) {
    if let Some((element, _)) = data.get_mut_indexed() {
        *element += STEP;
    }
}

const FOUR: LaunchConfig = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (4, 1, 1), shared_mem_bytes: 0 };
const SQUARE: LaunchConfig = LaunchConfig { block_dim: (2, 2, 1), ..FOUR };

struct Bench {
    stream: Arc<CudaStream>,
    module: kernels::LoadedModule,
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

impl Bench {
    fn upload<T: DeviceCopy>(&self, elements: [T; 4]) -> DeviceBuffer<T> {
        DeviceBuffer::from_host(&self.stream, &elements).unwrap()
    }

    fn read<T: DeviceCopy>(&self, buffer: &DeviceBuffer<T>) -> Vec<T> {
        buffer.to_host_vec(&self.stream).unwrap()
    }
}

fn arguments_and_constants(bench @ Bench { stream, module }: &Bench) -> Outcome {
    let (input, mut out) = (bench.upload([0, 1, 2, 3]), bench.upload([0; 4]));
    let padded = Padded { small: 20, large: 1 << 40 };
    let expected = |bias: u64| [0, 1, 2, 3].map(|i| (1 << 40) + 720 + i + bias);
    // The constant gets what pinned memory held at the call, though the stream is held up until that has changed.
    let (side, (release, held)) = (stream.fork()?, std::sync::mpsc::channel::<()>());
    let mut pinned = cuda_core::PinnedHostBuffer::from_slice(stream.context(), &[[1, 5000]])?;
    side.launch_host_function(move || _ = held.recv_timeout(std::time::Duration::from_millis(200)))?;
    module.set_bias(&side, &pinned[0])?;
    pinned[0][1] = 0;
    drop(release);
    module.mixed(stream, FOUR, 200, padded, &input, (500, 0.0), &mut out)?;
    assert_eq!(bench.read(&out), expected(5000));

    module.set_bias_blocking(&[1, 9000])?;
    unsafe { module.mixed(stream, FOUR, 200, padded, &input, (500, 0.0), &mut out) }?;
    assert_eq!(bench.read(&out), expected(9000));

    module.set_bias_blocking(&[0, 0])?;
    let (_, out) = module.mixed_async_owned(FOUR, 200, padded, Arc::new(input), (500, 0.0), out)?.sync()?;
    assert_eq!(bench.read(&out), expected(0));
    Ok(module.mixed_async(stream, FOUR)?)
}

fn generics_and_closures(bench @ Bench { stream, module }: &Bench) -> Outcome {
    let (mut data, step) = (bench.upload([1i32, 2, 3, 4]), 10);
    let borrowing = |x: i32, turn: usize| x + step + turn as i32;
    module.apply::<i32, _, 3>(stream, FOUR, borrowing, &mut data)?;
    assert_eq!(bench.read(&data), [34, 35, 36, 37]);
    module.apply_async::<_, _, 3>(FOUR, borrowing, &mut data)?.sync()?;
    assert_eq!(bench.read(&data), [67, 68, 69, 70]);

    type Function = fn(i32, usize) -> i32;
    let names = [kernels::apply_ptx_name::<i32, Function, 1>(), kernels::apply_ptx_name::<i32, Function, 2>()];
    assert!(names[0].starts_with("apply_TID_") && names[0] != names[1]);
    Ok(())
}

fn contracts(bench @ Bench { stream, module }: &Bench) -> Outcome {
    let (mut out, triple) = (bench.upload([0; 4]), |n| 3 * n);
    let launch = module.prepare_contracted_for(&triple, LaunchConfig1D::new(1, 4, 0))?;
    module.contracted(stream, &launch, triple, 2, &mut out)?;
    assert_eq!(bench.read(&out), [6; 4]);
    module.contracted_async(&launch, triple, 1, &mut out)?.sync()?;
    assert_eq!(bench.read(&out), [3; 4]);

    let relation = "out.len() >= (n - 1) * 2 + 2";
    let broken = SizeRequirementViolated { kernel: "contracted", relation, lhs: 4, rhs: 2 * u64::from(u32::MAX) };
    assert_eq!(module.contracted(stream, &launch, triple, u32::MAX, &mut out), Err(broken));
    let unchecked = unsafe { module.contracted_unchecked(stream, FOUR, triple, 3, &mut out) };
    assert!(unchecked.unwrap_err().to_string().contains(relation));
    assert_eq!(bench.read(&out), [3; 4]);
    let owned = module.contracted_async_owned(&launch, triple, 3, out);
    assert!(matches!(owned.err(), Some(SizeRequirementViolated { lhs: 4, rhs: 6, .. })));

    let prepare = |threads, bytes| module.prepare_contracted_for(&triple, LaunchConfig1D::new(1, threads, bytes));
    assert!(matches!(prepare(8, 0), Err(BlockShapeMismatch { required: (4, 1, 1), actual: (8, 1, 1), .. })));
    assert!(matches!(prepare(4, 8), Err(DynamicSharedMemoryExactMismatch { required: 0, actual: 8, .. })));
    let prepare = |blocks, threads, bytes| module.prepare_bounded(LaunchConfig1D::new(blocks, threads, bytes));
    assert!(matches!(prepare(1, 65, 16), Err(BlockThreadsExceedContract { actual: 65, max: 64, .. })));
    assert!(matches!(prepare(1, 64, 65), Err(DynamicSharedMemoryOutsideRange { min: 16, max: 64, .. })));
    assert!(matches!(prepare(u32::MAX, 64, 64), Err(Driver(_))));
    Ok(module.bounded_async(&prepare(1, 64, 64)?).sync()?)
}

fn a_launch_whose_threads_would_collide_is_refused(bench @ Bench { stream, module }: &Bench) -> Outcome {
    let (input, mut out) = (bench.upload([0; 4]), bench.upload([7; 4]));
    let two_rows = LaunchConfig { grid_dim: (1, 2, 1), ..FOUR };
    let refusal = module.mixed(stream, two_rows, 1, Padded { small: 1, large: 1 }, &input, (1, 0.0), &mut out);
    assert!(refusal.unwrap_err().to_string().contains("mixed"));
    assert_eq!(bench.read(&out), [7; 4]);
    Ok(())
}

fn inner_modules_and_row_widths(bench @ Bench { stream, module }: &Bench) -> Outcome {
    let bridge = kernels::bridge::LoadedModule::from_parent(module)?;
    let inner = kernels::bridge::inner::LoadedModule::from_parent(&bridge)?;
    let mut out = bench.upload([0; 4]);
    inner.widths(stream, SQUARE, RowWidth::new(&mut out, 3))?;
    assert_eq!(bench.read(&out), [3, 3, 0, 3]);
    inner.widths_async(SQUARE, RowWidth::new(&mut out, 1))?.sync()?;
    assert_eq!(bench.read(&out), [1, 1, 0, 3]);
    let mut out = inner.widths_async_owned(SQUARE, RowWidthOwned::new(out, 2))?.sync()?.into_buffer();
    assert_eq!(bench.read(&out), [2; 4]);

    let fault = inner.widths(stream, SQUARE, &mut out).and_then(|()| stream.synchronize());
    assert!(fault.unwrap_err().to_string().contains("RowWidth::new"));
    Ok(())
}

fn launching_by_macro(bench @ Bench { stream, .. }: &Bench) -> Outcome {
    use made_by_a_macro::fill;

    let module = load_kernel_module(stream.context(), "methods")?;
    let (from, mut to) = (bench.upload([8u32; 4]), bench.upload([0u32; 4]));
    unsafe { made_by_a_macro::from_module(module.clone())?.fill(stream, FOUR, from.cu_deviceptr() as _, &mut to) }?;
    assert_eq!(bench.read(&to), [9; 4]);

    let mut data = bench.upload([0u32; 4]);
    let factor = 2;
    unsafe {
        cuda_launch! {
            kernel: fill, stream: stream, module: module, config: FOUR, args: [to.cu_deviceptr(), slice_mut(data)]
        }?;
        cuda_launch_async! {
            kernel: kernels::apply::<u32, _, 2>,
            module: &module,
            config: LaunchConfig { block_dim: (3, 1, 1), ..FOUR },
            args: [move |x: u32, _| x * factor, slice_mut(data)],
        }
        .sync()?;
        cuda_launch! {
            args: [slice_mut(data)], kernel: outside_any_module::<5>, stream: stream, module: module, config: FOUR
        }?;
    }
    assert_eq!(bench.read(&data), [45, 45, 45, 15]);

    let too_few = unsafe {
        cuda_launch! { kernel: fill, stream: stream, module: module, config: FOUR, args: [slice(to)] }
    };
    assert!(too_few.unwrap_err().to_string().contains("fill"));
    let in_clusters = unsafe {
        cuda_launch! {
            kernel: kernels::mixed_async, stream: stream, module: module, config: FOUR, cluster_dim: (3, 1, 1)
        }
    };
    assert!(in_clusters.unwrap_err().to_string().contains("cluster"));
    Ok(())
}

fn main() -> Outcome {
    let context = CudaContext::new(0)?;
    let bench = Bench { stream: context.default_stream(), module: kernels::load(&context)? };
    macro_rules! check {
        ($($check:ident),*) => {$(
            $check(&bench)?;
            println!(stringify!($check));
        )*};
    }
    check!(
        arguments_and_constants,
        generics_and_closures,
        contracts,
        a_launch_whose_threads_would_collide_is_refused,
        launching_by_macro,
        inner_modules_and_row_widths
    );
    Ok(())
}
