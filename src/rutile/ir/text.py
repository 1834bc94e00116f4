"""Text that the host makes from a thread's numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

from rutile.ir.values import Literal


@dataclass(frozen=True)
class Text:
    template: str  # for `str.format`

    def render(self, numbers: Sequence[Literal]) -> str:
        return self.template.format(*numbers)
