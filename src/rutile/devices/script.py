"""Builds the Python function that repeats one kind of launch: first its checks, and then its actions.

The text holds nothing of the user's, and no number of a launch: all those are constants, which it refers to by name. So
launches that differ only in them share the work of compiling it.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType, CodeType, FunctionType
from typing import Any

from rutile.diagnostics.errors import Error

Miss = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_TEMPLATE = """
def enclosing(miss):
    def shortcut(*args, **kwargs):
        while True:
            try:
                {checks}
            except Exception:
                break
            try:
                {actions}
            except Error as error:
                raise error.with_traceback(None) from None
            return
        return miss(args, kwargs)

    return shortcut
"""
_NEW_LINE = "\n" + " " * 16


class Shortcut:
    def __init__(self, code: CodeType, constants: dict[str, object]) -> None:
        self._code, self._constants = code.replace(), constants  # a copy, as the interpreter adapts code to its globals

    def or_else(self, miss: Miss) -> Callable[..., Any]:
        """A function that launches and gives None; or, if a check fails, changes nothing and gives `miss`'s answer."""
        return FunctionType(self._code, self._constants, closure=(CellType(miss),))


class Script:
    """Expressions may use `args` and `kwargs`. A check that raises has failed."""

    def __init__(self) -> None:
        self._constants: dict[str, object] = {"Error": Error, "__builtins__": __builtins__}
        self._checks: list[str] = []
        self._actions: list[str] = []
        self._variables, self._indentation = 0, ""

    def constant(self, value: object) -> str:
        self._constants[name := f"c{len(self._constants)}"] = value
        return name

    def let(self, expression: str) -> str:
        """A variable, which is set among the checks."""
        if expression.isidentifier():
            return expression
        self._checks.append(f"{(name := self._variable())} = {expression}")
        return name

    def unpack(self, expression: str, count: int) -> list[str]:
        """A variable for each item, and a check that there are no more or fewer."""
        names = [self._variable() for _ in range(count)]
        self._checks.append(f"[{', '.join(names)}] = {expression}")
        return names

    def require(self, *conditions: str) -> None:
        self._checks += [f"if not ({condition}): break" for condition in conditions]

    def act(self, *lines: str) -> None:
        """An action may `break`, which counts as a failed check, if it has launched nothing."""
        self._actions += [self._indentation + line for line in lines]

    @contextmanager
    def nested(self, header: str) -> Iterator[None]:
        """The actions that are added inside the `with` are the header's body."""
        self.act(header)
        outer, self._indentation = self._indentation, self._indentation + "    "
        yield
        self._indentation = outer

    def finish(self) -> Shortcut:
        text = _TEMPLATE.format(checks=_NEW_LINE.join(self._checks), actions=_NEW_LINE.join(self._actions))
        return Shortcut(_compiled(text), self._constants)

    def _variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"


@functools.lru_cache(maxsize=256)
def _compiled(text: str) -> CodeType:
    defined: dict[str, Any] = {}
    exec(compile(text, "<rutile shortcut>", "exec"), defined)
    code: CodeType = defined["enclosing"](None).__code__
    return code
