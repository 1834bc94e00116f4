"""Decides what a call means."""

import enum
import functools
import inspect
import operator
import typing
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import BuiltinMethodType, FunctionType
from typing import Any

import numpy as np

from rutile.diagnostics.errors import CompileError
from rutile.frontend import inlining, members, primitives, protocols, records
from rutile.frontend.branches import Junction
from rutile.frontend.builtins import BUILTINS, construct
from rutile.frontend.casts import cast, machine
from rutile.frontend.context import Context
from rutile.frontend.externs import call_extern
from rutile.frontend.keywords import bind
from rutile.frontend.refusals import uncallable
from rutile.frontend.unions import dispatch
from rutile.frontend.values import Closure, Constant, Method, Union, Value, host_object
from rutile.ir import ops
from rutile.language import layouts, numbers
from rutile.language.declare import INSTRUCTIONS
from rutile.language.externs import Extern
from rutile.language.prelude.catalogue import C_FUNCTIONS, SUBSTITUTES
from rutile.language.records import is_record_class

_HANDLERS = BUILTINS | primitives.PRIMITIVES
_PURE_ON_THE_HOST = (
    np.dtype,
    np.finfo,
    np.iinfo,
    np.issubdtype,
    np.promote_types,
    np.result_type,
    issubclass,
    layouts.dtype,
)
_GENERATED: dict[str, Callable[..., Value]] = {"_make": records.make, "_replace": records.replace}
_CACHED = type(functools.cache(abs))

_signature = functools.cache(inspect.signature)
_calls_that_bind: set[Hashable] = set()


def call(cx: Context, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    if isinstance(callee, Closure):
        return inlining.call_closure(cx, callee, args, kwargs)
    if isinstance(callee, Method):
        split = len(callee.arguments) - len(callee.keywords)
        bound = dict(zip(callee.keywords, callee.arguments[split:], strict=True))
        return call(cx, callee.function, [*callee.arguments[:split], *args], {**bound, **kwargs})
    if isinstance(callee, Union):
        return dispatch(cx, callee, lambda one: call(cx, one, args, kwargs))
    if isinstance(target := host_object(callee), Extern):
        return call_extern(cx, target, args, kwargs)
    if method := protocols.own_method(cx, callee, "__call__"):
        return call(cx, method, args, kwargs)
    if isinstance(target, _CACHED):  # a function that a kernel can run gives the same without its cache
        return call(cx, Constant(target.__wrapped__), args, kwargs)
    if type(target) in (operator.itemgetter, operator.attrgetter):
        keys = target.__reduce__()[1]
        return call(cx, cx.call(type(target), *cx.host.lift(keys, "", lambda: keys).parts), args, kwargs)
    if not callable(target):
        raise uncallable(callee)
    key = target if isinstance(target, Hashable) and hasattr(target, "__name__") else None
    if key in _HANDLERS:
        return _handle(_HANDLERS[key], target.__name__, [cx, *args], kwargs)
    if number_type := numbers.of_class(target):
        return _handle(construct, number_type.name, [cx, number_type, *args], kwargs)
    if isinstance(target, enum.EnumType):
        return _handle(members.construct, target.__name__, [cx, target, *args], kwargs)
    if is_record_class(cls := typing.get_origin(target) or target):
        return records.construct(cx, cls, args, kwargs)
    if protocols.is_generated(target) and target.__name__ in _GENERATED:
        return _handle(_GENERATED[target.__name__], target.__name__, [cx, *args], kwargs)
    if key in C_FUNCTIONS:
        name, arity = C_FUNCTIONS[key]
        if kwargs or len(args) != arity:
            raise CompileError(f"`math.{target.__name__}` takes {arity} positional argument{'s' * (arity > 1)}")
        return primitives.c_math(
            cx, Constant(name), *(protocols.converted(cx, x, "__float__", "__index__") for x in args)
        )
    if _is_pure(target):
        return _call_now(cx, callee, target, args, kwargs)
    target = SUBSTITUTES.get(key, target)
    if not isinstance(target, FunctionType) or protocols.is_generated(target):
        raise uncallable(callee)
    if cx.has_tiles and str(target.__module__).startswith("rutile.language.tile."):
        given: list[tuple[int | str, Value]] = [*enumerate(args), *kwargs.items()]
        for at, argument in given:  # these need to know each tile's shape and type
            if isinstance(argument, Union):
                return dispatch(cx, argument, functools.partial(_call_with, cx, callee, args, kwargs, at))
    if target in INSTRUCTIONS:
        return _intrinsic(cx, target, args, kwargs)
    return inlining.call_function(cx, target, args, kwargs)


def _call_with(
    cx: Context, callee: Value, args: Sequence[Value], kwargs: Mapping[str, Value], at: int | str, argument: Value
) -> Value:
    if isinstance(at, str):
        return call(cx, callee, args, {**kwargs, at: argument})
    return call(cx, callee, [*args[:at], argument, *args[at + 1 :]], kwargs)


def _handle(handler: Callable[..., Value], name: str, args: Sequence[object], kwargs: Mapping[str, Value]) -> Value:
    if (shape := (handler, len(args), *kwargs)) not in _calls_that_bind:
        bind(name, _signature(handler), args, kwargs)
        _calls_that_bind.add(shape)
    return handler(*args, **kwargs)


def _is_pure(target: Any) -> bool:
    """Whether a call on constants can be made now, on the host."""
    if isinstance(target, BuiltinMethodType) and type(target.__self__) in (int, float):
        return True
    return any(target is pure for pure in _PURE_ON_THE_HOST) or (
        isinstance(target, type) and issubclass(target, np.finfo)
    )


def _call_now(cx: Context, callee: Value, function: Any, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    constants = [argument.object for argument in args if isinstance(argument, Constant)]
    if kwargs or len(constants) < len(args):
        raise CompileError(f"in a kernel, {callee} takes only constants, by position")
    try:
        result = function(*constants)
    except Exception as error:
        raise CompileError(f"{callee} raised {type(error).__name__}: {error}") from None
    return cx.host.lift(result, "", lambda: result)


def _intrinsic(cx: Context, function: FunctionType, args: Sequence[Value], kwargs: Mapping[str, Value]) -> Value:
    types = {name: type for name, cls in function.__annotations__.items() if (type := numbers.of_class(cls))}
    given = bind(function.__name__, _signature(function), args, kwargs).arguments
    arguments = {name: cast(cx.builder, value, types[name]) for name, value in given.items()}
    op = ops.Intrinsic(
        instruction=INSTRUCTIONS[function],
        operands=[machine(cx.builder, value, types[name]) for name, value in arguments.items()],
        regions=[ops.Region()],
        span=cx.builder.span,
    )
    end = Junction(cx, cx.builder.append(op))
    end.run(
        op.regions[0], lambda: cast(cx.builder, inlining.call_function(cx, function, (), arguments), types["return"])
    )
    return end.close()
