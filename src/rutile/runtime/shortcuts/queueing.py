"""Gives a shortcut's call its stream and its place in the order of work, as `Work.run` does.

Most launches need no event: they are outside any `with` of a stream, and all their arrays are on one stream already.
Their shortcut only checks that. Any other calls `ordering`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM, LOCK
from rutile.devices.script import Script
from rutile.runtime import ordering, scopes
from rutile.runtime.interop.streams import capturing_stream
from rutile.runtime.shortcuts.arrays import Given, is_buffer, stream_of, writer_of


@contextmanager
def queueing(script: Script, device: Device, given: Sequence[Given]) -> Iterator[str]:
    """Gives the script's variable for the stream. Add the call's actions inside the `with`."""
    # The variable also keeps the memory, should another thread free it.
    buffers = [(script.let(f"{array.variable}._storage.allocation"), array) for array in given if is_buffer(array)]
    owners = [owner for owner, _ in buffers]
    script.require(*(f"{owner} is not None" for owner in owners))
    one_of_each = {writer_of(array): array for array in given if array.info.has_own_stream}
    streams = {writer: script.let(stream_of(script, array)) for writer, array in one_of_each.items()}
    first, *others = [*[str(DEFAULT_STREAM)] * bool(buffers or not streams), *streams.values()]

    obstacles = [f"{script.constant(scopes.ENTERED.get)}()", *(f"{other} != {first}" for other in others)]
    capturing = f"{script.constant(capturing_stream)}({script.constant(device)})"
    obstacles += [capturing] * (device.is_gpu and not streams)
    pooled = [array for array in given if array.info.is_pooled]
    if _needs_no_events(device, given):
        if is_aside := any(array.info.stream for array in pooled):
            script.require(first)
        elif pooled and not buffers:
            obstacles, first = [*obstacles, first], str(DEFAULT_STREAM)
        script.require(*(f"not {obstacle}" for obstacle in obstacles))
        with _settled(script, device, buffers):
            yield first
        if is_aside:
            _protect(script, device, pooled, first)
        return

    if device.is_gpu or not buffers:  # so that the quicker kind takes over again when it can
        obstacles += [f"{owner}.borrowers" for owner in owners]
        obstacles += [f"not {script.constant(device.default_queue)}.is_lazy"] * bool(buffers)
        script.require(" or ".join(obstacles))
    infos, mutable = [array.info for array in given], [at for at, array in enumerate(given) if array.is_mutable]
    leader = scopes.leader(infos, mutable, device)
    otherwise = capturing if leader is None else streams[writer_of(given[leader])]
    entered = f"{script.constant(scopes.entered_queue)}({script.constant(device)})"
    queue = f"{entered} or {script.constant(device.queue)}({otherwise})"
    accesses = _listed([f"({owner}, *{array.variable}._span, {array.is_mutable})" for owner, array in buffers])
    bridged = _listed([f"{script.constant(device.queue)}({stream})" for stream in streams.values()])
    kept = _listed([] if device.is_gpu else owners)
    for array in given:
        if array.is_mutable and is_buffer(array):
            script.act(f"if on_write := {array.variable}._storage.on_write: on_write()")
    waits = not device.is_gpu and len(buffers) < len(given)
    submit, borrows = map(script.constant, (ordering.run_on_host if waits else ordering.submit, ordering.Borrows))
    with script.nested("def action(stream):"):
        with script.nested("while True:"):
            yield "stream"
            script.act("return False")
        script.act("return True")
    script.act(f"if {submit}(queue := ({queue}), {borrows}({accesses}, {bridged}, {kept}), action): break")
    for writer, stream in streams.items():
        with script.nested(f"if queue.handle or {' or '.join(streams.values())}:"):
            _protect(script, device, [array for array in pooled if writer_of(array) is writer], stream)


def _protect(script: Script, device: Device, arrays: Sequence[Given], stream: str) -> None:
    """Only after the call, which may be the first to find that an argument is no such array."""
    variables = _listed([array.variable for array in arrays])
    script.act(f"{script.constant(ordering.protect)}({script.constant(device)}, {stream}, {variables})")


def _needs_no_events(device: Device, given: Sequence[Given]) -> bool:
    allocations = [array.info.allocation for array in given if array.info.allocation]
    if allocations and not (device.default_queue.is_lazy and not any(each.borrowers for each in allocations)):
        return False
    if not any(array.info.has_own_stream for array in given) and capturing_stream(device):
        return False
    return not scopes.ENTERED.get() and len({array.info.stream for array in given}) <= 1


@contextmanager
def _settled(script: Script, device: Device, buffers: Sequence[tuple[str, Given]]) -> Iterator[None]:
    if not buffers:
        yield
        return
    queue = script.constant(device.default_queue)
    is_new = " or ".join(
        f"{owner}.{'writing' if array.is_mutable else 'reading'} is not mark" for owner, array in buffers
    )
    read, written = (_listed([owner for owner, array in buffers if array.is_mutable == kind]) for kind in (False, True))
    with script.nested(f"with {script.constant(LOCK)}:"):
        script.act(f"mark = {queue}.open")
        script.act(f"if ({is_new}) and not {script.constant(ordering.settle)}({queue}, {read}, {written}): break")
        yield


def _listed(items: Sequence[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"
