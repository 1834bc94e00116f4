"""`rt.unsafe`, and what keeps it and the chain of calls right across a `yield`."""

from collections.abc import Generator
from typing import Any

from rutile.devices.sanitizer.threads import current_worker


class Unsafe:
    def __init__(self, reason: str) -> None:
        pass

    def __enter__(self) -> None:
        current_worker().thread.unsafe_depth += 1

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:  # an abandoned generator is closed at any time, and `resume` has undone its part
            current_worker().thread.unsafe_depth -= 1


def resume(generator: Generator[Any, Any, Any], origin: object) -> Generator[Any, Any, Any]:
    """Runs a generator. Its frame shows `places` the origin: the chain of calls that made the generator."""
    thread = current_worker().thread
    own_depth, sent = 0, None
    while True:
        outer_depth = thread.unsafe_depth
        thread.unsafe_depth += own_depth
        try:
            item = generator.send(sent)
        except StopIteration as stop:
            return stop.value
        own_depth, thread.unsafe_depth = thread.unsafe_depth - outer_depth, outer_depth
        sent = yield item
