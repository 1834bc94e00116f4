"""A call of an `rt.extern`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from rutile.diagnostics.errors import CompileError
from rutile.frontend import elements
from rutile.frontend.casts import cast, machine, machine_parts
from rutile.frontend.context import Context
from rutile.frontend.fallbacks import add_fallback
from rutile.frontend.keywords import bind
from rutile.frontend.values import NONE, Constant, FromEnd, Number, Value, View
from rutile.ir import ops
from rutile.ir import values as ir
from rutile.ir.externs import Entry, Library
from rutile.ir.types import Scalar
from rutile.language import externs
from rutile.language.externs import Extern, Pointer
from rutile.language.numbers import PY_INT, NumberType

_ZERO, _ONE = ir.Const(Scalar.I64, 0), ir.Const(Scalar.I64, 1)


def call_extern(cx: Context, extern: Extern, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    builder, signature = cx.builder, extern._signature
    bound = bind(extern.__name__, signature, args, kwargs).arguments
    externs.check_waiver(extern, bool(builder.waiver))
    arguments, operands = list[Value](), list[ir.Value]()
    for name, parameter in signature.parameters.items():
        wanted, given = parameter.annotation, bound.get(name) or Constant(parameter.default)
        if isinstance(wanted, Pointer):
            externs.check_array(extern, name, wanted, given.dtype if isinstance(given, View) else None)
            assert isinstance(given, View)
            if given.base.machine.array_type.space == "cluster":
                problem = f"`{extern.__name__}` cannot take a `cluster.shared` array for `{name}`"
                raise CompileError(problem, help="copy it to a `block.shared` array")
            operands += [given.base.machine, _pointer(cx, extern, name, wanted, given)]
        else:
            given = Constant(given.object) if isinstance(given, FromEnd) else given
            externs.check_number(extern, name, wanted, given.number_type)
            operands += machine_parts(builder, given := cast(builder, given, wanted), wanted)
        arguments.append(given)
    type: NumberType | None = signature.return_annotation
    op = ops.ExternCall(
        function=extern._prototype,
        operands=operands,
        results=[ir.Value(type.part) for _ in range(type.part_count)] if type else [],
        span=builder.span,
    )
    builder.append(op)
    if body := extern._body:
        add_fallback(cx, op, lambda: _results(cx, extern, cx.call(body, *arguments), type))
    return Number(type, tuple(op.results)) if type else NONE


def examine_externs(kernel: ops.Kernel) -> None:
    """Finds the conduct of each call outside `unsafe`. One source's functions share variables, so go together."""
    calls: dict[Library, dict[ops.ExternCall, Entry]] = defaultdict(dict)
    for op in kernel.body.walk():
        if isinstance(op, ops.ExternCall):
            calls[op.function.library][op] = Entry(op.function, tuple(array.array_type.space for array in op.arrays))
    for library, entries in calls.items():
        if safe := [op for op in entries if not op.waiver]:
            conducts = library.examine(list(dict.fromkeys(entries.values())))
            for op in safe:
                op.conduct = conducts.get(entries[op])


def _results(cx: Context, extern: Extern, result: Value, type: NumberType | None) -> list[ir.Value]:
    if type and not result.number_type:
        raise CompileError(f"the Python function for `{extern.__name__}` gives {result}, but should give `{type}`")
    return machine_parts(cx.builder, result, type) if type else []


def _pointer(cx: Context, extern: Extern, parameter: str, wanted: Pointer, view: View) -> ir.Value:
    """The address of its first element. A thread whose checks fail never makes the call."""
    builder, address = cx.builder, elements.address(cx, view)
    message = externs.NOT_CONTIGUOUS.format(name=extern.__name__, parameter=parameter)
    builder.check(_is_contiguous(cx, view), ops.Failure(ValueError, message))
    if wanted.element and wanted.element.part_count > 1:  # the contract aligns only the parts, as NumPy does
        size = wanted.element.element.size
        rest = builder.binary("and", address, ir.Const(Scalar.I64, size - 1))
        message = externs.NOT_ALIGNED.format(name=extern.__name__, parameter=parameter, size=size)
        builder.check(builder.compare("eq", rest, _ZERO), ops.Failure(ValueError, message))
    return address


def _is_contiguous(cx: Context, view: View) -> ir.Value:
    builder, first = cx.builder, elements.address(cx, view)
    holds = _is_contiguous(cx, view.within) if view.within else ir.TRUE
    size: ir.Value = ir.Const(Scalar.I64, view.dtype.element.size)
    for position, length in reversed([*enumerate(view.shape)]):
        extent, step = machine(builder, length, PY_INT), elements.stride(cx, view, position, first)
        is_dense = builder.binary("or", builder.compare("le", extent, _ONE), builder.compare("eq", step, size))
        holds, size = builder.binary("and", holds, is_dense), builder.binary("mul", size, extent)
    return builder.binary("or", holds, builder.compare("eq", size, _ZERO))
