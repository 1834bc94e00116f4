//! An mbarrier whose type says whether it is initialised, and what it is for.

use core::marker::PhantomData;

use super::*;
use crate::place::thread_rank;
use crate::sys::{group, rutile_barrier};

macro_rules! markers {
    ($($name:ident $doc:literal)*) => {$(
        #[doc = $doc]
        pub struct $name;
    )*};
}

markers! {
    Uninit "The state before `init`."
    Ready "The state in which threads arrive and wait."
    Invalidated "The state after `inval`."
    TmaBarrier "The kind that waits for copies."
    MmaBarrier "The kind that waits for products."
    GeneralBarrier "The kind that waits for threads."
}

/// Names the phase in which a thread arrived.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct BarrierToken(u64);

impl BarrierToken {
    #[inline]
    pub const fn raw(self) -> u64 {
        self.0
    }
}

/// Each thread's handle of a [`Barrier`]. `Kind` and `ID` only tell barriers apart. It needs sm_90.
pub struct ManagedBarrier<State, Kind, const ID: usize = 0>(*mut Barrier, PhantomData<(State, Kind)>);

pub type TmaBarrierHandle<State> = ManagedBarrier<State, TmaBarrier>;
pub type MmaBarrierHandle<State> = ManagedBarrier<State, MmaBarrier>;

impl<Kind, const ID: usize> ManagedBarrier<Uninit, Kind, ID> {
    #[inline]
    pub fn from_static(barrier: *mut Barrier) -> Self {
        Self(barrier, PhantomData)
    }

    /// Has thread 0 set how many arrivals end a phase, and the block wait for that.
    ///
    /// # Safety
    /// The whole block must call it, for one barrier in its shared memory that is not in use.
    #[inline]
    pub unsafe fn init(self, count: u32) -> ManagedBarrier<Ready, Kind, ID> {
        unsafe { self.init_by(count, 0) }
    }

    /// # Safety
    /// As for [`Self::init`], and the block must have that thread, counting x fastest.
    #[inline]
    pub unsafe fn init_by(self, count: u32, thread: u32) -> ManagedBarrier<Ready, Kind, ID> {
        if thread_rank() == thread {
            unsafe { mbarrier_init(self.0, count) };
            fence_proxy_async_shared_cta();
        }
        rutile_barrier(group::BLOCK);
        ManagedBarrier(self.0, PhantomData)
    }
}

impl<Kind, const ID: usize> ManagedBarrier<Ready, Kind, ID> {
    #[inline]
    pub fn as_ptr(&self) -> *const Barrier {
        self.0
    }

    #[inline]
    pub fn arrive(&self) -> BarrierToken {
        BarrierToken(unsafe { mbarrier_arrive(self.0) })
    }

    /// Has the phase wait for so many more bytes, and arrives.
    #[inline]
    pub fn arrive_expect_tx(&self, bytes: u32) -> BarrierToken {
        BarrierToken(unsafe { mbarrier_arrive_expect_tx(self.0, 1, bytes) })
    }

    #[inline]
    pub fn wait(&self, token: BarrierToken) {
        while !self.try_wait(token) {}
    }

    #[inline]
    pub fn try_wait(&self, token: BarrierToken) -> bool {
        unsafe { mbarrier_try_wait(self.0, token.0) }
    }

    #[inline]
    pub fn test_wait(&self, token: BarrierToken) -> bool {
        unsafe { mbarrier_test_wait(self.0, token.0) }
    }

    #[inline]
    pub fn try_wait_parity(&self, parity: u32) -> bool {
        unsafe { mbarrier_try_wait_parity(self.0, parity) }
    }

    /// In thread 0 it frees the barrier's memory for another use, and in the others it does nothing.
    ///
    /// # Safety
    /// Every thread must be done with the barrier, as after a `sync_threads`.
    #[inline]
    pub unsafe fn inval(self) -> ManagedBarrier<Invalidated, Kind, ID> {
        if thread_rank() == 0 {
            unsafe { mbarrier_inval(self.0) };
        }
        ManagedBarrier(self.0, PhantomData)
    }
}
