"""Text that the host makes from a thread's numbers.

Each number is rebuilt as the Python or NumPy object that it stands for, so `format` and `repr` themselves decide how
it looks.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rutile.ir.types import Scalar
from rutile.ir.values import Literal

_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "": lambda target: target,
    "s": str,
    "r": repr,
    "a": ascii,
    "e": lambda text: text.encode("ascii", "backslashreplace").decode(),  # what `ascii` does to a `repr`
}


def formatted(target: Any, conversion: str, spec: str) -> str:
    """`f"{target!conversion:spec}"`."""
    if spec and not conversion and type(target).__module__ == "ml_dtypes":
        target = float(target)  # its older releases format numbers as strings
    return format(_CONVERSIONS[conversion](target), spec)


@dataclass(frozen=True)
class Numeral:
    """Takes one number, or two if it is complex."""

    part: Scalar
    is_complex: bool = False
    is_weak: bool = False  # one of Python's own numbers, not NumPy's
    conversion: str = ""
    spec: str = ""

    def take(self, numbers: Iterator[Literal]) -> str:
        number: Any = complex(next(numbers), next(numbers)) if self.is_complex else next(numbers)
        if self.spec.endswith("c") and not self.conversion and not 0 <= number <= sys.maxunicode:
            number = ord("\N{REPLACEMENT CHARACTER}")  # a thread may go on after its check has failed
        if self.is_weak:
            return formatted(bool(number) if self.part is Scalar.BOOL else number, self.conversion, self.spec)
        cls = np.dtype(f"c{2 * self.part.size}").type if self.is_complex else self.part.numpy
        return formatted(cls(number), self.conversion, self.spec)

    def __str__(self) -> str:
        return _placeholder("", self.conversion, self.spec)


@dataclass(frozen=True)
class Nested:
    """Text that is formatted in turn, as a string."""

    text: Text
    conversion: str
    spec: str

    def take(self, numbers: Iterator[Literal]) -> str:
        return formatted(self.text.take(numbers), self.conversion, self.spec)

    def __str__(self) -> str:
        return _placeholder(self.text.template, self.conversion, self.spec)


@dataclass(frozen=True)
class Choice:
    """Takes the position of an option, and then the numbers of every option."""

    options: tuple[Text, ...]

    def take(self, numbers: Iterator[Literal]) -> str:
        position = int(next(numbers))
        shown = [option.take(numbers) for option in self.options]
        return shown[position] if 0 <= position < len(shown) else "?"

    def __str__(self) -> str:
        return _placeholder("|".join(option.template for option in self.options), "", "")


Piece = str | Numeral | Nested | Choice


@dataclass(frozen=True)
class Text:
    pieces: tuple[Piece, ...]

    def render(self, numbers: Sequence[Literal]) -> str:
        with np.errstate(all="ignore"):
            return self.take(iter(numbers))

    def take(self, numbers: Iterator[Literal]) -> str:
        return "".join([piece if isinstance(piece, str) else piece.take(numbers) for piece in self.pieces])

    @property
    def template(self) -> str:
        """For people to read, with braces where the numbers go."""
        braces = {ord("{"): "{{", ord("}"): "}}"}
        return "".join(piece.translate(braces) if isinstance(piece, str) else str(piece) for piece in self.pieces)


def _placeholder(inside: str, conversion: str, spec: str) -> str:
    return "{" + inside + f"!{conversion}" * bool(conversion) + f":{spec}" * bool(spec) + "}"
