"""With a fixed grid, a smaller block means fewer threads. A kernel with an element a thread would then skip elements,
and win for it. So the block is tuned only where the threads plainly share out the work among however many there are.
"""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from rutile.ir import analysis, ops
from rutile.ir.values import Const, Value

_Name = TypeVar("_Name")


def too_small(kernels: Mapping[_Name, ops.Kernel], blocks: Iterable[ops.Dim3]) -> set[_Name]:
    """Those that may leave out work that the largest of the blocks would do."""
    small: set[_Name] = set()
    for axis, largest in enumerate(map(max, zip(*blocks, strict=True))):
        smaller = {name: _steps(kernel, axis) for name, kernel in kernels.items() if kernel.block[axis] < largest}
        others = {_steps(kernel, axis) for name, kernel in kernels.items() if smaller and name not in smaller}
        small.update(name for name, steps in smaller.items() if not steps or others == {steps})
    return small


def _steps(kernel: ops.Kernel, axis: int) -> frozenset[object]:
    """The constants in the steps of the loops that a thread's index along the axis starts. The block's size is one, if
    they adapt to it. There are none if that index reaches the arguments' indices in any other way.
    """
    body = list(kernel.body.walk())
    definitions = {result: op for op in body for result in op.results}
    striding = dict(pair for op in body for pair in _striding_variables(op, definitions, kernel.block[axis]))
    own: set[Value] = set()  # the values that say which thread this is
    steps, known = set[Value](), -1
    while known < len(own):
        known = len(own)
        for op in body:
            if isinstance(op, ops.Coordinate) and (op.register, op.axis) == ("thread", axis):
                own.update(op.results)
            elif isinstance(op, ops.For):
                start, stop, step = op.operands[:3]
                steps.update([step] if start in own and stop not in own else [])
                own.update(op.regions[0].parameters[:1] if stop in own else [])
            elif not op.regions and not own.isdisjoint(op.operands):
                own.update(op.results)
            reached = {destination for source, destination in analysis.flows(op) if source in own}
            steps.update(striding[variable] for variable in reached & striding.keys())
            own.update(reached - striding.keys())
    accesses = (op for op in body if isinstance(op, ops.Access) and op.array.array_type.space == "global")
    if not all(own.isdisjoint(op.indices) for op in accesses):
        return frozenset()
    for op in reversed(body):
        if not steps.isdisjoint(op.results):
            steps.update(op.operands)
    return frozenset(value.literal for value in steps if isinstance(value, Const))


def _striding_variables(op: ops.Op, definitions: Mapping[Value, ops.Op], size: int) -> list[tuple[Value, Value]]:
    """Those that a `while` loop steps by at least the block's size, or by a number that is not constant, each with its
    next value.
    """
    if not (isinstance(op, ops.Continue) and isinstance(op.target, ops.Loop)):
        return []
    found = []
    for following, variable in analysis.flows(op):
        step = definitions.get(following)
        is_sum = isinstance(step, ops.Binary) and step.kind == "add" and variable in step.operands
        if step and is_sum and not any(isinstance(term, Const) and term.literal < size for term in step.operands):
            found.append((variable, following))
    return found
