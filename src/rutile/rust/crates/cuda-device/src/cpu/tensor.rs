//! Tensor copies, by the descriptor that `cuTensorMapEncodeTiled` makes for the CPU device.

use crate::sys::{rutile_shared_address, rutile_shared_pointer};

const MARK: u64 = u64::from_le_bytes(*b"TILETMAP");

/// The innermost axis comes first, and an axis beyond the rank has one element.
#[repr(C)]
pub struct Descriptor {
    address: *mut u8,
    extents: [u64; 5],
    /// In bytes, so the first is an element's size.
    strides: [u64; 5],
    tile: [u16; 5],
    steps: [u16; 5],
    rank: u16,
    /// In bytes, or 0.
    swizzle: u16,
    /// What an element outside the tensor reads as.
    fill: u64,
    mark: u64,
}

const _: () = assert!(size_of::<Descriptor>() == 128);

/// Copies a tile to or from the block's shared memory, or a peer's `peer_offset` bytes away. Gives the tile's bytes.
#[inline]
pub unsafe fn copy(
    descriptor: *const Descriptor,
    corner: &[i32],
    tile: *const u8,
    peer_offset: isize,
    is_load: bool,
) -> u32 {
    let (map, start) = (unsafe { &*descriptor }, rutile_shared_address(tile));
    assert!(map.mark == MARK, "this is not a descriptor that `cuTensorMapEncodeTiled` made for this device");
    assert!(map.rank as usize == corner.len(), "the copy's coordinates do not match the descriptor's rank");
    assert!(start & 127 == 0, "a tensor copy's shared memory must be aligned to 128 bytes");
    let size = map.strides[0] as u32;
    assert!(corner[0].wrapping_mul(size as i32) & 15 == 0, "a tensor copy must start 16-byte aligned along its rows");
    let (row_bytes, swizzle) = (map.tile[0] as u32 * size, map.swizzle as u32);
    assert!(swizzle == 0 || swizzle == row_bytes, "on the CPU a swizzled tile must be as wide as its swizzle");
    let swizzled_bits = swizzle.saturating_sub(16);
    let (mut within, mut rows) = ([0u32; 5], 0);
    loop {
        let (mut row_start, mut is_inside, mut axis) = (0u64, true, 1);
        while axis < corner.len() {
            let at = (corner[axis] as i64 + within[axis] as i64) as u64;
            is_inside &= at < map.extents[axis];
            row_start = row_start.wrapping_add(at.wrapping_mul(map.strides[axis]));
            axis += 1;
        }
        let mut byte = 0;
        while byte < row_bytes {
            let (across, plain) =
                ((corner[0] as i64 * size as i64 + byte as i64) as u64, start + rows * row_bytes + byte);
            let in_tile = rutile_shared_pointer(plain ^ (plain >> 3 & swizzled_bits)).wrapping_offset(peer_offset);
            let in_tensor = map.address.wrapping_add(row_start.wrapping_add(across) as usize);
            unsafe {
                match (is_load, is_inside && across < map.extents[0] * size as u64) {
                    (true, true) => *in_tile = *in_tensor,
                    (true, false) => *in_tile = (map.fill >> (8 * (byte & 7))) as u8,
                    (false, true) => *in_tensor = *in_tile,
                    (false, false) => {}
                }
            }
            byte += 1;
        }
        rows += 1;
        if !advance(&mut within, map, corner.len()) {
            return rows * row_bytes;
        }
    }
}

/// Moves to the tile's next row, if there is one. The hardware ignores the step along a row.
#[inline]
fn advance(within: &mut [u32; 5], map: &Descriptor, rank: usize) -> bool {
    let mut axis = 1;
    while axis < rank {
        within[axis] += map.steps[axis] as u32;
        if within[axis] < map.tile[axis] as u32 {
            return true;
        }
        within[axis] = 0;
        axis += 1;
    }
    false
}
