"""Takes a grid-stride loop out of the kernel, so that the host can run each turn for many threads before the next.

A thread that ran all its turns at once would touch a new cache line in each.
"""

from dataclasses import replace
from typing import NamedTuple

from rutile.ir import analysis, ops
from rutile.ir.builder import Builder
from rutile.ir.copying import copy_kernel
from rutile.ir.turns import redirect_jumps
from rutile.ir.types import Scalar
from rutile.ir.values import Const, Parameter, Value


class Turns(NamedTuple):
    """The original is `kernel` run with each of `range(0, max(stop, 1), grid.dim.x * width)` as its last scalar."""

    kernel: ops.Kernel
    stop: Const | Parameter


def take_out_turns(kernel: ops.Kernel) -> Turns | None:
    """None unless the kernel is arithmetic and then one loop over `grid.stride`, which carries nothing."""
    if len(kernel.body.ops) < 2 or not _is_grid_stride(kernel) or not _has_independent_turns(kernel):
        return None
    kernel, offset = copy_kernel(kernel), Parameter(Scalar.I64, "turn")
    *before, loop, end = kernel.body.ops
    (start, stop, _), (body,) = loop.operands, loop.regions
    assert isinstance(stop, Const | Parameter)
    build, (counter,) = Builder(loop.span), body.parameters
    build.append(ops.Binary(kind="add", operands=[start, offset], results=[counter], span=loop.span))
    guard = build.append(ops.If(operands=[build.compare("lt", counter, stop)], span=loop.span))
    guard.regions = [ops.Region([], body.ops), ops.Region([], [ops.Leave(target=guard, span=loop.span)])]
    redirect_jumps(guard.regions[0], loop, guard)
    body = ops.Region([], [*before, *build.region.ops, end])
    return Turns(replace(kernel, scalars=[*kernel.scalars, offset], body=body), stop)


def _is_grid_stride(kernel: ops.Kernel) -> bool:
    *before, loop, end = kernel.body.ops
    if not (isinstance(loop, ops.For) and isinstance(end, ops.Exit) and not loop.results):
        return False
    if any(op.regions or op.effects & ~ops.Effect.FAULTS for op in before):
        return False
    definitions = {result: op for op in before for result in op.results}

    def spelled(value: Value, depth: int = 2) -> object:
        op = definitions.get(value)
        if isinstance(op, ops.Binary) and depth:
            return op.kind, frozenset(spelled(operand, depth - 1) for operand in op.operands)
        if isinstance(op, ops.Coordinate):
            return op.register, op.axis
        return value.literal if isinstance(value, Const) else None

    def times_width(register: ops.Register) -> object:
        return "mul", frozenset([(register, 0), kernel.block[0]])

    start, stop, step = loop.operands
    return (
        spelled(start) == ("add", frozenset([times_width("block"), ("thread", 0)]))
        and spelled(step) == times_width("grid")
        and isinstance(stop, Const | Parameter)
        and stop.type is Scalar.I64
        and not any(isinstance(op, ops.Exit) for op in loop.regions[0].walk())
    )


def _has_independent_turns(kernel: ops.Kernel) -> bool:
    """Whether a thread keeps nothing from turn to turn, waits for no other, and does nothing whose order shows."""
    return not (
        analysis.has_effect(kernel.body, ops.Effect.CONVERGENT | ops.Effect.OUTSIDE)
        or analysis.observed_atomics(kernel)
        or analysis.allocations(kernel, "local", "shared")
        or kernel.has_clusters
    )
