"""IR to LLVM IR, and LLVM IR to PTX and cubin or to host code."""
