//! Constant arithmetic for sizing a tile, so that each thread moves its part in loads and stores of one width.

/// The bytes of a 32-bit access.
pub const TXN_32: usize = 4;
pub const TXN_64: usize = 8;
pub const TXN_128: usize = 16;

/// What one access by each thread of a block covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessPlan {
    pub txn_bytes: usize,
    /// What each access must be aligned to.
    pub align: usize,
    pub elems_per_thread: usize,
    pub threads: usize,
    pub elems_per_block: usize,
}

/// The quotient, if it is whole and not 0.
const fn times(whole: usize, part: usize) -> Option<usize> {
    if whole != 0 && matches!(whole.checked_rem(part), Some(0)) { Some(whole / part) } else { None }
}

impl AccessPlan {
    /// How many rows of `width` elements the block covers, if they are whole.
    pub const fn min_extent(&self, width: usize) -> Option<usize> {
        times(self.elems_per_block, width)
    }

    /// How many accesses each thread makes to cover a tile, if none is left over.
    pub const fn passes_for_tile(&self, elements: usize) -> Option<usize> {
        times(elements, self.elems_per_block)
    }

    pub const fn fits_tile(&self, elements: usize) -> bool {
        self.passes_for_tile(elements).is_some()
    }
}

/// `None` unless there are threads, and `bytes` is one of the `TXN` constants and a whole number of `T`.
pub const fn plan<T>(bytes: usize, threads: usize) -> Option<AccessPlan> {
    plan_for_elem_size(size_of::<T>(), bytes, threads)
}

/// As [`plan`], for elements of `size` bytes.
pub const fn plan_for_elem_size(size: usize, bytes: usize, threads: usize) -> Option<AccessPlan> {
    let (TXN_32 | TXN_64 | TXN_128, Some(elems_per_thread)) = (bytes, times(bytes, size)) else { return None };
    let Some(elems_per_block @ 1..) = elems_per_thread.checked_mul(threads) else { return None };
    Some(AccessPlan { txn_bytes: bytes, align: bytes, elems_per_thread, threads, elems_per_block })
}

/// Of the plans that fit a tile of so many elements, the one with the most bytes in an access.
pub const fn widest<T>(elements: usize, threads: usize) -> Option<AccessPlan> {
    let mut bytes = TXN_128;
    while bytes >= TXN_32 {
        match plan::<T>(bytes, threads) {
            Some(plan) if plan.fits_tile(elements) => return Some(plan),
            _ => bytes /= 2,
        }
    }
    None
}
