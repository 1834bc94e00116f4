"""Translates a whole kernel, for one device and one shape of block."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Span
from rutile.ir import imported, ops
from rutile.ir.values import Allocation, Value
from rutile.rust import llvm_text
from rutile.rust.code import MISSING, PANIC, ROOT, STATIC_PREFIX
from rutile.rust.debug_info import DebugInfo
from rutile.rust.instances import Instance
from rutile.rust.llvm_text import Argument, Call
from rutile.rust.places import Sources
from rutile.rust.translating import library
from rutile.rust.translating.bodies import Body, Context, header_of
from rutile.rust.translating.emitter import Emitter, Setting
from rutile.rust.translating.functions import STATIC, Function, functions_of


class Inputs(NamedTuple):
    """What stands for each of the root's parameters, and for each static."""

    arrays: Sequence[tuple[Allocation, Sequence[Value]]]  # each with the extents whose product is its length
    numbers: Sequence[Value]
    statics: Sequence[Allocation]


def body_of(instance: Instance, setting: Setting, inputs: Inputs) -> ops.Region:
    module = instance.code.for_gpu if setting.is_gpu else instance.code.for_host
    guards_stack = _may_nest_deeply(_functions(module, instance))
    if guards_stack:
        module = llvm_text.renamed(module, lambda name: re.sub(r"^@f(?=\d+$)", f"@{imported.NESTED_PREFIX}", name))
    functions = {function.name: function for function in _functions(module, instance)}
    root, variables = functions.pop(f"@{ROOT}"), llvm_text.variables(module)
    emit, context = Emitter(instance.span, setting, variables), Context(set(functions), guards_stack)
    for function in functions.values():
        with emit.inside(region := ops.Region()):
            emit.span = next(function.instructions()).span
            Body(emit, function, context, is_root=False).translate()
        emit.append(imported.Subroutine(header=header_of(function), regions=[region], span=instance.span))
    body, emit.span = Body(emit, root, context, is_root=True), instance.span
    _name_inputs(emit, instance, root, body, inputs, context)
    body.translate()
    emit.span = instance.span
    constants = [_checked(emit, line) for line in variables.values() if llvm_text.Variable.of(line).value]
    definitions = [imported.Definition(text=text, span=instance.span) for text in ["", *constants, *emit.definitions]]
    return ops.Region([], [*definitions, *emit.region.ops])


def _functions(module: str, instance: Instance) -> list[Function]:
    debug, sources = DebugInfo(module), Sources(instance.code.quotes)

    @functools.cache
    def span_of(location: str) -> Span | None:
        span = None
        for place in reversed(debug.places(location)):
            span = sources.span(place, span) if place.line else span
        return span

    return functions_of(module, span_of, instance.span)


def _may_nest_deeply(functions: Sequence[Function]) -> bool:
    """Whether any calls through a pointer, or is recursive."""
    callees = {
        function.name: {call.callee for each in function.instructions() if (call := Call.of(each.text))}
        for function in functions
    }
    if any(callee.startswith("%") for each in callees.values() for callee in each):
        return True
    while leaves := [name for name, each in callees.items() if each.isdisjoint(callees)]:
        for name in leaves:
            del callees[name]
    return bool(callees)


def _name_inputs(
    emit: Emitter, instance: Instance, root: Function, body: Body, inputs: Inputs, context: Context
) -> None:
    """Safe code writes only what its types allow. Unsafe code is examined: it often makes atomics of a `&[u32]`."""
    parameters = iter(map(Argument.of, root.parameters))
    escaping, written = body.flow.escaping(), body.flow.written() if instance.code.unsafe_places else set()
    leaves = (leaf for leaf in instance.leaves if not leaf.scalar)
    for leaf, (array, extents) in zip(leaves, inputs.arrays, strict=True):
        address, length = next(parameters).value, next(parameters).value
        emit.name(address, "ptr", array, writes=leaf.is_mutable or address in (escaping if leaf.is_raw else written))
        product = "1"
        for extent in extents:
            product = emit.let(f"mul nuw nsw i64 {product}, {emit.name(emit.fresh(), 'i64', extent)}")
        emit.do(f"{length} = bitcast i64 {product} to i64")
    for (type, name), number in zip(parameters, inputs.numbers, strict=True):
        emit.name(name, type, number)
    for at, static in enumerate(inputs.statics):
        name = f"{STATIC}{at}"
        emit.name(name, "ptr", static, writes=name in escaping or name in context.facts)


def _checked(emit: Emitter, constant: str) -> str:
    for symbol in llvm_text.symbols(constant):
        if symbol.startswith((MISSING, PANIC)):
            raise library.unsupported(emit, symbol.replace(PANIC, MISSING))
        if symbol.startswith(f"@{STATIC_PREFIX}"):
            raise CompileError(
                "a constant holds the address of a static that can change, which is known only when the kernel runs",
                span=emit.span,
                help="take the address in the kernel",
            )
    return constant
