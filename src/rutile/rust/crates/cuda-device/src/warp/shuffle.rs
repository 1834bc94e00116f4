//! Moves values between lanes.

use crate::cpu;
use crate::instruction::{Word, ptx};
use crate::place::lane;
use crate::sys::rutile_on_gpu;

/// A number that can be shuffled.
pub trait WarpShuffle: Word {}

impl WarpShuffle for u32 {}
impl WarpShuffle for i32 {}
impl WarpShuffle for f32 {}
impl WarpShuffle for u64 {}
impl WarpShuffle for i64 {}
impl WarpShuffle for f64 {}

macro_rules! modes {
    ($($name:ident: $mode:literal, $last:literal, |$by:ident, $width:ident| $source:expr;)*) => {$(
        /// Within runs of `width` lanes. A lane whose source is beyond its run keeps its value.
        #[inline]
        pub fn $name<T: WarpShuffle>(mask: u32, value: T, $by: u32, $width: u32) -> T {
            let word = value.to_word();
            if rutile_on_gpu() {
                let half = |bits: u64| -> u32 {
                    let (control, bits) = ((32 - $width) << 8 | $last, bits as u32);
                    ptx!(warp, "=r,r,r,r,r", concat!("shfl.sync.", $mode, ".b32 %0, %1, %2, %3, %4;"),
                        bits, $by, control, mask)
                };
                let low = half(word) as u64;
                return T::from_word(if size_of::<T>() == 8 { low | (half(word >> 32) as u64) << 32 } else { low });
            }
            let $by = $by & 31;
            let source: u32 = $source;
            let source = if source ^ lane() < $width { source } else { lane() };
            T::from_word(cpu::lanes::meet(mask, word, |offers| offers.of(source)))
        }
    )*};
}

modes! {
    at: "idx", 31, |by, width| lane() & !(width - 1) | by & (width - 1);
    up: "up", 0, |by, width| lane().wrapping_sub(by);
    down: "down", 31, |by, width| lane() + by;
    xor: "bfly", 31, |by, width| lane() ^ by;
}

pub mod public {
    use crate::place::ALL_LANES;

    macro_rules! shuffles {
        ($($mode:ident($by:ident), $doc:literal: $($type:ty => $whole:ident $masked:ident),*;)*) => {$($(
            #[doc = $doc]
            #[inline]
            pub fn $whole(value: $type, $by: u32) -> $type {
                super::$mode(ALL_LANES, value, $by, 32)
            }

            #[doc = $doc]
            #[inline]
            pub fn $masked(mask: u32, value: $type, $by: u32) -> $type {
                super::$mode(mask, value, $by, 32)
            }
        )*)*};
    }

    shuffles! {
        at(lane), "The value in that lane.":
            u32 => shuffle shuffle_sync, i32 => shuffle_i32 shuffle_i32_sync, f32 => shuffle_f32 shuffle_f32_sync,
            u64 => shuffle_u64 shuffle_u64_sync, f64 => shuffle_f64 shuffle_f64_sync;
        up(delta), "The value `delta` lanes below, or else this lane's own.":
            u32 => shuffle_up shuffle_up_sync, i32 => shuffle_up_i32 shuffle_up_i32_sync,
            f32 => shuffle_up_f32 shuffle_up_f32_sync, u64 => shuffle_up_u64 shuffle_up_u64_sync,
            f64 => shuffle_up_f64 shuffle_up_f64_sync;
        down(delta), "The value `delta` lanes above, or else this lane's own.":
            u32 => shuffle_down shuffle_down_sync, i32 => shuffle_down_i32 shuffle_down_i32_sync,
            f32 => shuffle_down_f32 shuffle_down_f32_sync, u64 => shuffle_down_u64 shuffle_down_u64_sync,
            f64 => shuffle_down_f64 shuffle_down_f64_sync;
        xor(bits), "The value in the lane whose number is this one's xor `bits`.":
            u32 => shuffle_xor shuffle_xor_sync, i32 => shuffle_xor_i32 shuffle_xor_i32_sync,
            f32 => shuffle_xor_f32 shuffle_xor_f32_sync, u64 => shuffle_xor_u64 shuffle_xor_u64_sync,
            f64 => shuffle_xor_f64 shuffle_xor_f64_sync;
    }
}
