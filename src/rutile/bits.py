"""The bits of numbers. These work both in a kernel and on the host."""

from rutile.language.bits import bitcast, leading_zeros, mul_high, popcount, reverse

__all__ = ["bitcast", "leading_zeros", "mul_high", "popcount", "reverse"]
