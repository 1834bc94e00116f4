//! Checks `cuda_async` and kernel families. Each check prints its name when it has passed.
#![deny(warnings)]

use cuda_async::device_box::DeviceBox;
use cuda_async::device_context::{get_default_device, init_device_contexts, with_cuda_context};
use cuda_async::device_operation::{DeviceOperation, IntoDeviceOperation, empty, value, with_context};
use cuda_async::scheduling_policies::{SchedulingPolicy, SingleStream, StreamPoolRoundRobin};
use cuda_async::{block_on, unzip, zip};
use cuda_core::memory::{malloc_async, memcpy_htod_async};
use cuda_core::{DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, cuda_module, kernel};
use cuda_host::*;
use std::convert::Infallible;
use std::fmt;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

#[cuda_module]
mod kernels {
    use super::*;

    /// It takes a while if `turns` is large, and panics if `from` is short.
    #[kernel]
    pub fn stir(turns: u32, from: &[u32], mut to: DisjointSlice<u32>) {
        if let Some((element, index)) = to.get_mut_indexed() {
            *element += stirred(from[index.get()], turns);
        }
    }
}

fn stirred(start: u32, turns: u32) -> u32 {
    (0..turns).fold(start, |x, _| (x ^ (x >> 7)).wrapping_mul(0x9e37_79b9) >> 1)
}

const CONFIG: LaunchConfig = LaunchConfig::for_num_elems(2);
const LONG: u32 = 3_000_000;

type Module = kernels::LoadedModule;
type Outcome = Result<(), Box<dyn std::error::Error>>;

fn upload(elements: Vec<u32>) -> impl DeviceOperation<Output = DeviceBox<[u32]>> {
    with_context(move |context| unsafe {
        let (stream, bytes) = (context.get_cuda_stream().cu_stream(), size_of_val(&elements[..]));
        let address = malloc_async(stream, bytes).unwrap();
        memcpy_htod_async(address, elements.as_ptr(), bytes, stream).unwrap();
        value(DeviceBox::from_raw_parts(address, elements.len(), context.get_device_id()))
    })
}

fn read(buffer: &DeviceBuffer<u32>) -> Vec<u32> {
    buffer.to_host_vec(&buffer.context().default_stream()).unwrap()
}

fn nothing_runs_until_asked(module: &Module) -> Outcome {
    let (from, mut to) = zip!(upload(vec![1, 2]), upload(vec![10, 20])).sync()?;
    drop(module.stir_async(CONFIG, 0, &from, &mut to)?);
    drop(module.stir_async(CONFIG, 0, &from, &mut to)?.into_future());
    assert_eq!(read(&to), [10, 20]);
    block_on(module.stir_async(CONFIG, 0, &from, &mut to)?)?;
    assert_eq!(read(&to), [11, 22]);
    Ok(())
}

fn combinators(module: &Module) -> Outcome {
    let three = zip!(value(1), empty(|| "two".device_operation()), value(3.0).apply(|x| value(x * 2.0)));
    assert_eq!(three.sync()?, (1, "two", 6.0));

    let stream = with_cuda_context(0, |context| context.new_stream())??;
    let given = value(()).and_then_with_context(|context, ()| value(context.get_cuda_stream().clone()));
    assert!(Arc::ptr_eq(&given.sync_on(&stream)?, &stream));

    // The halves run on different streams, and the source only once.
    let (from, to) = zip!(upload(vec![1, 2]), upload(vec![0, 0])).sync()?;
    let (left, right) = unzip!(module.stir_async_owned(CONFIG, 0, from, to)?);
    assert_eq!((read(&*right.sync()?), read(&*block_on(left)?)), (vec![1, 2], vec![1, 2]));
    Ok(())
}

