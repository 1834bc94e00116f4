//! An mbarrier in one word: 20 bits each for the arrivals in a phase and for those to come, one for the phase's parity,
//! and the rest for the bytes to come. A copy may end before it is expected, so that number wraps.

const MOST: u64 = (1 << 20) - 1;
const PENDING_AT: u32 = 20;
const PARITY_AT: u32 = 40;
const BYTES_AT: u32 = 41;

#[inline]
pub unsafe fn init(word: *mut u64, count: u32) {
    assert!(count != 0 && count as u64 <= MOST, "an mbarrier counts from 1 to 1,048,575 arrivals");
    unsafe { *word = (count as u64) << PENDING_AT | count as u64 };
}

#[inline]
pub unsafe fn parity(word: *const u64) -> u32 {
    let state = unsafe { *word };
    assert!(state & MOST != 0, "this mbarrier is not initialised");
    (state >> PARITY_AT & 1) as u32
}

/// Expects more bytes, or fewer, and counts arrivals. Gives the parity of the phase that this happened in.
#[inline]
pub unsafe fn update(word: *mut u64, arrivals: u32, bytes: i64) -> u64 {
    let (before, parity) = unsafe { (*word, parity(word) as u64) };
    assert!(before >> PENDING_AT & MOST >= arrivals as u64, "more threads arrived at an mbarrier than it counts");
    let state = before.wrapping_add((bytes as u64) << BYTES_AT) - ((arrivals as u64) << PENDING_AT);
    let is_over = state & !(MOST | 1 << PARITY_AT) == 0;
    unsafe { *word = if is_over { (state ^ 1 << PARITY_AT) | (state & MOST) << PENDING_AT } else { state } };
    parity
}
