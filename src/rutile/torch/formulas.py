"""The user's functions among the options, which take a call's arguments by name."""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any

from rutile.diagnostics.errors import LaunchError
from rutile.diagnostics.suggest import did_you_mean
from rutile.torch.schema import Argument

Values = Sequence[Any]
"""One call's inputs in the schema's order, and then its outputs."""


def choices(name: object, known: Collection[str]) -> str:
    """Help for a name that is not among the known ones."""
    return did_you_mean(str(name), known) or f"there is {', '.join(f'`{each}`' for each in known) or 'none'}"


def place_of_tensor(name: str, arguments: Sequence[Argument], what: str) -> int:
    places = {each.name: at for at, each in enumerate(arguments) if each.is_tensor and not each.is_optional}
    if name not in places:
        raise LaunchError(f"{what} names `{name}`, which is not a tensor that every call has: {choices(name, places)}")
    return places[name]


class Formula:
    def __init__(
        self, function: Callable[..., Any], arguments: Sequence[Argument], what: str, tuned: Collection[str] = ()
    ) -> None:
        places = {argument.name: at for at, argument in enumerate(arguments)}
        known = [*places, *tuned]
        try:
            own = inspect.signature(function).parameters.values()
        except ValueError:
            message = f"the function for {what} takes arguments by name, so a built-in must be wrapped in a `lambda`"
            raise LaunchError(message) from None
        names = known if any(each.kind is each.VAR_KEYWORD for each in own) else [each.name for each in own]
        for each in own:
            if each.kind in (each.VAR_POSITIONAL, each.POSITIONAL_ONLY):
                raise LaunchError(
                    f"the function for {what} takes arguments by name, which `{each.name}` does not allow"
                )
            if each.name not in known and each.default is each.empty and each.kind is not each.VAR_KEYWORD:
                message = f"the function for {what} takes `{each.name}`, which the op does not have there"
                raise LaunchError(f"{message}: {choices(each.name, known)}")
        self._function = function
        self._places = [(name, places[name]) for name in names if name in places]
        self.tuned = [name for name in names if name in tuned]

    def __call__(self, values: Values, /, **named: Any) -> Any:
        for name, at in self._places:
            named[name] = values[at]
        return self._function(**named)
