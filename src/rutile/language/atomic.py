"""Updates of one array element that no other thread can see half done."""

from typing import Any

from rutile.ir.ops import Order, Visibility
from rutile.language.annotations import MutArray
from rutile.language.declare import primitive

__all__ = ["add"]


@primitive
def add(array: MutArray[Any], index: Any, value: Any, *, order: Order = "relaxed", scope: Visibility = "device") -> Any:
    """Adds `value`, converted to the array's type, to `array[index]`, and gives what the element held before.

    `order` and `scope` mean what they do in PTX and in CUDA C++.
    """
