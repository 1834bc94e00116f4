"""Ops that only the prover meets. They take the place of what the hardware does."""

from dataclasses import dataclass

from rutile.ir import ops


class Hidden(ops.Op):
    """Gives values that may differ for each thread and turn."""


@dataclass(eq=False, repr=False, kw_only=True)
class Box(ops.Access):
    """Accesses every element of a box that starts at the indices."""

    shape: tuple[int, ...]


class BoxLoad(Box, ops.Load):
    """Nothing uses its result."""


class BoxStore(Box, ops.Store):
    """It has no value."""


@dataclass(eq=False, repr=False, kw_only=True)
class Target(BoxStore):
    """A team writes the box as one, at any time until the kernel ends."""

    warps: int
