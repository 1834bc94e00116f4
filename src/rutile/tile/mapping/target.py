"""What a mapping depends on, besides the kernel."""

from typing import NamedTuple

from rutile.codegen.architectures import Architecture


class Form(NamedTuple):
    """Of an array argument. A mapping is right for any array whose `suits_tma` is no less."""

    contiguous: int  # the axis, or else the last
    suits_tma: bool


class Target(NamedTuple):
    architecture: Architecture
    forms: tuple[Form, ...]  # of the arrays among the arguments; captured ones have none
