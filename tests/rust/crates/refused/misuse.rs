//! Mistakes with the attributes and macros. A comment names the next line's error.

use cuda_device::*;

// error: #[kernel] belongs on a function
#[kernel]
struct NotAFunction;

impl NotAFunction {
    #[kernel]
    // error: a kernel is a free function
    fn method(&self) {}
}

#[kernel]
// error: a kernel returns nothing
fn with_result() -> u32 {
    1
}

#[kernel]
// error: cannot be `async`
async fn waiting() {}

#[kernel]
// error: cannot have #[cfg]
fn optional_parameter(#[cfg(all())] n: u32) {}

// error: #[kernel] takes `launch_context = name`
#[kernel(fast)]
fn unknown_argument() {}

// error: `n` is already the name of a parameter
#[kernel(launch_context = n)]
fn taken_name(n: u32) {}

#[kernel]
// error: #[kernel] is given twice
#[kernel]
fn twice() {}

// error: #[launch_bounds] belongs on a #[kernel] function
#[launch_bounds(256)]
fn not_a_kernel() {}

// error: a block has from 1 to 1024 threads
#[launch_bounds(2048)]
#[kernel]
fn large_block() {}

#[kernel]
// error: expected #[launch_bounds(max_threads)]
#[launch_bounds]
fn no_bounds() {}

#[kernel]
#[launch_bounds(64)]
// error: #[launch_bounds] is given twice
#[launch_bounds(128)]
fn two_bounds() {}

#[kernel]
// error: one to three positive integer literals
#[cluster_launch(2, 0)]
fn empty_cluster() {}

#[kernel]
// error: takes no arguments
#[cooperative_launch(true)]
fn cooperative() {}

#[kernel]
// error: has no `grid`; its keys are
#[launch_contract(grid = 1)]
fn unknown_key() {}

#[kernel]
// error: `domain` is 1, 2 or 3
#[launch_contract(domain = 4)]
fn four_axes() {}

#[kernel]
// error: `dynamic_shared` is given twice
#[launch_contract(dynamic_shared = 4, dynamic_shared_range = (0, 8))]
fn two_sizes() {}

#[kernel]
// error: the block has more axes than `domain = 1` allows
#[launch_contract(domain = 1, block = (16, 16, 1))]
fn block_outside_domain() {}

#[kernel]
#[launch_bounds(128)]
// error: the block has 256 threads, but #[launch_bounds] allows 128
#[launch_contract(block = (256, 1, 1))]
fn block_outside_bounds() {}

#[kernel]
// error: `misspelt` has no parameter `m`
#[launch_contract(requires = (a.len() >= m))]
fn misspelt(a: &[u8], n: u32) {}

#[kernel]
// error: joined by + - and *
#[launch_contract(requires = (a.len() >= n / 2))]
fn quotient(a: &[u8], n: u32) {}

#[kernel]
// error: each of `requires` is one comparison
#[launch_contract(requires = (n + 1))]
fn no_comparison(n: u32) {}

// error: belongs on a function or an `extern` block
#[device]
const NOT_CODE: u32 = 1;

// error: belongs on a `static NAME: ConstantMemory<T>`
#[constant]
static mut MUTABLE: ConstantMemory<u32> = ConstantMemory::UNINIT;

#[constant]
// error: E0308
static PLAIN: u32 = 1;

#[kernel]
fn unrolling() {
    // error: #[unroll] belongs on a loop
    #[unroll]
    let n = 4;
    // error: cannot be unrolled 0 times
    #[unroll(0)]
    for _ in 0..4 {}
}

#[kernel]
#[launch_bounds(32)]
fn errors_keep_their_lines(mut out: DisjointSlice<u32>) {
    #[unroll]
    for _ in 0..4 {
        // error: E0308
        *out.get_mut(thread::index_1d()).unwrap() = 1.5;
    }
}

#[kernel]
fn printing(n: u32, x: f32) {
    // error: starts with its format
    gpu_printf!(n);
    // error: a field with no argument
    gpu_printf!("{} {}", n);
    // error: no field for this argument
    gpu_printf!("{}", n, x);
    // error: a brace with no partner
    gpu_printf!("{", n);
    // error: has no format `{:q}`
    gpu_printf!("{:q}", n);
    // error: has no format `%y`
    gpu_printf!("%y", n);
    // error: `n + 1` is not a name or a position
    gpu_printf!("{n + 1}");
    // error: shows an integer or a pointer, not `f32`
    gpu_printf!("{:x}", x);
    // error: shows a float, not `u32`
    gpu_printf!("%f", n);
    // error: `(u32, f32)` is neither
    gpu_printf!("{}", (n, x));
}

#[kernel]
unsafe fn assembly(mut n: u32, wide: u64) {
    unsafe {
        // error: starts with its template
        ptx_asm!();
        // error: has `%1`, but there is no such operand
        ptx_asm!("mov.u32 %0, %1;", out("=r") n);
        // error: as in `%%laneid`
        ptx_asm!("mov.u32 %0, %laneid;", out("=r") n);
        // error: the constraint of `out` is one of "=h", "=r"
        ptx_asm!("mov.u32 %0, 1;", out("r") n);
        // error: come before `in` operands
        ptx_asm!("mov.u32 %1, %0;", in("r") 1, out("=r") n);
        // error: the options are
        ptx_asm!("exit;", options(nomem));
        // error: does nothing without an `out` operand
        ptx_asm!("exit;", options(register_only));
        // error: cannot clobber memory
        ptx_asm!("mov.u32 %0, 1;", out("=r") n, clobber("memory"), options(register_only));
        // error: `u64` does not fit the PTX constraint 'r'
        ptx_asm!("mov.u32 %0, %1;", out("=r") n, in("r") wide);
    }
}
