"""How a command shows an error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

import rutile as rt


def show(error: rt.Error) -> None:
    kind = next(cls.__name__ for cls in type(error).__mro__ if cls.__name__ in rt.__all__)
    print(f"error[{kind}]: {error}", file=sys.stderr)


@contextmanager
def ending_on_errors() -> Iterator[None]:
    """For work that runs none of the user's Python, so that no frame is worth showing."""
    try:
        yield
    except rt.Error as error:
        show(error)
        raise typer.Exit(1) from None
    except OSError as error:
        print(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
