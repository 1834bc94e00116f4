//! Permutes indices into shared memory, so that a tile's rows and its columns each spread over the banks.

/// Xors `BITS` bits of an index, from bit `BASE` up, with those `SHIFT` bits higher.
pub struct Swizzle<const BITS: usize, const BASE: usize, const SHIFT: usize>;

impl<const BITS: usize, const BASE: usize, const SHIFT: usize> Swizzle<BITS, BASE, SHIFT> {
    /// It is its own inverse.
    #[inline]
    pub const fn apply(index: usize) -> usize {
        const { assert!(SHIFT >= BITS, "a swizzle's two runs of bits must not overlap") };
        index ^ (index >> SHIFT & ((1 << BITS) - 1) << BASE)
    }
}
