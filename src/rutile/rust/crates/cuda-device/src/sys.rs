//! The primitives that Rutile's compiler gives a meaning to. All else in this crate is written with them.
//!
//! Programs that `rutile build` has saved hold calls of these, so their names and meanings never change.
//! An argument marked *constant* must be one once every call is inlined.

/// The first argument of [`rutile_coordinate`].
pub mod register {
    pub const THREAD: u32 = 0;
    pub const BLOCK: u32 = 1;
    pub const GRID_SHAPE: u32 = 2;
    pub const BLOCK_SHAPE: u32 = 3;
    pub const CLUSTER_SHAPE: u32 = 4;
    /// The block's place in its cluster, counting x fastest. It has only axis 0.
    pub const RANK: u32 = 5;
}

/// The argument of [`rutile_barrier`].
pub mod group {
    pub const WARP: u32 = 0;
    pub const BLOCK: u32 = 1;
    pub const CLUSTER: u32 = 2;
    pub const GRID: u32 = 3;
}

/// The type of a number that is passed as its bits, in the low part of a `u64`.
pub mod number {
    pub const BOOL: u32 = 0;
    pub const I8: u32 = 1;
    pub const I16: u32 = 2;
    pub const I32: u32 = 3;
    pub const I64: u32 = 4;
    pub const U8: u32 = 5;
    pub const U16: u32 = 6;
    pub const U32: u32 = 7;
    pub const U64: u32 = 8;
    pub const F16: u32 = 9;
    pub const BF16: u32 = 10;
    pub const F32: u32 = 11;
    pub const F64: u32 = 12;
    /// Only for [`super::rutile_print`], where a constant pointer and a constant `usize` length follow it.
    pub const TEXT: u32 = 13;
}

/// What [`rutile_atomic`] does.
pub mod update {
    pub const ADD: u32 = 0;
    pub const MIN: u32 = 1;
    pub const MAX: u32 = 2;
    pub const AND: u32 = 3;
    pub const OR: u32 = 4;
    pub const XOR: u32 = 5;
    pub const EXCHANGE: u32 = 6;
    pub const COMPARE_EXCHANGE: u32 = 7;
    pub const LOAD: u32 = 8;
    pub const STORE: u32 = 9;
}

pub mod order {
    pub const RELAXED: u32 = 0;
    pub const ACQUIRE: u32 = 1;
    pub const RELEASE: u32 = 2;
    pub const ACQ_REL: u32 = 3;
    pub const SEQ_CST: u32 = 4;
}

pub mod scope {
    pub const BLOCK: u32 = 0;
    pub const CLUSTER: u32 = 1;
    pub const DEVICE: u32 = 2;
    pub const SYSTEM: u32 = 3;
}

/// How many bytes [`rutile_host_scratch`] gives.
pub const HOST_SCRATCH_BYTES: usize = 32 * 1024;

#[allow(improper_ctypes)] // the compiler reads these calls, and nothing links them
unsafe extern "C" {
    /// A static whose initialiser holds this address, plus any offset, lies in each block's shared memory, and starts
    /// unset. The largest such offset is the least alignment that it gets.
    pub static RUTILE_SHARED: u8;

    /// Declares one instance of a kernel, by its id, its description in JSON and the function that calls it.
    /// A bound of 0 is none. All arguments are constant.
    pub fn rutile_kernel(
        id_low: u64,
        id_high: u64,
        description: *const u8,
        length: usize,
        entry: unsafe fn(),
        most_threads: u32,
        least_blocks: u32,
    );

    /// Declares a generic kernel, which may have no instance yet. Both arguments are constant.
    pub fn rutile_generic(description: *const u8, length: usize);

    /// Declares a static that the host may set: its path, and its address. All arguments are constant.
    pub fn rutile_constant(path: *const u8, length: usize, address: *const u8);

    /// Where the launch has put the kernel's argument at this constant position.
    pub fn rutile_argument(position: u32) -> *const u8;

    /// Has the launch refused unless its grid and its block are 1 along all but the first `axes` (constant) axes.
    pub safe fn rutile_limit_axes(axes: u32);

    /// Whether the code is being compiled for a GPU. The arm that is not taken is never compiled.
    pub safe fn rutile_on_gpu() -> bool;

    /// Both arguments are constant. Axis 0 is x.
    pub safe fn rutile_coordinate(register: u32, axis: u32) -> u32;

    /// Waits for the whole of a constant group, and orders its memory accesses.
    pub safe fn rutile_barrier(group: u32);

    /// Offers a word, and gives what that lane offers. Every lane of the warp that has not ended must take part.
    pub safe fn rutile_exchange(word: u32, lane: u32) -> u32;

    /// Gives the bits that were there before. The first four arguments are constant.
    /// Only `COMPARE_EXCHANGE` reads `expected`.
    pub fn rutile_atomic(
        update: u32,
        number: u32,
        order: u32,
        scope: u32,
        address: *mut u8,
        value: u64,
        expected: u64,
    ) -> u64;

    /// Both arguments are constant, and the order is not `RELAXED`.
    pub safe fn rutile_fence(order: u32, scope: u32);

    /// For each turn of a loop that waits for another thread. On the CPU it lets the others run. On any device it
    /// ends this thread, sooner or later, once the launch has failed.
    pub safe fn rutile_pause();

    /// Asks for the innermost loop around the call to be unrolled so many (constant) times, or wholly if that is 0.
    pub safe fn rutile_unroll(times: u32);

    /// The shared memory whose size the launch gives, at a constant least alignment.
    pub safe fn rutile_dynamic_shared(alignment: u32) -> *mut u8;

    pub safe fn rutile_dynamic_shared_bytes() -> u32;

    /// The address in the shared window, as PTX takes it. On the CPU it is the offset in the block's shared memory.
    pub safe fn rutile_shared_address(pointer: *const u8) -> u32;

    /// The inverse of [`rutile_shared_address`].
    pub safe fn rutile_shared_pointer(address: u32) -> *mut u8;

    /// The place in the shared memory of the cluster's block of that rank, that `pointer` is in this block's.
    pub fn rutile_map_rank(pointer: *const u8, rank: u32) -> *mut u8;

    /// Only on the CPU: memory of the block's own, aligned to 64 bytes and zeroed when the block starts. One thread of
    /// the host runs a whole cluster, and switches between its threads only where they wait or pause.
    pub safe fn rutile_host_scratch() -> *mut u8;

    /// Only on the CPU: whether the thread of that rank in this block, counting x fastest, has ended.
    pub fn rutile_host_has_ended(rank: u32) -> bool;

    /// Only on a GPU: inline PTX. The constant text is `constraints|options|template`.
    ///
    /// The constraints are separated by commas, one for each of the template's `%0` onwards, and `%%` there is `%`.
    /// Each is `h`, `r`, `l`, `f` or `d`, after `=` for a result and `+` for one that is read too; or `n` for a
    /// constant. The options are any of `volatile`, `memory` and `convergent`, separated by commas; with none the
    /// PTX is a pure function. A `u64` of bits follows for each operand that is read, and `results` gets one for each
    /// that is written.
    pub fn rutile_ptx(text: *const u8, length: usize, results: *mut u64, ...);

    /// Has the host print the constant text, in the syntax of Python's `str.format`, with fields that have no names.
    /// For each field there follow a constant `u32` of [`number`], and a `u64` of bits.
    pub fn rutile_print(text: *const u8, length: usize, ...);
}
