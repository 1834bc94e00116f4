"""What a repeated launch's addresses must meet. Each is named by its position among the kernel's arguments."""

from collections.abc import Mapping
from typing import NamedTuple

from rutile.devices.script import Script


class Span(NamedTuple):
    """A condition for native code: `(a - b) & mask` is from `least` up to `most`, wrapping round at 2**64."""

    a: int
    b: int | None
    mask: int
    least: int
    most: int


class Alignment(NamedTuple):
    at: int
    mask: int
    bits: int  # that the address has under the mask

    def written(self, script: Script, addresses: Mapping[int, str]) -> str:
        return f"{addresses[self.at]} & {self.mask} == {self.bits}"

    def span(self) -> Span:
        return Span(self.at, None, self.mask, self.bits, self.bits)


class Distance(NamedTuple):
    """`a - b` is exactly this."""

    a: int
    b: int
    distance: int

    def written(self, script: Script, addresses: Mapping[int, str]) -> str:
        return f"{addresses[self.a]} - {addresses[self.b]} == {script.constant(self.distance)}"

    def span(self) -> Span:
        return Span(self.a, self.b, -1, self.distance, self.distance)


class Apart(NamedTuple):
    """`a - b` is not strictly between two ends."""

    a: int
    b: int
    below: int
    above: int

    def written(self, script: Script, addresses: Mapping[int, str]) -> str:
        below, above = script.constant(self.below), script.constant(self.above)
        return f"not {below} < {addresses[self.a]} - {addresses[self.b]} < {above}"

    def span(self) -> Span:
        return Span(self.a, self.b, -1, self.above, self.below)


Condition = Alignment | Distance | Apart
