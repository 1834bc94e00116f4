"""Keeps Rutile's own frames out of the tracebacks of its errors, whose messages have the cause."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from rutile.diagnostics.errors import Error

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def hides_frames(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """For a public function that calls none of the user's."""

    @functools.wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            return function(*args, **kwargs)
        except Error as error:
            raise error.with_traceback(None) from None

    return call
