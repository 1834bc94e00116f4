//! Its first argument names a group of checks. Those that need no one outside to look assert for themselves.

use std::ffi::c_void;
use std::io::BufRead;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};

use cuda_core::__private::Argument;
use cuda_core::simt::{LaunchConfig, memory};
use cuda_core::{CudaContext, CudaStream, DeviceBuffer, DeviceCopy, DriverError, IntoResult, PinnedHostBuffer, sys};
use cuda_device::{ConstantMemory, DisjointSlice, constant, cuda_module, gpu_printf, kernel};

type Outcome = Result<(), DriverError>;

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Pair<T: Copy = u8, const N: usize = 2>
where
    T: PartialEq,
{
    pub(crate) first: T,
    others: [(u16, f32); N],
}

#[derive(Clone, Copy, DeviceCopy)]
struct Wrapped(pub u32);

#[cuda_module]
mod kernels {
    use super::*;

    #[constant]
    static BIAS: ConstantMemory<u32> = ConstantMemory::new(0);

    #[kernel]
    pub fn scale(from: &[u32], factor: u8, mut to: DisjointSlice<u32>) {
        if let Some((element, index)) = to.get_mut_indexed() {
            *element += from[index.get()] * u32::from(factor) + BIAS.get(); // the line that can fail
        }
    }

    #[kernel]
    pub fn tabulate<F: Fn(usize) -> u32 + Copy + Sync>(mut to: DisjointSlice<u32>, function: F) {
        if let Some((element, index)) = to.get_mut_indexed() {
            *element = function(index.get());
        }
    }

    /// It reads an address that the runtime cannot see.
    #[kernel]
    pub unsafe fn peek(hidden: u64, to: *mut u32) {
        unsafe { *to = *(hidden as *const u32) };
        gpu_printf!("kernel\n");
    }
}

struct Setup {
    context: Arc<CudaContext>,
    stream: Arc<CudaStream>,
    module: kernels::LoadedModule,
}

const N: usize = 1000;
const ALL: LaunchConfig = LaunchConfig::for_num_elems(N as u32);
const ONE: LaunchConfig = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

fn multiples(factor: u32) -> Vec<u32> {
    (0..N as u32).map(|i| i * factor).collect()
}

#[track_caller]
fn refused<T>(result: Result<T, DriverError>, code: sys::CUresult, words: &str) {
    let error = result.err().expect("an error");
    assert!(error.0 == code && error.to_string().contains(words), "{}: {error}", error.0);
}

#[track_caller]
fn invalid<T>(result: Result<T, DriverError>, words: &str) {
    refused(result, sys::cudaError_enum_CUDA_ERROR_INVALID_VALUE, words);
}

/// Holds back the stream's later work until what it gives is dropped.
fn gate(stream: &CudaStream) -> mpsc::Sender<()> {
    let (opener, closed) = mpsc::channel();
    stream.launch_host_function(move || assert!(closed.recv().is_err())).unwrap();
    opener
}

fn devices(Setup { context, .. }: &Setup) -> Outcome {
    assert!(context.compute_capability()? >= (8, 0) && context.multiprocessor_count()? > 0);
    assert_eq!(context.attribute(sys::CUdevice_attribute_enum_CU_DEVICE_ATTRIBUTE_WARP_SIZE)?, 32);
    assert_eq!(context.supports_cluster_launch()?, context.compute_capability()? >= (9, 0));
    assert!(context.supports_cooperative_launch()? && context.max_threads_per_multiprocessor()? >= 1024);
    assert!(context.max_opt_in_shared_memory_per_block()? > 48 << 10);
    assert!(!context.device_name()?.is_empty());
    refused(CudaContext::new(99), sys::cudaError_enum_CUDA_ERROR_INVALID_DEVICE, "no device 99");
    let (mut free, mut total) = (0, 0);
    unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) }.result()?;
    assert!(0 < free && free <= total);
    assert_eq!(format!("{:?}", DriverError(500)), "CUDA_ERROR_NOT_FOUND");
    Ok(())
}

