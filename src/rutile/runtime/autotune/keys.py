"""The user's `key=`: what tells apart the launches that are tuned separately."""

import inspect
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from rutile.diagnostics.errors import LaunchError
from rutile.diagnostics.suggest import did_you_mean
from rutile.language import records
from rutile.runtime import interop
from rutile.runtime.autotune.candidates import Args, Kwargs, is_from_inside
from rutile.runtime.shortcuts.arrays import writer_for

Key = str | Iterable[str] | Callable[..., object] | None
Reader = Callable[[Args, Kwargs], Any]


def reader_for(key: Key, signature: inspect.Signature) -> Reader | None:
    """A quick function from a launch's arguments to a hashable value. `signature` lacks the tuned parameters."""
    if key is None:
        return None
    if not callable(key):
        if not isinstance(key, Iterable):
            raise LaunchError(f"`key` must be a function of the arguments or a list of their names, not {key!r:.60}")
        readers = [_argument(name, signature) for name in ([key] if isinstance(key, str) else key)]
        return lambda args, kwargs: tuple([_summary(read(args, kwargs)) for read in readers])
    function, names = key, _names_taken(key, signature)
    named = [(name, _argument(name, signature)) for name in names or ()]

    def read_key(args: Args, kwargs: Kwargs) -> Any:
        if names is not None:
            args, kwargs = (), {name: read(args, kwargs) for name, read in named}
        try:
            found = function(*args, **kwargs)
        except TypeError as error:
            if is_from_inside(error):
                raise
            known = ", ".join(f"`{name}`" for name in signature.parameters) or "none"
            raise LaunchError(f"`key` takes a launch's arguments, all or by name ({known}), but {error}") from None
        return _summary(found)

    return read_key


def _names_taken(key: Callable[..., object], signature: inspect.Signature) -> list[str] | None:
    """None if it takes the arguments as they were passed."""
    try:
        own = inspect.signature(key).parameters
    except ValueError:  # as for some built-ins
        return None
    for name, each in own.items():
        is_unknown = name not in signature.parameters and each.default is each.empty
        if each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) or (is_unknown and each.kind != each.VAR_KEYWORD):
            return None
    takes_all = any(each.kind is each.VAR_KEYWORD for each in own.values())
    return [name for name in signature.parameters if takes_all or name in own]


def _argument(name: object, signature: inspect.Signature) -> Reader:
    names = list(signature.parameters)
    if not isinstance(name, str) or name not in names:
        hint = did_you_mean(str(name), names) or f"a launch passes {', '.join(names) or 'nothing'}"
        raise LaunchError(f"`key` names {name!r:.60}, which is no argument of a launch: {hint}")
    parameter, position = signature.parameters[name], names.index(name)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return lambda args, kwargs: args[position:]
    is_positional = parameter.kind is not parameter.KEYWORD_ONLY

    def read(args: Args, kwargs: Kwargs) -> Any:
        value = args[position] if is_positional and position < len(args) else kwargs.get(name, parameter.default)
        if value is parameter.empty:
            raise LaunchError(f"wrong arguments: `{name}` is missing")
        return value

    return read


def _summary(value: Any) -> Any:
    """An array stands for its shape and dtype, wherever it is."""
    cls: Any = type(value)
    if cls is int:
        return value
    if writer_for(cls):
        return value.shape, value.dtype
    if isinstance(value, tuple | list) or records.is_record_class(cls):
        return tuple([_summary(item) for item in records.fields_of(value)])
    if info := interop.describe(value):
        return info.shape, info.dtype
    if callable(value):
        return getattr(value, "__qualname__", cls.__qualname__)  # what it computes is part of the kernel's content
    if not cls.__hash__ or cls.__repr__ is object.__repr__:
        raise LaunchError(
            f"a key is kept on disk, so it cannot hold an object of type `{cls.__name__}`: "
            "use numbers, strings, dtypes, arrays and tuples of those"
        )
    return value


def plain(summary: object) -> Hashable:
    """The same in every process."""
    return tuple(map(plain, summary)) if isinstance(summary, tuple) else repr(summary)


def plain_setting(value: object) -> Hashable:
    """Of a `Const` that is any object, the kernel's content has all that matters."""
    try:
        return plain(_summary(value))
    except LaunchError:
        return type(value).__qualname__
