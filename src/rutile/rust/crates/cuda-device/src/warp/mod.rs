//! Thirty-two consecutive threads of a block, counting x fastest.
//!
//! A function with a `mask` waits for the lanes that it names, but for those that have returned. They must all call it
//! with that mask, which must name the caller. A function with no mask is for the whole warp.

pub(crate) mod reduce;
pub(crate) mod shuffle;
mod vote;

pub use reduce::public::*;
pub use shuffle::public::*;
pub use vote::*;

use crate::instruction::ptx;
use crate::sys::{register, rutile_coordinate, rutile_on_gpu};
use crate::{cpu, place};

/// The thread's position in its warp, from 0 to 31.
#[inline]
pub fn lane_id() -> u32 {
    place::lane()
}

/// `threadIdx.x / 32`, which is the warp's position in a block of one axis.
#[inline]
pub fn warp_id() -> u32 {
    rutile_coordinate(register::THREAD, 0) >> 5
}

/// The warp's slot in its multiprocessor, which may change while it runs. On the CPU it is its position in the block.
#[inline]
pub fn warpid() -> u32 {
    if rutile_on_gpu() { ptx!(warp, "=r", "mov.u32 %0, %%warpid;") } else { place::thread_rank() / 32 }
}

/// A bound on [`warpid`].
#[inline]
pub fn nwarpid() -> u32 {
    if rutile_on_gpu() { ptx!(pure, "=r", "mov.u32 %0, %%nwarpid;") } else { 32 }
}

/// How many lanes this warp has: a block's last may be short.
#[inline]
pub fn live_lanes_1d() -> u32 {
    place::run_length(32)
}

macro_rules! lanemasks {
    ($($name:ident: $register:literal, $of_lane_0:expr, $is_inverted:literal;)*) => {$(
        #[doc = concat!("The lanes whose number is `", $register, "` this one's.")]
        #[inline]
        pub fn $name() -> u32 {
            if rutile_on_gpu() {
                return ptx!(pure, "=r", concat!("mov.u32 %0, %%lanemask_", $register, ";"));
            }
            let mask: u32 = $of_lane_0 << lane_id();
            if $is_inverted { !mask } else { mask }
        }
    )*};
}

lanemasks! {
    lanemask_eq: "eq", 1, false;
    lanemask_ge: "ge", !0, false;
    lanemask_gt: "gt", !1, false;
    lanemask_lt: "lt", !0, true;
    lanemask_le: "le", !1, true;
}

/// The lanes that happen to run this call together. No device promises that they are all that take its branch.
#[inline]
#[track_caller]
pub fn active_mask() -> u32 {
    if rutile_on_gpu() {
        return ptx!(warp, "=r", "activemask.b32 %0;");
    }
    let caller = core::panic::Location::caller();
    cpu::lanes::converged(caller.line() << 10 ^ caller.column())
}

/// Waits for the lanes of `mask`. What any of them wrote before, all of them can read after.
#[inline]
pub fn sync_mask(mask: u32) {
    if rutile_on_gpu() { ptx!(barrier, "r", "bar.warp.sync %0;", mask) } else { cpu::lanes::sync(mask) }
}

/// Picks one lane of `mask`, and gives its number and whether it is this one. It needs sm_90.
#[inline]
pub fn elect_sync(mask: u32) -> (u32, bool) {
    if rutile_on_gpu() {
        let [leader, is_this] =
            ptx!([2] warp, "=r,=r,r", "{ .reg .pred p; elect.sync %0|p, %2; selp.u32 %1, 1, 0, p; }", mask);
        return (leader as u32, is_this as u32 != 0);
    }
    let leader = cpu::lanes::meet(mask, 0, |offers| offers.lanes.trailing_zeros());
    (leader, leader == lane_id())
}

/// Whether [`elect_sync`] picks this lane.
#[inline]
pub fn is_elected_sync(mask: u32) -> bool {
    elect_sync(mask).1
}
