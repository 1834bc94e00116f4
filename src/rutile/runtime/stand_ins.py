"""The Python function of a kernel that has none: one that was loaded, or is written in Rust."""

import inspect
from inspect import Parameter
from types import FunctionType
from typing import NoReturn

from rutile.diagnostics.errors import LaunchError

_KINDS = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD, Parameter.VAR_POSITIONAL, Parameter.KEYWORD_ONLY


def stand_in(name: str, doc: str | None, signature: inspect.Signature) -> FunctionType:
    """A function with the signature, made with no text being run."""

    def uncallable() -> NoReturn:
        raise LaunchError("this kernel has no Python function to call")

    parameters = list(signature.parameters.values())
    only, either, variadic, keyword = ([p for p in parameters if p.kind is kind] for kind in _KINDS)
    code = uncallable.__code__.replace(
        co_name=name,
        co_qualname=name,
        co_posonlyargcount=len(only),
        co_argcount=len(only + either),
        co_kwonlyargcount=len(keyword),
        co_varnames=tuple(parameter.name for parameter in only + either + keyword + variadic),
        co_nlocals=len(parameters),
        co_flags=uncallable.__code__.co_flags | inspect.CO_VARARGS * len(variadic),
    )
    function = FunctionType(code, globals(), name, tuple(p.default for p in only + either if p.default is not p.empty))
    function.__kwdefaults__ = {p.name: p.default for p in keyword if p.default is not p.empty}
    function.__annotations__ = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
    function.__doc__ = doc
    return function
