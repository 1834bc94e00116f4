"""An atomic load that races with no write is a plain load, on whose result threads can agree."""

from collections import defaultdict
from collections.abc import Iterator

from rutile.ir import ops
from rutile.ir.copying import copy_kernel
from rutile.ir.values import Value

_MOST_ARRAYS_TRIED_ALONE = 3


def with_plain_loads(kernel: ops.Kernel) -> Iterator[ops.Kernel]:
    """Copies in which some atomic loads are plain. A proof of any of them holds for the kernel."""
    by_array: dict[Value, set[int]] = defaultdict(set)
    for position, op in enumerate(kernel.body.walk()):
        # With system scope, something outside the kernel may be writing.
        if isinstance(op, ops.Atomic) and op.kind == "load" and op.visibility != "system" and not op.waiver:
            by_array[op.array].add(position)
    choices = list(by_array.values())[:_MOST_ARRAYS_TRIED_ALONE]
    for positions in choices + [set().union(*by_array.values())] * (len(by_array) > 1):
        twin = copy_kernel(kernel)
        everything = list(twin.body.walk())
        plain = {op: _as_plain(op) for position, op in enumerate(everything) if position in positions}
        for region in twin.body.with_nested():
            region.ops = [plain.get(op, op) for op in region.ops]
        yield twin


def _as_plain(op: ops.Op) -> ops.Op:
    assert isinstance(op, ops.Access)
    return ops.Load(operands=op.operands, results=op.results, field=op.field, span=op.span)
