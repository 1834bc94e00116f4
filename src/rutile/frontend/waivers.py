"""`with rt.unsafe(...)`, the one context that a kernel can enter."""

import ast

from rutile.diagnostics.errors import CompileError
from rutile.frontend.context import Context
from rutile.frontend.expressions import evaluate
from rutile.frontend.values import host_object
from rutile.ir.ops import Waiver
from rutile.language.helpers import unsafe

USAGE = 'write `with rt.unsafe("why this is sound"):`'


def enter(cx: Context, item: ast.withitem) -> Waiver:
    call = item.context_expr
    place = cx.enter(call)
    if host_object(evaluate(cx, call.func if isinstance(call, ast.Call) else call)) is not unsafe:
        raise CompileError(
            "`with` cannot be used in a kernel, except for `rt.unsafe`",
            help="enter the context on the host, around the launch",
        )
    given = [*call.args, *(word.value for word in call.keywords)] if isinstance(call, ast.Call) else []
    reason = host_object(evaluate(cx, given[0])) if len(given) == 1 else None
    if not isinstance(reason, str) or not reason.strip():
        raise CompileError("`rt.unsafe` needs its reason, as one constant string", help=USAGE)
    if item.optional_vars:
        raise CompileError("`rt.unsafe` gives nothing to name with `as`", help=USAGE)
    span = cx.builder.span._replace(caller=None)
    cx.restore(place)
    return cx.waivers.setdefault((span, reason), Waiver(reason, span))
