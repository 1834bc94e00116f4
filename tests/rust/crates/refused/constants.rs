//! Constants that are checked when a function is instantiated. A comment names the next line's error.

use cuda_device::*;

#[kernel(launch_context = context)]
#[launch_contract(domain = 1, coordinates = u32)]
fn views(mut four: DisjointSlice<u32, LinearTiles<4>>, mut empty: DisjointSlice<u32, LinearTiles<0>>) {
    // error: the position is outside the view
    four.tile_thread32(index_1d_u32(context)).unwrap().at_const::<4>();
    // error: from 1 to 2^20 elements
    empty.tile_thread32(index_1d_u32(context));
    // error: a row has from 1 to u32::MAX elements
    index_2d::<{ 1 << 60 }>();
}

#[used]
static CASTS: fn(cuda_core::DeviceBuffer<u32>, cuda_core::DeviceBuffer<u8>) = |words, bytes| {
    // error: as not all bytes are one
    words.cast_elem::<char>();
    // error: as not all bytes are one
    let _ = bytes.cast_chunks::<(u8, bool)>();
};
