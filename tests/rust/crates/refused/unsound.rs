//! Safe code that would give two threads, or two references, one element. A comment names the next line's error.

use cuda_device::*;
use std::marker::PhantomData;

#[kernel]
// error: take a `DisjointSlice`, which gives each thread its own elements, or make the kernel an `unsafe fn`
fn shared_slice(out: &mut [f32]) {}

#[kernel]
// error: every thread would hold the same `&'a mut u32` in `total`
fn shared_number<'a>(total: &'a mut u32) {}

#[kernel]
fn two_references(mut out: DisjointSlice<u32>) {
    let first = out.get_mut(thread::index_1d()).unwrap();
    // error: E0499
    let second = out.get_mut(thread::index_1d()).unwrap();
    *first = *second;
}

#[kernel]
fn copied_slice(out: DisjointSlice<u32>) {
    // error: E0599
    let other = out.clone();
}

#[kernel]
fn number_as_index(mut out: DisjointSlice<u32>) {
    // error: `usize` is not this thread's index in `
    out.get_mut(0usize);
    // error: E0608
    out[0] = 1;
}

#[kernel]
fn forged_index() {
    // error: E0624
    let index: ThreadIndex = ThreadIndex::new(0, true);
}

#[kernel]
fn altered_index() {
    let mut index = thread::index_1d();
    // error: E0616
    index.position = 0;
}

struct Impostor;
// error: E0277
impl OwnIndex<Index1D> for Impostor {}

// error: E0277
impl SpaceLayout for Impostor {
    type Data = ();
    const AXES: u32 = 3;
}

#[kernel]
fn index_used_twice(mut a: DisjointSlice<u32>, mut b: DisjointSlice<u32>) {
    let index = thread::index_1d();
    a.get_mut(index);
    // error: E0382
    b.get_mut(index);
}

fn send(_: impl Send) {}

#[kernel]
fn sent_index() {
    // error: cannot be sent between threads safely
    send(thread::index_1d());
}

#[kernel]
fn index_left_in_shared_memory() {
    static mut SLOTS: SharedArray<Option<ThreadIndex<'static>>, 32> = SharedArray::UNINIT;
    // error: E0597
    let index = thread::index_1d();
    unsafe { SLOTS[0] = Some(index) };
}

#[kernel]
fn index_left_in_a_slice<'a>(mut out: DisjointSlice<Option<ThreadIndex<'a>>>) {
    let (slot, _) = out.get_mut_indexed().unwrap();
    // error: E0597
    *slot = Some(thread::index_1d());
}

#[device]
fn returned_index() -> ThreadIndex<'static> {
    // error: E0515
    thread::index_1d()
}

fn index_with_no_scope() -> ThreadIndex<'static> {
    // error: E0308
    thread::index_1d()
}

#[kernel]
fn two_spaces(mut flat: DisjointSlice<u32>, mut wide: DisjointSlice<u32, Index2D<64>>) {
    // error: is not this thread's index in
    flat.get_mut(thread::index_2d::<64>().unwrap());
    // error: is not this thread's index in
    wide.get_mut(thread::index_2d::<32>().unwrap());
    // error: is not this thread's index in
    flat.get_mut(thread::warp_index().unwrap());
}

#[kernel]
fn width_of_the_threads_choosing(mut out: DisjointSlice<u32, Runtime2DIndex>) {
    // error: E0133
    let index = thread::index_2d_runtime(threadIdx_y() as usize + 1).unwrap();
    out.get_mut(index);
}

fn width_chosen_outside_a_kernel(mut out: DisjointSlice<u32, Runtime2DIndex>) {
    // error: is not this thread's index in
    out.get_mut(thread::index_2d_runtime(threadIdx_y() as usize + 1).unwrap());
}

#[kernel(launch_context = context)]
#[launch_contract(domain = 2, coordinates = u32)]
fn tile_width_of_the_threads_choosing(mut out: DisjointSlice<u32, RuntimeRowMajorTiles<1, 1>>) {
    // error: E0133
    out.tile_2d32_rt(coord_2d_u32(context), threadIdx_y() + 1);
}

#[kernel(launch_context = context)]
#[launch_contract(domain = 1, coordinates = u32)]
fn two_runs(mut out: DisjointSlice<u32, LinearTiles<4>>) {
    let mut first = out.tile_thread32(index_1d_u32(context)).unwrap();
    // error: E0499
    out.thread_run32(index_1d_u32(context));
    first.at_const::<0>().write(1);
}

#[kernel(launch_context = context)]
#[launch_contract(domain = 1)]
fn narrow_index_with_no_promise() {
    // error: E0308
    index_1d_u32(context);
}

#[kernel]
fn unsafe_code_with_no_block(pointer: *const u32) {
    // error: E0133
    gpu_printf!("{}", *pointer);
    // error: E0133
    ptx_asm!("exit;");
}

// error: cannot be shared between threads safely
static NOT_MUTABLE: SharedArray<u32, 4> = SharedArray::UNINIT;

fn forged_elements(a: cuda_core::DeviceBuffer<u64>, b: cuda_core::DeviceBuffer<u64>) {
    // error: a buffer cannot be cast to `&u32`
    a.cast_elem::<&u32>();
    // error: a buffer cannot be cast to `
    b.cast_chunks::<DisjointSlice<u32>>();
}

// error: E0200
impl cuda_host::__private::Wrapper for Impostor {
    type Value = u64;
}

fn unset_value() -> &'static u32 {
    // error: E0308
    cuda_core::IntoResult::result((0, std::mem::MaybeUninit::<&u32>::uninit())).map(|value| -> &u32 { value }).unwrap()
}