fn pipelines_on_many_threads_share_a_buffer_that_they_drop(module: &Module) -> Outcome {
    let shared = upload(vec![5, 6]).arc().sync()?;
    let start = |number: u32| {
        let (module, shared) = (module.clone(), shared.clone());
        let future = upload(vec![number; 2])
            .and_then(move |to| module.stir_async_owned(CONFIG, 10_000, shared, to).unwrap())
            .and_then(|(_, to)| value(to))
            .into_future();
        std::thread::spawn(move || block_on(future))
    };
    let threads: Vec<_> = (0..6).map(start).collect();
    drop(shared);
    for (number, thread) in (0..).zip(threads) {
        assert_eq!(read(&*thread.join().unwrap()?), [5, 6].map(|x| stirred(x, 10_000) + number));
    }
    Ok(())
}

struct Signal(mpsc::Sender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

fn one_wake_is_enough(module: &Module) -> Outcome {
    let (from, mut to) = zip!(upload(vec![1, 2]), upload(vec![0, 0])).sync()?;
    let (sender, wakes) = mpsc::channel();
    let waker = Waker::from(Arc::new(Signal(sender)));
    {
        let mut future = pin!(module.stir_async(CONFIG, LONG, &from, &mut to)?.into_future());
        let mut poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
        let mut state = poll();
        if state.is_pending() {
            wakes.recv()?;
            state = poll();
        }
        assert_eq!(state, Poll::Ready(Ok(())));
    }
    assert!(wakes.try_recv().is_err());
    assert_eq!(read(&to), [1, 2].map(|x| stirred(x, LONG)));
    Ok(())
}

fn dropping_a_running_future_waits(module: &Module) -> Outcome {
    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    let (from, mut to) = zip!(upload(vec![1, 2]), upload(vec![0, 0])).sync()?;
    let operation = module.stir_async(CONFIG, LONG, &from, &mut to)?.and_then_with_context(|context, ()| {
        value(context.get_cuda_stream().launch_host_function(|| HAS_ENDED.store(true, SeqCst)).unwrap())
    });
    let _ = pin!(operation.into_future()).poll(&mut Context::from_waker(Waker::noop()));
    assert!(HAS_ENDED.load(SeqCst));
    Ok(())
}

fn errors_reach_the_caller(module: &Module) -> Outcome {
    let (short, mut to) = zip!(upload(vec![1]), upload(vec![0, 0])).sync()?;
    let fault = block_on(module.stir_async(CONFIG, 0, &short, &mut to)?).unwrap_err();
    assert!(fault.to_string().contains("operations.rs"), "{fault}");
    assert_eq!(value("told once").sync(), Ok("told once"));
    assert!(module.stir_async(CONFIG, 0, &short, &mut to)?.sync().is_err());

    let two_rows = LaunchConfig { grid_dim: (1, 2, 1), ..CONFIG };
    let refused = module.stir_async(two_rows, 0, &short, &mut to)?;
    assert!(refused.and_then(|()| -> cuda_async::device_operation::Value<()> { unreachable!() }).sync().is_err());

    assert!(init_device_contexts(4096, 1).is_err() && kernels::load_async(4096).is_err());
    assert_eq!((get_default_device(), value(1).sync()), (0, Ok(1)));
    Ok(())
}

fn policies(module: &Module) -> Outcome {
    let context = module.as_cuda_module().context();
    let stream = || with_context(|context| value(context.get_cuda_stream().cu_stream() as usize));
    let (mut pool, mut single) = (StreamPoolRoundRobin::new(0, 2), SingleStream::new());
    assert!(pool.sync(stream()).is_err() && stream().schedule(&single).is_err());
    pool.init(context)?;
    single.init(context)?;
    let turns = [pool.sync(stream())?, block_on(stream().schedule(&pool)?)?, pool.sync(stream())?];
    assert!(turns[0] != turns[1] && turns[0] == turns[2]);
    assert_eq!(single.sync(stream())?, block_on(stream().schedule(&single)?)?);
    Ok(())
}

/// A variant's metadata is a number that must divide the length.
type Variant = KernelVariant<char, (), u32>;
struct Length(u32);
struct LastChoice(Option<char>);

impl KernelProblem<Variant> for Length {
    type Rejection = fmt::Error;

    fn validate(&self, variant: &Variant) -> fmt::Result {
        if self.0 % variant.metadata() == 0 { Ok(()) } else { Err(fmt::Error) }
    }
}

impl KernelSelectionCache<Length, char> for LastChoice {
    type Error = Infallible;

    fn lookup(&mut self, _: KernelFamilyId, _: &Length) -> Result<Option<char>, Infallible> {
        Ok(self.0)
    }

    fn store(&mut self, _: KernelFamilyId, _: &Length, id: &char) -> Result<(), Infallible> {
        self.0 = Some(*id);
        Ok(())
    }
}

fn families(_: &Module) -> Outcome {
    use {KernelSelectionError::*, SelectionMode::*, SelectionSource::*};

    let [a, b] = [Variant::new('a', (), 2), Variant::new('b', (), 4)];
    let repeated = KernelFamilyBuildError::DuplicateVariantId { first_index: 0, duplicate_index: 2 };
    assert_eq!(KernelFamily::try_new("copy", 1, [a, b, a]).err(), Some(repeated));
    assert_eq!(KernelFamily::try_new(" ", 1, [a]).err(), Some(KernelFamilyBuildError::EmptyFamilyName));
    let (family, mut cache) = (KernelFamily::try_new("copy", 3, [a, b])?, LastChoice(None));
    assert_eq!(family.id().to_string(), "copy@3");

    let mut select = |length, mode, insisted: Option<char>| {
        let mut widest = |_, _: &Length, eligible: &[&Variant]| {
            Ok::<_, Infallible>(insisted.unwrap_or(*eligible[eligible.len() - 1].id()))
        };
        family.select(&Length(length), mode, &mut widest, &mut cache).map(|it| (*it.variant().id(), it.source()))
    };
    assert_eq!(select(6, Auto, Some('b')), Err(SelectorReturnedIneligibleVariant { id: 'b' }));
    assert_eq!(select(6, Auto, Some('z')), Err(SelectorReturnedUnknownVariant { id: 'z' }));
    assert_eq!(select(8, Auto, None), Ok(('b', Selector)));
    assert_eq!(select(8, Force('a'), None), Ok(('a', Override)));
    assert_eq!(select(8, Auto, None), Ok(('b', Cache)));
    assert_eq!(select(6, Auto, None), Ok(('a', Selector)));
    assert_eq!(select(6, Force('b'), None), Err(IneligibleForcedVariant { id: 'b', rejection: fmt::Error }));
    assert_eq!(select(6, Force('z'), None), Err(UnknownForcedVariant { id: 'z' }));
    assert_eq!(select(7, Auto, None), Err(NoEligibleVariants { family: family.id(), variant_count: 2 }));
    Ok(())
}

fn tiles(_: &Module) -> Outcome {
    let (matrix, mut tiled): (Vec<u16>, _) = ((0..16 * 24).collect(), [0; 16 * 24]);
    to_k_major_f16(&matrix, &mut tiled, 16, 24);
    assert_eq!([0, 1, 8, 64, 128, 383].map(|at| tiled[at]), [0, 1, 24, 8 * 24, 8, 383]);
    to_mn_major_f16(&matrix, &mut tiled, 16, 24);
    assert_eq!([0, 1, 8, 64, 128, 383].map(|at| tiled[at]), [0, 24, 1, 8 * 24, 8, 383]);
    Ok(())
}

fn main() -> Outcome {
    init_device_contexts(0, 1)?;
    let module = kernels::load_async(0)?;
    macro_rules! check {
        ($($check:ident),*) => {$(
            $check(&module)?;
            println!(stringify!($check));
        )*};
    }
    check!(
        nothing_runs_until_asked,
        combinators,
        pipelines_on_many_threads_share_a_buffer_that_they_drop,
        one_wake_is_enough,
        dropping_a_running_future_waits,
        errors_reach_the_caller,
        policies,
        families,
        tiles
    );
    Ok(())
}
