"""Kernels in CUDA C++ and PTX."""

from rutile.cuda.module import Module, compile

__all__ = ["Module", "compile"]
