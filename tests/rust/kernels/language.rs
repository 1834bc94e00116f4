use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicU64, Ordering};
use cuda_device::{DisjointSlice, SharedArray, kernel, thread};

enum Shape {
    Square(i64),
    Oblong { width: i64, height: i64 },
    Point,
}

impl Shape {
    fn of(x: i64) -> Self {
        match x.rem_euclid(3) {
            0 => Self::Square(x),
            1 => Self::Oblong { width: x, height: x + 2 },
            _ => Self::Point,
        }
    }
}

trait Area {
    fn area(&self) -> i64;
}

impl Area for Shape {
    fn area(&self) -> i64 {
        match *self {
            Self::Square(side) => side * side,
            Self::Oblong { width, height } => width * height,
            Self::Point => 0,
        }
    }
}

struct Counted<'a>(&'a mut i64);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        *self.0 += 1;
    }
}

fn half(x: i64) -> Option<i64> {
    (x % 2 == 0).then_some(x / 2)
}

const PRIMES: [i64; 5] = [2, 3, 5, 7, 11];
static WORDS: [&str; 3] = ["zero", "één", "two"];

#[kernel]
pub fn features(xs: &[i64], mut out: DisjointSlice<[i64; 9]>) {
    let Some((row, index)) = out.get_mut_indexed() else { return };
    let x = xs[index.get()];
    let mut drops = 0;
    for _ in 0..x & 3 {
        let _counted = Counted(&mut drops);
    }
    let mut sorted = [x % 7, 3, -x % 5, x % 11];
    sorted.sort_unstable();
    let mut bytes = [0; 2];
    bytes.copy_from_slice(&(x as u16).to_le_bytes()); // whose instance is in a dependency of `std`
    let word = WORDS[x.rem_euclid(3) as usize];
    *row = [
        Shape::of(x).area(),
        xs.iter().zip(PRIMES).filter(|(a, _)| **a > x).map(|(a, b)| a * b).sum(),
        (|| half(half(x)?))().unwrap_or(-1),
        drops,
        sorted.iter().fold(0, |total, each| total * 31 + each),
        word.chars().count() as i64 * 10 + word.len() as i64 + i64::from(word == "two") * 100,
        ((x as i128).pow(3) * 1_000_000_000_000_000_000 / (x as i128 * 7 + 1_000_003)) as i64,
        core::hint::black_box(x).checked_mul(i64::MAX / 40).map_or(0, |big| big.leading_zeros().into()),
        i64::from(core::str::from_utf8(&bytes).is_ok()),
    ];
}

#[kernel]
pub fn maths(xs: &[f32], mut out: DisjointSlice<[f64; 8]>) {
    let Some((row, index)) = out.get_mut_indexed() else { return };
    let (x, wide) = (xs[index.get()], f64::from(xs[index.get()]));
    *row = [
        (x.sin() + x.tan().atan() + x.exp()).into(),
        wide.abs().sqrt() + wide.cbrt() + wide.hypot(2.0).ln(),
        x.powi(index.get() as i32 % 7 - 3).into(),
        (x % 0.75).into(),
        (x.round() + x.floor() * 10.0).into(),
        ((x * 100.0) as u8).into(),
        x.max(f32::NAN).clamp(-1.0, 1.0).into(),
        (x.to_bits() as u16).into(),
    ];
}

struct Twice(i64);

impl Area for Twice {
    fn area(&self) -> i64 {
        self.0 * 2 + i64::from(thread::threadIdx_x())
    }
}

static CALLS: AtomicU32 = AtomicU32::new(100);

fn paths(depth: i64, costs: &[i64]) -> i64 {
    CALLS.fetch_add(1, Ordering::Relaxed);
    match depth {
        0 | 1 => costs[depth as usize], // too few costs
        _ => paths(depth - 1, costs) ^ paths(depth - 2, costs).wrapping_mul(3),
    }
}

#[kernel]
pub fn calls(xs: &[i64], costs: &[i64], mut out: DisjointSlice<[i64; 3]>) {
    let Some((row, index)) = out.get_mut_indexed() else { return };
    let x = xs[index.get()];
    let things: [&dyn Area; 2] = [&Shape::of(x), &Twice(x)];
    let functions: [fn(i64) -> i64; 3] = [i64::abs, |x| -x, |x| x << 2];
    *row = [things[x as usize % 2].area(), functions[x as usize % 3](x), paths(x, costs)];
}

#[kernel]
pub fn calls_so_far(mut out: DisjointSlice<u32>) {
    if let Some((count, _)) = out.get_mut_indexed() {
        *count = CALLS.load(Ordering::Relaxed);
    }
}

#[repr(C)]
pub struct Tally {
    sum: AtomicU64,
    least: AtomicI32,
    guarded: AtomicU32,
    is_locked: AtomicBool,
    bits: AtomicU8,
}

