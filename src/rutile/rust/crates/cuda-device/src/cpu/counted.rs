//! A block's sixteen numbered barriers. As on a GPU, a warp arrives as a whole and counts as 32 threads.

use super::lanes::meet;
use crate::place::{ALL_LANES, lane};
use crate::sys::{group, rutile_barrier, rutile_exchange, rutile_pause};

#[repr(C)]
pub struct Counted {
    arrived: u32,
    phase: u32,
    votes: u32,
    /// The votes of the last two phases, by parity.
    outcomes: [u32; 2],
}

#[inline]
fn numbered(id: u32) -> *mut Counted {
    assert!(id < 16, "a block's barriers are numbered from 0 to 15");
    unsafe { &raw mut (*super::scratch()).barriers[id as usize] }
}

/// Gives the phase in which the warp has arrived.
#[inline]
pub fn arrive(id: u32, threads: u32, vote: bool) -> u32 {
    assert!(threads != 0 && threads & 31 == 0, "a barrier's thread count must be a positive multiple of 32");
    let (first, votes) = meet(ALL_LANES, vote as u64, |all| (all.lanes.trailing_zeros(), all.equal_to(1)));
    let barrier = unsafe { &mut *numbered(id) };
    let phase = barrier.phase;
    if lane() == first {
        barrier.arrived += 32;
        barrier.votes += votes.count_ones();
        if barrier.arrived >= threads {
            barrier.outcomes[(phase & 1) as usize] = barrier.votes;
            (barrier.arrived, barrier.votes, barrier.phase) = (0, 0, phase.wrapping_add(1));
        }
    }
    rutile_exchange(phase, first)
}

/// Waits for so many threads, and counts their votes.
#[inline]
pub fn sync(id: u32, threads: u32, vote: bool) -> u32 {
    let (phase, barrier) = (arrive(id, threads, vote), numbered(id));
    unsafe {
        while (&raw const (*barrier).phase).read() == phase {
            rutile_pause();
        }
        (*barrier).outcomes[(phase & 1) as usize]
    }
}

/// Waits for the whole block, and counts its votes.
#[inline]
pub fn sync_all(id: u32, vote: bool) -> u32 {
    let barrier = numbered(id);
    unsafe {
        (*barrier).votes += vote as u32;
        rutile_barrier(group::BLOCK);
        let votes = (*barrier).votes;
        rutile_barrier(group::BLOCK);
        (*barrier).votes = 0;
        rutile_barrier(group::BLOCK);
        votes
    }
}
