"""Kernels and whole programs that are written in Rust."""

from rutile.rust.module import Module, load

__all__ = ["Module", "load"]
