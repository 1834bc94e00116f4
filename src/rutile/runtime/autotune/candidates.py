"""The settings to try, each as a kernel with options and values for the parameters that the caller leaves out."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from rutile.diagnostics.errors import LaunchError
from rutile.diagnostics.suggest import did_you_mean
from rutile.runtime.kernel import Kernel
from rutile.runtime.options import LARGEST_CLUSTER, OptionNames

Args = Sequence[Any]
Kwargs = Mapping[str, Any]
Space = Mapping[str, list[object] | Callable[..., object]]

_MOST_CANDIDATES = 4096
_LARGEST_SHAPES = {"block": 1024, "cluster": LARGEST_CLUSTER}
_BY_KEYWORD = 1 << 30  # a position that no list of arguments reaches


@dataclass(frozen=True, eq=False)
class Candidate:
    settings: Mapping[str, object]
    kernel: Kernel
    parameters: Sequence[tuple[int, str, object]]  # the position, name and value of each tuned one, in order

    def filled(self, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        """The kernel's arguments, from the caller's."""
        for position, name, value in self.parameters:
            if name in kwargs:
                raise LaunchError(f"`{name}` is tuned, so a launch cannot pass it: leave it out")
            if position <= len(args):
                args = (*args[:position], value, *args[position:])
            else:
                kwargs = {**kwargs, name: value}
        return args, kwargs

    @property
    def changes_arguments(self) -> bool:
        return bool(self.parameters)

    def __str__(self) -> str:
        return ", ".join(f"{name}={value!r:.60}" for name, value in self.settings.items())


def _names_taken(function: Callable[..., object], settings: Mapping[str, object]) -> Iterable[str]:
    if type(function) is FunctionType:  # a lambda that is written in a launch comes here every time
        code = function.__code__
        if not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    try:
        own = inspect.signature(function).parameters
    except ValueError:  # as for some built-ins
        return ()
    return settings if any(each.kind is each.VAR_KEYWORD for each in own.values()) else own


def is_from_inside(error: TypeError) -> bool:
    """Whether a function that was just called took its arguments, and then raised."""
    return bool(error.__traceback__ and error.__traceback__.tb_next)


def call_with(function: Callable[..., object], settings: Mapping[str, object], what: str) -> Any:
    """Passes the settings that the function's parameters name."""
    try:
        return function(**{name: settings[name] for name in _names_taken(function, settings) if name in settings})
    except TypeError as error:
        if is_from_inside(error):
            raise
        names = ", ".join(f"`{name}`" for name in settings) or "none"
        raise LaunchError(f"the function for {what} takes tuned values by name ({names}), but {error}") from None


def listed(name: str, given: object) -> list[object] | Callable[..., object]:
    """What `autotune` was given for a name: values to try, or a function of the others."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return given if callable(given) and not isinstance(given, type) else [given]
    if not (values := list(itertools.islice(given, _MOST_CANDIDATES + 1))):
        raise LaunchError(f"`{name}` has no candidates")
    is_shape = isinstance(given, tuple) and len(values) in (2, 3) and all(isinstance(size, int) for size in values)
    if name in _LARGEST_SHAPES and is_shape and math.prod(values) <= _LARGEST_SHAPES[name]:
        choices = f"write `{name}=[{given}]` or `{name}={values}`"
        raise LaunchError(f"`{name}={given}` may be one {name} or several: {choices}")
    return values


def candidates_of(kernel: Kernel, space: Space) -> list[Candidate]:
    positions = _positions(kernel, space)
    lists = {name: values for name, values in space.items() if isinstance(values, list)}
    if math.prod(map(len, lists.values())) > _MOST_CANDIDATES:
        raise LaunchError(f"there are over {_MOST_CANDIDATES:,} combinations of candidates, and each must be compiled")
    candidates = []
    for combination in itertools.product(*lists.values()):
        settings = dict(zip(lists, combination, strict=True))
        for name, function in space.items():
            if callable(function):
                settings[name] = call_with(function, settings, f"`{name}`")
        options: Any = {name: value for name, value in settings.items() if name not in positions}
        parameters = [(position, name, settings[name]) for name, position in positions.items()]
        candidates.append(Candidate(settings, kernel.options(**options), parameters))
    return candidates


def signature_of(kernel: Kernel) -> inspect.Signature:
    return inspect.signature(kernel._parameters.function, follow_wrapped=False)


def _positions(kernel: Kernel, names: Iterable[str]) -> dict[str, int]:
    """Of the names that are parameters of the kernel, in their order there."""
    places = {
        name: _BY_KEYWORD if parameter.kind is parameter.KEYWORD_ONLY else position
        for position, (name, parameter) in enumerate(signature_of(kernel).parameters.items())
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    options = list(OptionNames.__annotations__)
    for name in names:
        if name in places and name in options:
            raise LaunchError(f"`{name}` is both an option and a parameter of `{kernel.__name__}`: rename the latter")
        if name not in (known := [*options, *places]):
            hint = did_you_mean(name, known) or f"those are {', '.join(known)}"
            raise LaunchError(f"`{name}` is neither an option nor a parameter of `{kernel.__name__}`: {hint}")
    return {name: position for name, position in places.items() if name in names}
