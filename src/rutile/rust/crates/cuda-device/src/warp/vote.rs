//! Compares predicates and values across lanes.

use crate::cpu::lanes::meet;
use crate::instruction::ptx;
use crate::place::ALL_LANES;
use crate::sys::rutile_on_gpu;

macro_rules! across_lanes {
    ($($(#[$doc:meta])* $name:ident($value:ident: $type:ty) -> $result:ty =
        $register:literal, $template:expr, |$offers:ident| $meaning:expr;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(mask: u32, $value: $type) -> $result {
            if rutile_on_gpu() {
                ptx!(warp, concat!("=r,", $register, ",r"), $template, $value, mask)
            } else {
                meet(mask, $value as u64, |$offers| $meaning)
            }
        }
    )*};
}

macro_rules! vote {
    ($mode:literal) => {
        concat!("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.", $mode, ".pred p, p, %2; selp.u32 %0, 1, 0, p; }")
    };
}

across_lanes! {
    /// The lanes in which the predicate holds.
    ballot_sync(predicate: bool) -> u32 =
        "r", "{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }", |offers| offers.equal_to(1);
    /// Whether the predicate holds in every lane.
    all_sync(predicate: bool) -> bool = "r", vote!("all"), |offers| offers.equal_to(0) == 0;
    /// Whether the predicate holds in some lane.
    any_sync(predicate: bool) -> bool = "r", vote!("any"), |offers| offers.equal_to(1) != 0;
    /// Whether the predicate is the same in every lane.
    uni_sync(predicate: bool) -> bool = "r", vote!("uni"), |offers| offers.equal_to(!predicate as u64) == 0;
    /// The lanes whose value equals this one's.
    match_any_sync(value: u32) -> u32 = "r", "match.any.sync.b32 %0, %1, %2;", |offers| offers.equal_to(value as u64);
    /// The lanes whose value equals this one's.
    match_any_i64_sync(value: u64) -> u32 = "l", "match.any.sync.b64 %0, %1, %2;", |offers| offers.equal_to(value);
    /// The lanes that take part if all have one value, and else 0.
    match_all_sync(value: u32) -> u32 = "r", "match.all.sync.b32 %0, %1, %2;",
        |offers| if offers.equal_to(value as u64) == offers.lanes { offers.lanes } else { 0 };
    /// The lanes that take part if all have one value, and else 0.
    match_all_i64_sync(value: u64) -> u32 = "l", "match.all.sync.b64 %0, %1, %2;",
        |offers| if offers.equal_to(value) == offers.lanes { offers.lanes } else { 0 };
}

/// [`ballot_sync`] of the whole warp.
#[inline]
pub fn ballot(predicate: bool) -> u32 {
    ballot_sync(ALL_LANES, predicate)
}

/// [`all_sync`] of the whole warp.
#[inline]
pub fn all(predicate: bool) -> bool {
    all_sync(ALL_LANES, predicate)
}

/// [`any_sync`] of the whole warp.
#[inline]
pub fn any(predicate: bool) -> bool {
    any_sync(ALL_LANES, predicate)
}

/// In how many lanes the predicate holds.
#[inline]
pub fn popc(predicate: bool) -> u32 {
    ballot(predicate).count_ones()
}
