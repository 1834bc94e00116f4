//! The attributes and macros that `cuda_device` and `cuda_host` export.

mod body;
mod contract;
mod description;
mod device;
mod device_copy;
mod function;
mod kernel;
mod launch;
mod literals;
mod module;
mod printf;
mod printf_formats;
mod ptx;
mod settings;
mod tokens;

use proc_macro::TokenStream;

/// Makes a function a kernel, which every thread of a launch runs.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(arguments, item)
}

/// Gives a function that kernels call the use of `#[unroll]` and of `ThreadIndex`.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    device::expand_device(arguments, item)
}

/// Lets the host set a `static` of type `ConstantMemory<T>`.
#[proc_macro_attribute]
pub fn constant(arguments: TokenStream, item: TokenStream) -> TokenStream {
    device::expand_constant(arguments, item)
}

/// The most threads in a kernel's block, and optionally the fewest blocks that should fit on a multiprocessor.
#[proc_macro_attribute]
pub fn launch_bounds(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand_launch_attribute("launch_bounds", arguments, item)
}

/// What every launch of a kernel is checked for.
#[proc_macro_attribute]
pub fn launch_contract(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand_launch_attribute("launch_contract", arguments, item)
}

/// The shape of a kernel's clusters, in blocks.
#[proc_macro_attribute]
pub fn cluster_launch(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand_launch_attribute("cluster_launch", arguments, item)
}

/// Has all of a kernel's blocks run at once, so that they can wait for each other.
#[proc_macro_attribute]
pub fn cooperative_launch(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand_launch_attribute("cooperative_launch", arguments, item)
}

/// Gives an inline module `load`, and a `LoadedModule` with typed launch methods for each of its kernels.
#[proc_macro_attribute]
pub fn cuda_module(arguments: TokenStream, item: TokenStream) -> TokenStream {
    module::expand(arguments, item)
}

/// Launches a kernel with no check of its arguments' types, so it needs `unsafe`.
#[proc_macro]
pub fn cuda_launch(input: TokenStream) -> TokenStream {
    launch::expand(input, false)
}

/// As `cuda_launch!`, but with no stream: it gives an operation, which borrows nothing.
#[proc_macro]
pub fn cuda_launch_async(input: TokenStream) -> TokenStream {
    launch::expand(input, true)
}

/// Changes nothing: every function is treated as convergent.
#[proc_macro_attribute]
pub fn convergent(_: TokenStream, item: TokenStream) -> TokenStream {
    item
}

/// Changes nothing: the compiler finds a function's effects for itself.
#[proc_macro_attribute]
pub fn pure(_: TokenStream, item: TokenStream) -> TokenStream {
    item
}

/// Changes nothing: the compiler finds a function's effects for itself.
#[proc_macro_attribute]
pub fn readonly(_: TokenStream, item: TokenStream) -> TokenStream {
    item
}

/// Inline PTX, with CUDA's templates and constraints. It is `unsafe`, and runs only on a GPU.
#[proc_macro]
pub fn ptx_asm(input: TokenStream) -> TokenStream {
    ptx::expand(input).unwrap_or_else(tokens::Error::into_tokens)
}

/// Has the host print, with a format in Rust's syntax or in C's. It gives the number of fields, as an `i32`.
#[proc_macro]
pub fn gpu_printf(input: TokenStream) -> TokenStream {
    printf::expand(input).unwrap_or_else(tokens::Error::into_tokens)
}

/// Lets buffers hold a struct or a union whose fields they can all hold.
#[proc_macro_derive(DeviceCopy)]
pub fn device_copy(item: TokenStream) -> TokenStream {
    device_copy::expand(item).unwrap_or_else(tokens::Error::into_tokens)
}
