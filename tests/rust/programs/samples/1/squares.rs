//! The kernel of `squares.rutile`.

use cuda_device::{DisjointSlice, SharedArray, kernel, thread};

static mut SQUARES: SharedArray<u32, 4> = SharedArray::UNINIT;

#[kernel]
pub fn squares(mut out: DisjointSlice<u32>, limit: usize) {
    let own = thread::threadIdx_x() as usize;
    unsafe { SQUARES[own] = (own * own) as u32 };
    thread::sync_threads();
    assert!(own < limit, "past the limit");
    if let Some((element, _)) = out.get_mut_indexed() {
        *element += unsafe { SQUARES[3 - own] };
    }
}
