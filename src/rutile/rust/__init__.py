"""Kernels and whole programs that are written in Rust."""
