"""A kernel function's parameters, and the binding of a launch's arguments to them."""

import functools
import inspect
import re
import sys
import typing
from collections.abc import Hashable, Mapping, Sequence
from types import FrameType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from rutile.diagnostics.errors import CompileError, LaunchError
from rutile.frontend.signature import Signature
from rutile.runtime.arguments import Arguments
from rutile.runtime.converters import BadAnnotation, Converter, converter_for


class Default(NamedTuple):
    key: int | str  # in the function's `__defaults__`, from the end, or in its `__kwdefaults__`


Place = int | slice | str | Default
"""Where a parameter's value is: among the positional arguments, under a keyword, or with the function."""


class Parameters:
    has_source = True  # else the function has only a name and a signature
    may_merge = True  # whether a mutable array may be the very same view as another

    def __init__(self, function: FunctionType) -> None:
        self.function = function
        self._enclosing_names = _enclosing_names(function)
        self._places: dict[Hashable, list[Place]] = {}

    def bind(
        self, args: Sequence[object], kwargs: Mapping[str, object], *, opens_callables: bool = True
    ) -> tuple[Signature, Arguments]:
        converters, args = self._converters, self.values(args, kwargs)
        arguments = Arguments(opens_callables)
        try:
            specs = [convert(name, value, arguments) for (name, convert), value in zip(converters, args, strict=True)]
        except RecursionError:
            raise LaunchError("an argument holds itself, or is nested too deeply to pass by value") from None
        return tuple(specs), arguments

    def values(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Sequence[object]:
        """One for each parameter."""
        if not kwargs and len(args) == len(self._converters) and self._is_all_positional:
            return args
        return [self._value(place, args, kwargs) for place in self.places(args, kwargs)]

    def _value(self, place: Place, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
        if isinstance(place, Default):
            defaults: Any = self.function.__kwdefaults__ if isinstance(place.key, str) else self.function.__defaults__
            return defaults[place.key]
        return kwargs[place] if isinstance(place, str) else args[place]

    def places(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[Place]:
        function = self.function
        defaults = len(function.__defaults__ or ()), *(function.__kwdefaults__ or ())
        if (key := (len(args), frozenset(kwargs), defaults, id(function.__code__))) not in self._places:
            self._places[key] = self._find_places(len(args), kwargs)
        return self._places[key]

    def _find_places(self, count: int, keywords: Mapping[str, object]) -> list[Place]:
        signature, positional = self._current_signature(), self.function.__code__.co_argcount
        try:
            given = signature.bind(*range(count), **{keyword: keyword for keyword in keywords}).arguments
        except TypeError as error:
            raise LaunchError(f"wrong arguments for `{self.function.__name__}`: {error}") from None
        return [
            slice(positional, None)
            if parameter.kind is parameter.VAR_POSITIONAL
            else given.get(name, Default(at - positional if at < positional else name))
            for at, (name, parameter) in enumerate(signature.parameters.items())
        ]

    def signature(self) -> inspect.Signature:
        """With the annotations evaluated."""
        written = self._current_signature()
        evaluated = [
            each if each.annotation is each.empty else each.replace(annotation=self._hint(each))
            for each in written.parameters.values()
        ]
        return written.replace(parameters=evaluated)

    def converter_of(self, name: str) -> Converter:
        return dict(self._converters)[name]

    def _current_signature(self) -> inspect.Signature:
        """Not cached, as a function's defaults can be replaced."""
        return inspect.signature(self.function, follow_wrapped=False)

    @functools.cached_property
    def _is_all_positional(self) -> bool:
        return self.function.__code__.co_argcount == len(self._current_signature().parameters)

    @functools.cached_property
    def _converters(self) -> list[tuple[str, Converter]]:
        return [(name, self._converter(parameter)) for name, parameter in self._current_signature().parameters.items()]

    def _converter(self, parameter: inspect.Parameter) -> Converter:
        if parameter.kind is parameter.VAR_KEYWORD:
            raise self._refusal(parameter, f"a kernel cannot take `**{parameter.name}`", "name each parameter")
        hint = self._hint(parameter)
        try:
            return converter_for(tuple[hint, ...] if parameter.kind is parameter.VAR_POSITIONAL else hint)  # type: ignore[valid-type]
        except BadAnnotation as error:
            raise self._refusal(
                parameter, str(error), "name an element type such as `f32`, or a record of those"
            ) from None

    def _hint(self, parameter: inspect.Parameter) -> Any:
        written = SimpleNamespace(
            __annotations__={"it": Any if parameter.annotation is parameter.empty else parameter.annotation}
        )
        try:
            return typing.get_type_hints(written, self.function.__globals__, self._enclosing_names, True)["it"]
        except Exception as error:  # evaluating an annotation runs the user's own code
            help = "import the names in a kernel's annotations at run time, not only under `TYPE_CHECKING`"
            message = f"cannot evaluate this annotation: {error}"
            raise self._refusal(parameter, message, help if isinstance(error, NameError) else None) from None

    def _refusal(self, parameter: inspect.Parameter, message: str, help: str | None) -> CompileError:
        from rutile.frontend.lower import parameter_span

        return CompileError(message, span=parameter_span(self.function, parameter.name), help=help)


def _enclosing_names(function: FunctionType) -> dict[str, Any]:
    """The variables around a nested function that its postponed annotations mention, which Python does not keep."""
    names = {parameter.__name__: parameter for parameter in getattr(function, "__type_params__", ())}
    text = " ".join(annotation for annotation in function.__annotations__.values() if isinstance(annotation, str))
    words = set(re.findall(r"\w+", text))
    frame: FrameType | None = sys._getframe() if words and "<locals>" in function.__qualname__ else None
    while frame and not any(constant is function.__code__ for constant in frame.f_code.co_consts):
        frame = frame.f_back
    return names | {name: value for name, value in (frame.f_locals if frame else {}).items() if name in words}
