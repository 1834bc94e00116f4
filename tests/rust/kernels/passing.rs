use core::ops::{Add, Mul};
use cuda_device::{
    ConstantMemory, DisjointSlice, DynamicSharedArray, constant, kernel, launch_bounds, launch_contract, thread,
};

/// Adds two vectors.
#[kernel]
pub fn vecadd(a: &[f32], b: &[f32], mut c: DisjointSlice<f32>) {
    let index = thread::index_1d();
    let i = index.get();
    if let Some(sum) = c.get_mut(index) {
        *sum = a[i] + b[i]; // sum
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Particle {
    mass: f64,
    position: [f32; 2],
    is_fixed: bool,
}

#[derive(Clone, Copy)]
pub enum Mode {
    Push = 1,
    PullBack = 4,
}

pub struct Step<'a> {
    scale: u8,
    forces: &'a [[f32; 2]],
    mode: Mode,
    offsets: (f32, i16),
}

#[kernel]
pub fn advance(step: Step, mut particles: DisjointSlice<Particle>) {
    let Some((particle, index)) = particles.get_mut_indexed() else { return };
    let sign = if matches!(step.mode, Mode::Push) { 1.0 } else { -1.0 };
    if !particle.is_fixed {
        let [x, y] = step.forces[index.get()].map(|force| sign * force * f32::from(step.scale) / particle.mass as f32);
        particle.position = [x + step.offsets.0, y + f32::from(step.offsets.1)];
    }
}

#[kernel]
#[launch_bounds(128, 2)]
#[launch_contract(domain = 1, dynamic_shared = 512, requires = (xs.len() >= rows * 2 + 1))]
pub fn pairs(rows: u32, xs: &[u32], mut out: DisjointSlice<u32>) {
    let (shared, t) = (DynamicSharedArray::<u32>::get(), thread::threadIdx_x() as usize);
    unsafe { *shared.add(t) = if t < rows as usize { xs[2 * t] + xs[2 * t + 1] } else { 0 } };
    thread::sync_threads();
    if let Some((reversed, _)) = out.get_mut_indexed() {
        *reversed = unsafe { *shared.add(rows as usize - 1 - t) };
    }
}

#[constant]
static WEIGHTS: ConstantMemory<[f32; 2]> = ConstantMemory::UNINIT;

#[kernel]
pub unsafe fn raw(from: *const f32, to: *mut f32, maybe: &[u8]) {
    let ([scale, shift], i) = (WEIGHTS.get(), thread::index_1d().get());
    let is_some = core::hint::black_box(Some(maybe)).is_some();
    unsafe { *to.add(i) = *from.add(i) * scale + shift + f32::from(is_some) };
}

pub mod generic {
    use super::*;

    #[kernel]
    #[launch_bounds(64)]
    pub fn axpy<'a, T: Copy + Add<Output = T> + Mul<Output = T>>(a: T, x: &'a [T], mut y: DisjointSlice<'a, T>) {
        if let Some((each, index)) = y.get_mut_indexed() {
            *each = a * x[index.get()] + *each;
        }
    }

    #[kernel]
    pub fn vecadd<const N: usize>(mut out: DisjointSlice<usize>) {
        if let Some((each, _)) = out.get_mut_indexed() {
            *each += N;
        }
    }
}

pub mod narrow {
    use super::*;
    use core::sync::atomic::{AtomicU32, Ordering};

    #[derive(Clone, Copy)]
    #[repr(C, align(32))]
    pub struct Lanes([u32; 8]);

    #[derive(Clone, Copy)]
    #[repr(i32)]
    pub enum Side {
        Left = 1,
        Right = 4,
    }

    pub struct AtomicInName(core::cell::Cell<u32>);

    /// Each parameter has fewer values than the numbers or the arrays that stand for it.
    #[kernel]
    pub fn picky(from: core::num::NonZeroU32, from_: &[Side], lanes: &Lanes, mut out: DisjointSlice<u32>) {
        if let Some((each, _)) = out.get_mut_indexed() {
            *each = lanes.0[from_[0] as usize] / from;
        }
    }

    #[kernel]
    pub fn racy(cell: &AtomicInName) {
        cell.0.set(1);
    }

    /// Its blocks wait for each other with no barrier.
    #[kernel]
    #[cuda_device::cooperative_launch]
    pub fn meet(arrived: &AtomicU32) {
        arrived.fetch_add(1, Ordering::Relaxed);
        while arrived.load(Ordering::Relaxed) < thread::gridDim_x() {}
    }

    pub mod twin {
        pub struct Lanes;
    }

    #[kernel(Lanes)]
    pub fn size<T>(mut out: DisjointSlice<usize>) {
        if let Some((each, _)) = out.get_mut_indexed() {
            *each = size_of::<T>();
        }
    }
}
