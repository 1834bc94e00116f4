"""Rust kernels beside CUDA C++, and the time of a first build."""
