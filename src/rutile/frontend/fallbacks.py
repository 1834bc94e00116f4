"""The Python that stands in for foreign code on a device that is no GPU."""

from collections.abc import Callable

from rutile.diagnostics.errors import CompileError
from rutile.frontend.context import Context, Diverged
from rutile.ir import ops
from rutile.ir import values as ir


def add_fallback(cx: Context, op: ops.Foreign, results: Callable[[], list[ir.Value]]) -> None:
    """Only the results leave the region, even those that it knows to be constants: the GPU does not run it."""
    before, facts, place = cx.variables, cx.facts, (cx.node, cx.builder.span)
    cx.variables = before.copy()
    op.regions.append(ops.Region())
    with cx.builder.inside(op.regions[0]):
        try:
            passed = results()
        except Diverged:
            cx.restore(place)
            raise CompileError("this fallback never returns", help="leave it out, if only a GPU can run this") from None
        if assigned := [variable[1] for variable in before.differences(cx.variables) if variable in before]:
            raise CompileError(
                f"the fallback assigns `{assigned[0]}`, which the PTX would not", help="return the value"
            )
        cx.builder.append(ops.Leave(target=op, operands=passed, span=op.span))
    cx.variables, cx.facts = before, facts
