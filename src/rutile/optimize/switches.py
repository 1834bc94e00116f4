"""A switch for each optimisation, so that devices can choose among them and tests can compare with and without."""

import enum


class Pass(enum.Flag):
    BOUNDS = enum.auto()
    UNIT_STRIDES = enum.auto()
    NO_ALIAS = enum.auto()
    COARSENING = enum.auto()
    VECTORS = enum.auto()
    BATCHING = enum.auto()
    NARROWING = enum.auto()
    DIVISION = enum.auto()


NO_PASSES = Pass(0)
ALL_PASSES = ~NO_PASSES
