use core::sync::atomic::{AtomicU32, Ordering};
use cuda_device::{DisjointSlice, kernel, thread};

fn third(xs: &[u32], at: usize) -> u32 {
    xs[at + 3] // index
}

#[kernel]
pub fn panics(how: u32, xs: &[u32], mut out: DisjointSlice<u32>) {
    let Some((result, index)) = out.get_mut_indexed() else { return };
    let (i, x) = (index.get(), xs[index.get()]);
    *result = match how {
        0 => third(xs, i),                         // call
        1 => 100 / (x - 5),                        // divide
        2 => x.checked_sub(1).unwrap(),            // unwrap
        3 => x.checked_sub(1).expect("{é} \""),    // expect
        4 => xs[2..2 * i].len() as u32,            // range
        5 => u8::try_from(x * 40).unwrap().into(), // result
        9 => "é"[i.min(1)..].len() as u32,         // string
        _ => x,
    };
    assert!(how != 6 || x != 5, "{x} is {{not}} allowed"); // assert
    assert_eq!(how == 7, how == 7 && x != 5); // equal
}

/// All wait for the last thread, which panics first if `xs` is short.
#[kernel]
pub fn deserts(xs: &[u32], flag: &AtomicU32) {
    if thread::threadIdx_x() == 63 {
        flag.store(xs[63], Ordering::Release); // deserts
    }
    while flag.load(Ordering::Acquire) == 0 {
        thread::sync_threads();
    }
}

#[kernel]
pub fn allocates(mut out: DisjointSlice<usize>) {
    if let Some((length, index)) = out.get_mut_indexed() {
        *length = core::hint::black_box(vec![0u8; index.get()]).len(); // heap
    }
}

#[kernel]
pub fn prints() {
    println!("hello"); // print
}

#[kernel]
pub fn converts(xs: &[u64], mut out: DisjointSlice<f64>) {
    if let Some((wide, _)) = out.get_mut_indexed() {
        *wide = (u128::from(xs[0]) * u128::from(xs[1])) as f64; // wide
    }
}

#[kernel]
pub fn assembles() {
    unsafe { core::arch::asm!("nop ; nop") }; // assembly
}

fn descend(depth: u32) {
    if depth > 0 {
        descend(depth / 2);
        descend(depth / 3);
        thread::sync_threads(); // recursive
    }
}

#[kernel]
pub fn waits_within(depth: u32) {
    descend(depth);
}

#[kernel]
pub fn spins_within(flag: &AtomicU32) {
    let wait: fn(&AtomicU32) = |flag| while flag.load(Ordering::Acquire) == 0 {}; // spin
    core::hint::black_box(wait)(flag);
}

#[kernel]
pub fn keeps_per_thread(out: &AtomicU32) {
    thread_local!(static OWN: core::cell::Cell<u32> = const { core::cell::Cell::new(1) });
    out.store(OWN.get(), Ordering::Relaxed); // local
}

#[kernel]
pub fn starts_as_address(out: &AtomicU32) {
    static mut CURRENT: &u32 = &5; // address
    out.store(unsafe { *CURRENT }, Ordering::Relaxed);
}

#[kernel]
pub fn points_to_abort() {
    core::hint::black_box(std::process::abort as fn() -> !)(); // abort
}

struct Link(u32, &'static Link);

static FIRST: Link = Link(1, &SECOND);
static SECOND: Link = Link(2, &FIRST);

#[kernel]
#[rustfmt::skip]
pub fn follows_a_ring(steps: u32, out: &AtomicU32) { // ring
    out.store((0..steps).fold(&FIRST, |link, _| link.1).0, Ordering::Relaxed);
}

#[kernel]
#[rustfmt::skip]
pub fn overflows_the_stack() { // stack
    core::hint::black_box(&mut [0u64; 1 << 22]);
}

type Everyones<'a> = &'a mut [f32];

#[kernel]
pub fn shares(xs: Everyones) {
    xs[0] += 1.0;
}

#[kernel]
pub fn shares_cells(xs: &[core::cell::Cell<f32>]) {
    xs[0].set(1.0);
}
