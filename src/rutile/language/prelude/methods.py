"""The methods of numbers."""

from collections.abc import Callable
from typing import Any

from rutile.language.numbers import NumberType
from rutile.language.prelude import complexes


def methods_of(type: NumberType) -> dict[str, Callable[..., Any]]:
    """Each takes the number as its first argument."""
    return {"conjugate": complexes.conjugate}