fn buffers(Setup { context, stream, .. }: &Setup) -> Outcome {
    let pairs: [Pair; 3] = [Pair { first: 7, others: [(1, 0.5), (2, -1.0)] }; 3];
    assert_eq!(DeviceBuffer::from_host(stream, &pairs)?.to_host_vec(stream)?, pairs);
    assert_eq!(DeviceBuffer::<Wrapped>::zeroed(stream, 1)?.to_host_vec(stream)?[0].0, 0);
    assert!(DeviceBuffer::<f64>::from_host(stream, &[])?.to_host_vec(stream)?.is_empty());
    let bytes = DeviceBuffer::from_host(stream, &[1u8, 0, 2, 0, 3, 0])?;
    let bytes = bytes.cast_chunks::<u32>().expect_err("six bytes");
    assert_eq!(bytes.cast_chunks::<u16>().unwrap().to_host_vec(stream)?, [1, 2, 3]);
    refused(DeviceBuffer::<u8>::zeroed(stream, 1 << 60), sys::cudaError_enum_CUDA_ERROR_OUT_OF_MEMORY, "allocate");
    invalid(DeviceBuffer::<u64>::zeroed(stream, usize::MAX), "more bytes");

    let side = context.new_stream()?;
    let (up, mut down) = (PinnedHostBuffer::from_slice(context, &multiples(3))?, PinnedHostBuffer::zeroed(context, N)?);
    let (mut first, mut second) = (DeviceBuffer::zeroed(&side, N)?, DeviceBuffer::zeroed(&side, N)?);
    let (mut pageable, closed) = ([9u32], gate(&side));
    unsafe {
        first.copy_from_pinned_host_async(&side, &up)?;
        drop(up);
        second.copy_from_device_async(&first, &side)?;
        memory::memcpy_htod_async(second.cu_deviceptr(), pageable.as_ptr(), 4, side.cu_stream())?;
        pageable.fill(8);
        second.copy_to_pinned_host_async(&side, &mut down)?;
    }
    drop(closed);
    side.synchronize()?;
    assert_eq!((down[0], &down[1..]), (9, &multiples(3)[1..]));

    let (raw, address) = (stream.cu_stream(), first.cu_deviceptr());
    unsafe {
        sys::cuMemsetD32Async(address + 4, 0x0102_0304, 2, raw).result()?;
        assert_eq!(first.to_host_vec(stream)?[..4], [0, 0x0102_0304, 0x0102_0304, 9]);
        invalid(sys::cuMemsetD8Async(address + 1, 0, 4 * N, raw).result(), "4,000 bytes from offset 1 ");
        invalid(memory::free_sync(address + 4), "not the start");
        drop(first);
        invalid(memory::memcpy_dtoh_async(pageable.as_mut_ptr(), address, 4, raw), "has been freed");
    }
    Ok(())
}

fn launches(Setup { context, stream, module }: &Setup) -> Outcome {
    let (from, mut to) = (DeviceBuffer::from_host(stream, &multiples(1))?, DeviceBuffer::zeroed(stream, N)?);
    for factor in [1, 2, 2, 3] {
        module.scale(stream, ALL, &from, factor, &mut to)?;
    }
    module.scale(stream, LaunchConfig::for_num_elems(0), &from, 1, &mut to)?;
    module.scale(stream, ALL, &DeviceBuffer::zeroed(stream, 0)?, 1, &mut DeviceBuffer::zeroed(stream, 0)?)?;
    assert_eq!(to.to_host_vec(stream)?, multiples(8));
    for bias in 1..4 {
        // Each new buffer is likely to have the address of the last.
        let mut fresh = DeviceBuffer::zeroed(stream, N)?;
        module.set_bias(stream, &bias)?;
        module.scale(stream, ALL, &from, 0, &mut fresh)?;
        assert_eq!(fresh.to_host_vec(stream)?, [bias; N]);
    }
    module.set_bias(stream, &0)?;

    let shaped = |grid_dim, block_dim| LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 };
    invalid(module.scale(stream, shaped((1, 1, 1), (2048, 1, 1)), &from, 1, &mut to), "at most 1024 threads");
    invalid(module.scale(stream, shaped((1, 1, 1), (0, 1, 1)), &from, 1, &mut to), "no threads");
    invalid(module.scale(stream, shaped((4, 2, 1), (256, 1, 1)), &from, 1, &mut to), "`scale`");

    let own = context.load_module_from_file("whatever.ptx")?;
    refused(own.load_function("scales"), sys::cudaError_enum_CUDA_ERROR_NOT_FOUND, "kernels::scale`");
    assert_eq!(own.get_global("BIAS")?.1, 4);
    let function = own.load_function("scale")?;
    assert!(function.max_active_blocks_per_multiprocessor(256, 0)? >= 4);
    assert_eq!((function.max_threads_per_block()?, function.required_cluster_dimensions()?), (1024, None));
    let raw = |words: &[u64]| {
        let mut pointers: Vec<_> = words.iter().map(|word| word as *const u64 as *mut c_void).collect();
        unsafe { cuda_core::launch_kernel_on_stream(&function, ALL.grid_dim, ALL.block_dim, 0, stream, &mut pointers) }
    };
    let (a, b, n) = (from.cu_deviceptr(), to.cu_deviceptr(), N as u64);
    raw(&[a, n, 2, b, n])?;
    assert_eq!(to.to_host_vec(stream)?, multiples(10));
    invalid(raw(&[a, n, 2, b]), "takes 5 pointers");
    invalid(raw(&[a, n, 2, b + 4, n]), "`to` of `scale` takes 4,000 bytes from offset 4 ");
    invalid(raw(&[a + 2, 9, 2, b, n]), "not aligned");
    invalid(raw(&[b + 8, 9, 2, b, n]), "shares memory with `from`");
    invalid(raw(&[multiples(1).as_ptr() as u64, n, 2, b, n]), "not in the device's memory");
    let (id, word) = (cuda_core::__private::kernel_of(&function), Argument { address: (&raw const n).cast(), size: 8 });
    invalid(unsafe { cuda_core::__private::launch(stream, id, ALL, &[word; 3]) }, "takes 16 bytes, and was given 8");
    drop(from);
    invalid(raw(&[a, n, 2, b, n]), "has been freed");
    Ok(())
}

