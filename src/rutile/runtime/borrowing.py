"""`rt.borrow`, which gives raw calls a place in the order of work."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rutile.devices import selection
from rutile.diagnostics.errors import LaunchError
from rutile.runtime import contract, interop, ordering, scopes
from rutile.runtime.arguments import ArrayArgument
from rutile.runtime.streams import Stream


@contextmanager
def borrow(*, reads: Sequence[object] = (), writes: Sequence[object] = ()) -> Iterator[Stream]:
    """Gives the stream on which to queue raw work that uses these arrays. That work is then ordered as a launch is.

    Other threads' launches wait for the end of the `with`, so keep it to the calls. On the CPU, do the work inside it.
    """
    named = [*_described("writes", writes), *_described("reads", reads)]
    arrays, mutable = [array.info for array in named], range(len(writes))
    for name, info, _ in named[: len(writes)]:
        if not info.is_writable:
            raise LaunchError(f"`{name}` is read-only")
    selection.raise_known_fault()
    device = contract.owning_device(named) or selection.current_device()
    queue, borrows = scopes.queue_for(arrays, mutable, device), ordering.borrows_of(arrays, mutable)
    for array in arrays[: len(writes)]:
        if array.on_write:
            array.on_write()
    with ordering.place_for(queue, borrows) as chosen, Stream._of(chosen) as stream:
        yield stream


def _described(name: str, values: Sequence[object]) -> list[ArrayArgument]:
    if not isinstance(values, list | tuple):
        raise TypeError(f"`{name}` is a list of arrays, not a `{type(values).__name__}`")
    infos = [interop.describe(value) for value in values]
    if not all(infos):
        raise TypeError(f"`{name}[{infos.index(None)}]` is not an array")
    return [ArrayArgument(f"{name}[{at}]", info, None) for at, info in enumerate(infos) if info]
