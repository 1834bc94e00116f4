//! Every way of writing a kernel's signature and body. None of it may draw a warning.

#![deny(warnings)]
#![allow(uncommon_codepoints, mixed_script_confusables)]

use cuda_device::{
    DisjointSlice, ThreadIndex, cooperative_launch, device, kernel, launch_bounds, launch_contract, thread,
};
use std::ops::Add;

fn put<T>(out: &mut DisjointSlice<T>, value: T) {
    if let Some(slot) = out.get_mut(thread::index_1d()) {
        *slot = value;
    }
}

/// Says "héllo" \ twice.
#[doc = "A tab\tand \u{1F980}."]
#[launch_bounds(64, 2)]
#[kernel(unchecked_indexing)]
#[cfg_attr(all(), launch_contract(domain = 1, requires = (r#in.len() >= (größe + 0x1) * 2, größe != 7_u32)))]
pub(crate) fn r#match<'a>(r#in: &'a [u32], größe: u32, mut out: DisjointSlice<'a, u32>) -> () {
    #![allow(clippy::all)]
    *out.get_mut(thread::index_1d()).unwrap() = r#in[größe as usize];
}

#[cooperative_launch]
#[cuda_device::kernel]
fn 倍(_: u8, [low, high]: [u32; 2], mut out: DisjointSlice<u32>) {
    put(&mut out, 2 * (high - low));
}

#[kernel]
#[cfg(any())]
fn absent(_: NoSuchType) {}

trait Width {
    const THREADS: u32;
}

impl Width for i32 {
    const THREADS: u32 = 32;
}

#[kernel(i32)]
#[launch_bounds(T::THREADS)]
fn listed<T: Width + Copy>(value: T, mut out: DisjointSlice<T>) {
    put(&mut out, value);
}

#[kernel]
fn repeated<'a, T: Copy + Add<Output = T>, const TIMES: usize>(values: &'a [T; TIMES], mut out: DisjointSlice<T>)
where
    for<'b> &'b T: Add<&'b T, Output = T>,
    fn(T) -> T: Copy,
{
    let mut total = values[0];
    #[unroll(TIMES)]
    for value in &values[1..] {
        total = &total + value;
    }
    put(&mut out, total);
}

#[kernel]
fn widened(values: &[impl Copy + Into<f64>], mut out: DisjointSlice<f64>) {
    put(&mut out, values[thread::index_1d().get()].into());
}

macro_rules! filler {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $type:ty, $threads:literal, $value:block) => {
        #[launch_bounds($threads)]
        #[kernel]
        $(#[$attribute])*
        $visibility fn $name(mut out: DisjointSlice<$type>) {
            if let Some(slot) = out.get_mut(thread::index_1d()) {
                *slot = $value;
            }
        }
    };
}
filler!(
    /// Made by a macro.
    #[launch_contract(block = (4, 1, 1))]
    pub squares, u64, 4, { let at = thread::index_1d().get() as u64; at * at }
);

macro_rules! whole {
    ($name:ident($parameter:pat => $type:ty) $body:block) => {
        #[kernel]
        fn $name($parameter: $type) $body
    };
}
whole!(scoped(mut out => DisjointSlice<u32>) { store(thread::index_1d(), &mut out) });

#[device]
fn store(index: ThreadIndex, out: &mut DisjointSlice<u32>) {
    fn nested() -> usize {
        thread::index_1d().get()
    }
    let moved = move || thread::index_1d().get();
    let sum = nested() + moved() + (0..thread::index_1d().get()).len();
    *out.get_mut(index).unwrap() = sum as u32;
}

struct Pair {
    first: u32,
}

#[kernel]
fn loops(n: u32, mut out: DisjointSlice<u32>) {
    let mut total = 0;
    #[unroll]
    'rows: for Pair { first } in [Pair { first: 1 }, Pair { first: 2 }, Pair { first: 3 }] {
        #[allow(unused)]
        #[unroll(2)]
        for _ in 0..if n > 2 { n } else { 2 } {
            total += first;
            if first == 2 {
                continue 'rows;
            }
        }
    }
    let mut left = Some(Pair { first: n });
    #[unroll(4)]
    while let Some(Pair { first: count @ 1..=100 }) = left {
        total += 100;
        left = Some(Pair { first: count - 1 });
    }
    #[unroll(2)]
    loop {
        total += 1000;
        if total > 3000 {
            break;
        }
    }
    put(&mut out, total);
}

#[kernel]
fn unrolled(values: &[f32], mut out: DisjointSlice<f32>) {
    let mut total = 0.0;
    #[unroll(3)]
    for &value in values {
        total = total * value + value.sqrt();
    }
    put(&mut out, total);
}

fn warp_index() -> u32 {
    thread::threadIdx_x() / 2
}

#[device]
fn mark(out: &mut DisjointSlice<u32, thread::Runtime2DIndex>, value: u32) -> Option<()> {
    let index = thread::index_2d_runtime(out)?;
    *out.get_mut(index)? += value;
    *out.get_mut(unsafe { thread::index_2d_runtime(4) }?)? += 100;
    Some(())
}

/// Names that the index functions have too.
#[kernel]
fn namesakes(mut out: DisjointSlice<u32, thread::Runtime2DIndex>) {
    let index_2d: (u32, u32) = (warp_index(), 1);
    let index_1d = index_2d.0 + 1;
    mark(&mut out, index_1d << 3 >> (index_2d.1 + 1));
}

struct Upto<const N: u32>;

impl<const N: u32> IntoIterator for Upto<N> {
    type Item = u32;
    type IntoIter = std::ops::Range<u32>;

    fn into_iter(self) -> Self::IntoIter {
        0..N
    }
}

macro_rules! labelled {
    ($label:lifetime, $inner:ident) => {
        #[kernel]
        fn labelled(mut out: DisjointSlice<u32>) {
            macro_rules! adder {
                ($name:ident) => {
                    fn $name(out: &mut DisjointSlice<u32>, term: u32) {
                        *out.get_mut(thread::index_1d()).unwrap() += term;
                    }
                };
            }
            adder!($inner);
            #[unroll]
            $label: for term in Upto::<{ 2 + 4 }> {
                if term == 3 {
                    continue $label;
                }
                $inner(&mut out, term);
            }
        }
    };
}
labelled!('terms, add);