fn borrowed_captures(Setup { context, module, .. }: &Setup) -> Outcome {
    let stream = context.new_stream()?;
    let (mut to, mut table, calls) = (DeviceBuffer::zeroed(&stream, N)?, multiples(1), AtomicU32::new(0));
    for factor in [2, 3] {
        let (slice, one, other) = (&table[..], &calls, &calls);
        module.tabulate(&stream, ALL, &mut to, move |i| {
            if i % 2 == 0 { one } else { other }.fetch_add(1, Ordering::Relaxed);
            slice[i] * factor
        })?;
        table.iter_mut().for_each(|each| *each *= 5);
    }
    assert_eq!((to.to_host_vec(&stream)?, calls.into_inner()), (multiples(15), 2 * N as u32));
    invalid(module.tabulate(&stream, ALL, &mut to, |_| table.len() as u32), "holds addresses itself");
    let mut pinned = PinnedHostBuffer::from_slice(context, &[7u32])?;
    for expected in [7, 8] {
        // Not a gate: the first launch loads code, for which a GPU's driver waits until the stream is idle.
        stream.launch_host_function(|| std::thread::sleep(std::time::Duration::from_millis(20)))?;
        let borrowed = &pinned[0];
        module.tabulate(&stream, ALL, &mut to, move |_| *borrowed)?;
        pinned[0] += 1;
        assert_eq!(to.to_host_vec(&stream)?[0], expected);
    }
    let signalling = f32::from_bits(0x7f80_0001);
    module.tabulate(&stream, ALL, &mut to, move |_| signalling.to_bits())?;
    assert_eq!(to.to_host_vec(&stream)?[0], 0x7f80_0001);
    Ok(())
}

fn streams(Setup { context, stream, module }: &Setup) -> Outcome {
    let (one, other) = (stream.fork()?, context.new_stream()?);
    let from = DeviceBuffer::from_host(stream, &multiples(1))?;
    let (mut middle, mut to) = (DeviceBuffer::zeroed(stream, N)?, DeviceBuffer::zeroed(stream, N)?);
    let timed = Some(sys::CUevent_flags_enum_CU_EVENT_DEFAULT);
    let (start, closed) = (one.record_event(timed)?, gate(&one));
    module.scale(&one, ALL, &from, 2, &mut middle)?;
    module.scale(&other, ALL, &middle, 3, &mut to)?; // which no event orders
    let end = other.record_event(timed)?;
    drop((from, middle, one));
    std::thread::sleep(std::time::Duration::from_millis(20));
    assert!(!end.query()? && !other.query()?);
    drop(closed);
    assert!(start.elapsed_ms(&end)? > 10.0 && end.query()?);
    assert_eq!(to.to_host_vec(stream)?, multiples(6));
    let untimed = other.record_event(None)?;
    refused(start.elapsed_ms(&untimed), sys::cudaError_enum_CUDA_ERROR_INVALID_HANDLE, "timing disabled");

    let ((sender, receiver), same) = (mpsc::channel(), other.clone());
    other.launch_host_function(move || {
        drop(to);
        sender.send(same.synchronize()).unwrap()
    })?;
    stream.join(&other)?;
    stream.synchronize()?;
    refused(receiver.try_recv().unwrap(), sys::cudaError_enum_CUDA_ERROR_NOT_PERMITTED, "host function");

    std::thread::scope(|scope| {
        for (factor, own) in (1..).zip([stream.clone(), stream.clone(), other.clone(), stream.fork()?]) {
            scope.spawn(move || {
                let mut to = DeviceBuffer::zeroed(&own, N).unwrap();
                for _ in 0..20 {
                    module
                        .scale(&own, ALL, &DeviceBuffer::from_host(&own, &multiples(1)).unwrap(), factor, &mut to)
                        .unwrap();
                }
                assert_eq!(to.to_host_vec(&own).unwrap(), multiples(20 * u32::from(factor)));
            });
        }
        Ok(())
    })
}

