//! How the lanes of a warp meet.

use crate::place::{first_lanes, lane, run_length, thread_rank};
use crate::sys::{group, rutile_barrier, rutile_host_has_ended, rutile_pause};

#[repr(C)]
pub struct Warp {
    words: [u64; 32],
    /// The lanes whose words are on offer.
    offering: u32,
    /// The lanes that wait for a part of the warp, by the first lane of that part.
    waiting: [u32; 32],
    /// The lanes whose [`converged`] has no answer yet.
    asking: u32,
    /// For each of those its place in the source, and then its answer.
    questions: [u32; 32],
}

#[inline]
fn own() -> *mut Warp {
    unsafe { &raw mut (*super::scratch()).warps[(thread_rank() >> 5 & 31) as usize] }
}

/// Those of `lanes` that pass a test.
#[inline]
fn those(mut lanes: u32, test: impl Fn(usize) -> bool) -> u32 {
    let mut found = 0;
    while lanes != 0 {
        let lane = lanes.trailing_zeros() & 31;
        found |= (test(lane as usize) as u32) << lane;
        lanes &= lanes - 1;
    }
    found
}

/// Waits for the lanes of `mask` that exist and have not ended.
#[inline]
pub fn sync(mask: u32) {
    let (existing, own_bit) = (first_lanes(run_length(32)), 1 << lane());
    if existing & !mask == 0 {
        return rutile_barrier(group::WARP);
    }
    assert!(mask & own_bit != 0, "a warp operation's mask must name the lane that calls it");
    unsafe {
        let waiting = &raw mut (*own()).waiting[(mask.trailing_zeros() & 31) as usize];
        *waiting |= own_bit;
        // Only the first lane lets the others go. It knows the right mask, as it is in every part that they wait for.
        while *waiting & own_bit != 0 {
            let ahead = mask & existing & ((own_bit - 1) | !*waiting);
            if have_ended(ahead) { *waiting &= !mask } else { rutile_pause() }
        }
    }
}

#[inline]
fn have_ended(mut lanes: u32) -> bool {
    while lanes != 0 && unsafe { rutile_host_has_ended(thread_rank() & !31 | lanes.trailing_zeros()) } {
        lanes &= lanes - 1;
    }
    lanes == 0
}

/// What the lanes at a meeting have brought.
#[derive(Clone, Copy)]
pub struct Offers {
    pub lanes: u32,
    words: *const [u64; 32],
}

impl Offers {
    /// 0 for a lane that is not there.
    #[inline]
    pub fn of(self, lane: u32) -> u64 {
        if self.lanes >> (lane & 31) & 1 != 0 { unsafe { (*self.words)[(lane & 31) as usize] } } else { 0 }
    }

    #[inline]
    pub fn equal_to(self, word: u64) -> u32 {
        those(self.lanes, |lane| unsafe { (*self.words)[lane & 31] == word })
    }
}

/// Offers a word to the lanes of `mask`, and reads theirs.
#[inline]
pub fn meet<R>(mask: u32, word: u64, read: impl FnOnce(Offers) -> R) -> R {
    unsafe {
        (*own()).words[lane() as usize] = word;
        (*own()).offering |= 1 << lane();
        sync(mask);
        let result = read(Offers { lanes: (*own()).offering & mask, words: &raw const (*own()).words });
        sync(mask);
        (*own()).offering &= !(1 << lane());
        result
    }
}

/// The lanes that reach this place in the source before they next wait. The first to go on answers for them all.
#[inline]
pub fn converged(place: u32) -> u32 {
    unsafe {
        (*own()).questions[lane() as usize] = place;
        (*own()).asking |= 1 << lane();
        rutile_pause();
        let warp = own();
        if (*warp).asking >> lane() & 1 != 0 {
            let together = those((*warp).asking, |lane| (*warp).questions[lane & 31] == place);
            (*warp).asking &= !those(together, |lane| {
                (*warp).questions[lane & 31] = together;
                true
            });
        }
        (*warp).questions[lane() as usize]
    }
}
