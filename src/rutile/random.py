"""Random numbers with no state: each is a function of a seed and a counter. They work in a kernel and on the host."""

from rutile.language.random import normal, uniform

__all__ = ["normal", "uniform"]