fn fail(Setup { module, .. }: &Setup, stream: &CudaStream) -> Outcome {
    module.scale(stream, ALL, &DeviceBuffer::zeroed(stream, N - 1)?, 1, &mut DeviceBuffer::zeroed(stream, N)?)
}

fn faults(setup @ Setup { context, stream, .. }: &Setup) -> Outcome {
    let is_told = |result| refused(result, sys::cudaError_enum_CUDA_ERROR_LAUNCH_FAILED, "// the line that can fail");
    fail(setup, stream)?;
    fail(setup, stream)?;
    is_told(stream.synchronize());
    context.synchronize()?;

    // Whoever waits first is told, and so are the launch's own thread and stream.
    let side = context.new_stream()?;
    fail(setup, stream)?;
    std::thread::scope(|scope| scope.spawn(|| is_told(context.synchronize())).join()).unwrap();
    is_told(side.synchronize());
    fail(setup, &side)?;
    stream.join(&side)?;
    is_told(stream.synchronize());
    stream.synchronize()?;
    is_told(side.synchronize());
    context.synchronize()
}

fn hidden_addresses(Setup { context, module, .. }: &Setup) -> Outcome {
    // It is large, so that the system takes it back as soon as it is freed.
    let (stream, count) = (context.new_stream()?, 10 << 20);
    let (secret, to) =
        (DeviceBuffer::from_host(&stream, &vec![42u32; count])?, DeviceBuffer::<u32>::zeroed(&stream, 1)?);
    let peek = || unsafe { module.peek(&stream, ONE, secret.cu_deviceptr(), to.cu_deviceptr() as *mut u32) };
    println!("before");
    peek()?;
    stream.synchronize()?;
    println!("between");
    let closed = gate(&stream);
    peek()?;
    drop(secret);
    let _other = DeviceBuffer::<u32>::zeroed(&context.default_stream(), count)?;
    drop(closed);
    assert_eq!(to.to_host_vec(&stream)?, [42]);
    println!("after");
    Ok(())
}

fn tensor_maps(Setup { stream, .. }: &Setup) -> Outcome {
    let matrix = DeviceBuffer::<f32>::zeroed(stream, 64 * 64)?;
    let encode = |rows: u64, width: u32| unsafe {
        let (mut map, address) = (std::mem::MaybeUninit::<sys::CUtensorMap>::uninit(), matrix.cu_deviceptr() as _);
        let (extents, strides, tile, steps) = ([64, rows], [256], [width, 8], [1, 1]);
        let (e, s, t, p) = (extents.as_ptr(), strides.as_ptr(), tile.as_ptr(), steps.as_ptr());
        let float = sys::CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
        (sys::cuTensorMapEncodeTiled(map.as_mut_ptr(), float, 2, address, e, s, t, p, 0, 0, 0, 0), map)
            .result()
            .map(|map| map.assume_init())
    };
    assert_eq!(encode(64, 16)?.opaque[0], matrix.cu_deviceptr());
    invalid(encode(64, 3), "multiple of 16 bytes");
    invalid(encode(65, 16), "has only 16,384");
    Ok(())
}

fn main() -> Outcome {
    let context = CudaContext::new(0)?;
    let setup = &Setup { stream: context.default_stream(), module: kernels::load(&context).unwrap(), context };
    let arguments: Vec<String> = std::env::args().collect();
    match arguments[1].as_str() {
        "checks" => {
            for check in [devices, buffers, launches, borrowed_captures, streams, faults, hidden_addresses, tensor_maps]
            {
                check(setup)?;
            }
            print!("all checked");
            fail(setup, &setup.stream)?;
            setup.stream.synchronize()?;
        }
        "unseen" => {
            fail(setup, setup.context.new_stream()?.as_ref())?;
            std::process::exit(0);
        }
        "host" => unsafe { kernels::peek(std::hint::black_box(&0u32) as *const u32 as u64, &mut 0) },
        "stall" => {
            let stream = setup.context.new_stream()?;
            let _closed = gate(&stream);
            let stack = std::hint::black_box([1u8; 3 << 20]);
            println!("{arguments:?} {:?} {}", std::io::stdin().lock().lines().next(), stack[1 << 20]);
            stream.synchronize()?;
        }
        other => panic!("no checks are called {other}"),
    }
    Ok(())
}
