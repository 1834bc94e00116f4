"""Kernels and device functions in CUDA C++ and PTX."""
