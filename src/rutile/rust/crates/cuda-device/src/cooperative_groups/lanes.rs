//! Groups within a warp.

use super::ThreadGroup;
use crate::place::{lane, thread_count, thread_rank};
use crate::warp::reduce::lanes_of_run;
use crate::warp::{self, shuffle};

mod sealed {
    use super::shuffle::WarpShuffle;

    pub trait Lanes {
        fn mask(&self) -> u32;
        /// From a mask of lanes to one of ranks.
        fn ranks(&self, lanes: u32) -> u32;
        fn at<T: WarpShuffle>(&self, value: T, rank: u32) -> T;
        fn up<T: WarpShuffle>(&self, value: T, delta: u32) -> T;
        fn down<T: WarpShuffle>(&self, value: T, delta: u32) -> T;
        fn xor<T: WarpShuffle>(&self, value: T, bits: u32) -> T;
    }
}

use sealed::Lanes;
use shuffle::WarpShuffle;

macro_rules! shuffles {
    ($($mode:ident($by:ident): $word:ident $float:ident, $doc:literal;)*) => {$(
        #[doc = $doc]
        #[inline]
        fn $word(&self, value: u32, $by: u32) -> u32 {
            Lanes::$mode(self, value, $by)
        }

        #[doc = $doc]
        #[inline]
        fn $float(&self, value: f32, $by: u32) -> f32 {
            Lanes::$mode(self, value, $by)
        }
    )*};
}

macro_rules! masks {
    ($($name:ident($type:ty): $function:ident, $doc:literal;)*) => {$(
        #[doc = $doc]
        #[inline]
        fn $name(&self, value: $type) -> u32 {
            self.ranks(warp::$function(self.mask(), value))
        }
    )*};
}

/// What all the threads of a group within a warp do together. Bit `k` of a mask is for the thread of rank `k`.
pub trait WarpCollective: ThreadGroup + Lanes {
    masks! {
        ballot(bool): ballot_sync, "The threads in which the value is true.";
        match_any(u32): match_any_sync, "The threads whose value equals this one's.";
        match_any_i64(u64): match_any_i64_sync, "The threads whose value equals this one's.";
        match_all(u32): match_all_sync, "All the threads if they have one value, and else none.";
        match_all_i64(u64): match_all_i64_sync, "All the threads if they have one value, and else none.";
    }

    shuffles! {
        at(rank): shfl shfl_f32, "The value in the thread of that rank.";
        up(delta): shfl_up shfl_up_f32, "The value `delta` lanes below, or this one's if that is outside.";
        down(delta): shfl_down shfl_down_f32, "The value `delta` lanes above, or this one's if that is outside.";
        xor(bits): shfl_xor shfl_xor_f32, "The value in this lane xor `bits`, or this one's if that is outside.";
    }

    #[inline]
    fn all(&self, predicate: bool) -> bool {
        warp::all_sync(self.mask(), predicate)
    }

    #[inline]
    fn any(&self, predicate: bool) -> bool {
        warp::any_sync(self.mask(), predicate)
    }
}

/// `N` consecutive threads. A shuffle takes a rank modulo `N`.
#[derive(Clone, Copy)]
pub struct WarpTile<const N: u32>(pub(super) ());

impl<const N: u32> WarpTile<N> {
    /// The tile's position in its block.
    #[inline]
    pub fn meta_group_rank(&self) -> u32 {
        thread_rank() / N
    }

    /// How many tiles the block has.
    #[inline]
    pub fn meta_group_size(&self) -> u32 {
        thread_count().div_ceil(N)
    }
}

impl<const N: u32> ThreadGroup for WarpTile<N> {
    #[inline]
    fn size(&self) -> u32 {
        N
    }

    #[inline]
    fn thread_rank(&self) -> u32 {
        lane() % N
    }

    #[inline]
    fn sync(&self) {
        warp::sync_mask(self.mask())
    }
}

macro_rules! within_a_tile {
    ($($mode:ident)*) => {$(
        #[inline]
        fn $mode<T: WarpShuffle>(&self, value: T, by: u32) -> T {
            shuffle::$mode(self.mask(), value, if by < N { by } else { 0 }, N)
        }
    )*};
}

impl<const N: u32> Lanes for WarpTile<N> {
    #[inline]
    fn mask(&self) -> u32 {
        lanes_of_run(N, N)
    }

    #[inline]
    fn ranks(&self, lanes: u32) -> u32 {
        (lanes & self.mask()) >> (lane() & !(N - 1))
    }

    #[inline]
    fn at<T: WarpShuffle>(&self, value: T, rank: u32) -> T {
        shuffle::at(self.mask(), value, rank, N)
    }

    within_a_tile!(up down xor);
}

impl<const N: u32> WarpCollective for WarpTile<N> {}

/// The lanes that ran [`coalesced_threads`] together. A shuffle from a rank that it lacks gives a lane its own value.
#[derive(Clone, Copy)]
pub struct CoalescedThreads(u32);

/// The group of `warp::active_mask`.
#[inline]
#[track_caller]
pub fn coalesced_threads() -> CoalescedThreads {
    CoalescedThreads(warp::active_mask())
}

impl CoalescedThreads {
    #[inline]
    fn read<T: WarpShuffle>(&self, value: T, source: u32) -> T {
        shuffle::at(self.0, value, if source < 32 && self.0 >> source & 1 != 0 { source } else { lane() }, 32)
    }
}

impl ThreadGroup for CoalescedThreads {
    #[inline]
    fn size(&self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    fn thread_rank(&self) -> u32 {
        (self.0 & warp::lanemask_lt()).count_ones()
    }

    #[inline]
    fn sync(&self) {
        warp::sync_mask(self.0)
    }
}

impl Lanes for CoalescedThreads {
    #[inline]
    fn mask(&self) -> u32 {
        self.0
    }

    #[inline]
    fn ranks(&self, lanes: u32) -> u32 {
        let (mut rest, mut ranks) = (lanes & self.0, 0);
        while rest != 0 {
            ranks |= 1 << (self.0 & (rest - 1) & !rest).count_ones();
            rest &= rest - 1;
        }
        ranks
    }

    #[inline]
    fn at<T: WarpShuffle>(&self, value: T, mut rank: u32) -> T {
        let mut rest = self.0;
        while rank != 0 && rest != 0 {
            (rank, rest) = (rank - 1, rest & (rest - 1));
        }
        self.read(value, rest.trailing_zeros())
    }

    #[inline]
    fn up<T: WarpShuffle>(&self, value: T, delta: u32) -> T {
        self.read(value, if delta <= lane() { lane() - delta } else { 32 })
    }

    #[inline]
    fn down<T: WarpShuffle>(&self, value: T, delta: u32) -> T {
        self.read(value, lane().saturating_add(delta))
    }

    #[inline]
    fn xor<T: WarpShuffle>(&self, value: T, bits: u32) -> T {
        self.read(value, lane() ^ bits)
    }
}

impl WarpCollective for CoalescedThreads {}