#[kernel]
pub fn tally(xs: &[i32], tally: &Tally) {
    let x = xs[thread::index_1d().get()];
    let own = AtomicU32::new(x as u32);
    own.fetch_sub(x as u32 - 1, Ordering::SeqCst);
    tally.sum.fetch_add(u64::from(x.unsigned_abs() * own.into_inner()), Ordering::Relaxed);
    tally.least.fetch_min(x, Ordering::AcqRel);
    tally.bits.fetch_or(1 << (x & 6), Ordering::Relaxed);
    while tally.is_locked.compare_exchange_weak(false, true, Ordering::Acquire, Ordering::Relaxed).is_err() {
        core::hint::spin_loop();
    }
    tally.guarded.store(tally.guarded.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    tally.is_locked.store(false, Ordering::Release);
}

/// Both branches test one condition, which tempts a compiler to copy the barrier into each.
#[kernel]
pub fn rotate(xs: &[i32], mut out: DisjointSlice<i32>) {
    static mut TILE: SharedArray<i32, 64> = SharedArray::UNINIT;
    let (index, t) = (thread::index_1d(), thread::threadIdx_x() as usize);
    let own = xs.get(index.get()).copied();
    unsafe { TILE[t] = if let Some(x) = own { x } else { -1 } };
    thread::sync_threads();
    if own.is_some() {
        *out.get_mut(index).unwrap() = unsafe { TILE[(t + 1) % 64] * 1000 + TILE[5] };
    }
}

#[kernel]
pub fn waits_for_no_cluster(mut out: DisjointSlice<u32>) {
    cuda_device::cluster::cluster_sync();
    if let Some((rank, _)) = out.get_mut_indexed() {
        *rank = cuda_device::cluster::block_rank() + 1;
    }
}

/// Only `cuda_device`'s is constant.
struct ConstantMemory<T>(T);

#[kernel]
pub fn chooses(zero: &u32, mut out: DisjointSlice<[u32; 4]>) {
    static mut A: SharedArray<u32, 8> = SharedArray::UNINIT;
    static mut B: SharedArray<u32, 8> = SharedArray::UNINIT;
    static mut C: SharedArray<u32, 8> = SharedArray::UNINIT;
    static mut CHANGING: [u32; 2] = [7, 8];
    static mut NAMESAKE: ConstantMemory<[u32; 8]> = ConstantMemory([0; 8]);
    let Some((row, index)) = out.get_mut_indexed() else { return };
    let (i, zero) = (index.get(), *zero as usize);
    unsafe {
        (A[i], B[i], C[i], NAMESAKE.0[i]) = (1, 2, 3, 5);
        thread::sync_threads();
        let shared = match i {
            0 | 4 => &raw const A,
            1 | 3 => &raw const C,
            _ => &raw const B,
        };
        static FIXED: [u32; 2] = [2, 3];
        let either = if i % 2 == 0 { &raw const FIXED[1] } else { (&raw const CHANGING).cast() };
        *row = [(&*shared)[zero], *either.add(zero), b"a@missing.x"[i].into(), NAMESAKE.0[7 - i]];
    }
}

impl Area for AtomicU32 {
    fn area(&self) -> i64 {
        self.load(Ordering::Acquire).into()
    }
}

#[kernel]
pub fn waits_by_dyn(words: &[AtomicU32]) {
    if thread::threadIdx_x() == 63 {
        words[0].store(1, Ordering::Release);
    }
    let flag: &dyn Area = core::hint::black_box(&words[0] as _);
    while flag.area() == 0 {}
    words[1].fetch_add(1, Ordering::Relaxed);
}

#[kernel]
pub fn waits_by_steps(words: &[AtomicU32]) {
    static TURNS: AtomicU32 = AtomicU32::new(0);
    let [flag, count] = words else { return };
    if thread::threadIdx_x() == 63 {
        flag.store(1, Ordering::Release);
    }
    let mut done = 0u64;
    while done < 2 {
        let step = match flag.load(Ordering::Acquire) {
            0 => 0,
            1 => (count.fetch_add(1, Ordering::Relaxed), 2).1,
            _ => (count.store(0, Ordering::Relaxed), 1).1,
        };
        TURNS.fetch_add(1, Ordering::Relaxed);
        done += step;
    }
}

fn large_frame(depth: u32) -> u32 {
    let mut words = [depth; 1024];
    if depth == 0 { 0 } else { large_frame(depth - 1) ^ (core::hint::black_box(&mut words)[7] * 3) }
}

#[kernel]
pub fn nests_large_frames(depth: u32, out: &AtomicU32) {
    out.store(large_frame(depth), Ordering::Relaxed);
}

struct Everyones(core::cell::Cell<u32>);

unsafe impl Sync for Everyones {}

#[kernel]
pub fn shares_a_cell(out: &AtomicU32) {
    static CELL: Everyones = Everyones(core::cell::Cell::new(0));
    out.store(CELL.0.replace(thread::threadIdx_x()), Ordering::Relaxed);
}

#[kernel]
pub fn edges(counts: &[u64], xs: &[f32], mut out: DisjointSlice<[u64; 3]>) {
    let Some((row, index)) = out.get_mut_indexed() else { return };
    let (n, x) = (counts[index.get()], xs[index.get()]);
    let (wide, narrow) = (if n < 64 { !n << n } else { 0 }, if n < 32 { x.to_bits() >> n } else { 0 });
    *row = [wide, narrow.into(), (if x < 0.0 { x } else { 0.0 }).to_bits().into()];
}
