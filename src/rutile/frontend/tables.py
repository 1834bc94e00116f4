"""Constant tuples that are indexed at run time, which live in constant memory."""

from rutile.frontend.context import Context
from rutile.frontend.values import Tuple, Value
from rutile.ir import values as ir


def lookup(cx: Context, table: Tuple, position: Value, in_bounds: ir.Value) -> Value | None:
    """`table[position]`, or None if the tuple is no table. `in_bounds` is the condition of the index's check."""
    return None
