"""With a fixed grid, a smaller block means fewer threads. A kernel with an element a thread would then skip elements,
and win for it. So the block is tuned only where the threads plainly share out the work among however many there are.
"""

from collections.abc import Mapping
from typing import TypeVar

from rutile.ir import analysis, ops
from rutile.ir.values import Const, Value

_Name = TypeVar("_Name")


def too_small(kernels: Mapping[_Name, ops.Kernel]) -> list[_Name]:
    """Those that may leave out work that another's larger block would do."""
    largest = [max(sizes) for sizes in zip(*(kernel.block for kernel in kernels.values()), strict=True)]
    return [
        name
        for name, kernel in kernels.items()
        if any(size < largest[axis] and not _strides(kernel, axis) for axis, size in enumerate(kernel.block))
    ]


def _strides(kernel: ops.Kernel, axis: int) -> bool:
    """Whether a thread's index along the axis reaches the arguments' indices only as the start of striding loops."""
    body = list(kernel.body.walk())
    definitions = {result: op for op in body for result in op.results}
    striding = {value for op in body for value in _striding_variables(op, definitions, kernel.block[axis])}
    own: set[Value] = set()  # the values that say which thread this is
    starts_a_loop, known = False, -1
    while known < len(own):
        known = len(own)
        for op in body:
            if isinstance(op, ops.Coordinate) and (op.register, op.axis) == ("thread", axis):
                own.update(op.results)
            elif isinstance(op, ops.For):
                start, stop, _ = op.operands[:3]
                starts_a_loop |= start in own and stop not in own
                own.update(op.regions[0].parameters[:1] if stop in own else [])
            elif not op.regions and not own.isdisjoint(op.operands):
                own.update(op.results)
            reached = {destination for source, destination in analysis.flows(op) if source in own}
            starts_a_loop |= not striding.isdisjoint(reached)
            own.update(reached - striding)
    accesses = (op for op in body if isinstance(op, ops.Access) and op.array.array_type.space == "global")
    return starts_a_loop and all(own.isdisjoint(op.indices) for op in accesses)


def _striding_variables(op: ops.Op, definitions: Mapping[Value, ops.Op], size: int) -> list[Value]:
    """Those that a `while` loop steps by at least the block's size, or by a number that is not constant."""
    if not (isinstance(op, ops.Continue) and isinstance(op.target, ops.Loop)):
        return []
    found = []
    for following, variable in analysis.flows(op):
        step = definitions.get(following)
        is_sum = isinstance(step, ops.Binary) and step.kind == "add" and variable in step.operands
        if step and is_sum and not any(isinstance(term, Const) and term.literal < size for term in step.operands):
            found.append(variable)
    return found
