"""From the LLVM IR that rustc writes for the host, to the declarations and the `Code` of its kernels."""
