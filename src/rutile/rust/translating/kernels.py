"""Translates a whole kernel, for one device and one shape of block."""

import functools
import graphlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rutile.diagnostics.span import Span
from rutile.ir import imported, ops
from rutile.ir.values import Allocation, Value
from rutile.rust import llvm_text
from rutile.rust.code import ROOT, STATIC_PREFIX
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
    root = functions.pop(f"@{ROOT}")
    variables = {name: line for name, line in llvm_text.variables(module).items() if llvm_text.Variable.of(line).value}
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
    constants = _constants(emit, context)
    definitions = [imported.Definition(text=text, span=instance.span) for text in [*constants, *emit.definitions]]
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
    return any(callee.startswith("%") for each in callees.values() for callee in each) or _has_cycle(callees)


def _has_cycle(successors: Mapping[str, set[str]]) -> bool:
    try:
        graphlib.TopologicalSorter(successors).prepare()
    except graphlib.CycleError:
        return True
    return False


def _name_inputs(
    emit: Emitter, instance: Instance, root: Function, body: Body, inputs: Inputs, context: Context
) -> None:
    """Types do not tell all that is written: unsafe code, which a macro may hide, often makes atomics of a `&[u32]`."""
    parameters = iter(map(Argument.of, root.parameters))
    escaping, written = body.flow.escaping(), body.flow.written()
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


def _constants(emit: Emitter, context: Context) -> list[str]:
    """Their definitions."""
    lines = emit.variables
    held = {name: set(llvm_text.symbols(line.removeprefix(name))) for name, line in lines.items()}
    for symbol in sorted(set().union(*held.values()) - lines.keys() - context.names):
        if not symbol.startswith(f"@{STATIC_PREFIX}"):
            raise library.unaddressable(emit, symbol)
        raise emit.refusal(
            "a constant holds the address of a static that can change, which is known only when the kernel runs",
            "take the address in the kernel",
        )
    if _has_cycle(held):
        raise emit.refusal("a GPU cannot have statics whose references lead back to themselves", "link them by indices")
    return [*lines.values()]
