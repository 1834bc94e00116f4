"""What tile kernels are written with. A *program* is one run of such a kernel, for one piece of its outputs."""
