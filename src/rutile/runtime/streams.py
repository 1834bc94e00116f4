"""Which stream a launch runs on, and what it is ordered against. A shortcut repeats it in `common_stream`."""

from collections.abc import Sequence

from rutile.devices.base import DEFAULT_STREAM
from rutile.runtime.arrays import ArrayInfo


def choose(arrays: Sequence[ArrayInfo], mutable: Sequence[int]) -> tuple[int, set[int]]:
    """The stream to run on, which is the first mutable argument's if it has one, and the others to order against."""
    streams = {info.stream or DEFAULT_STREAM for info in arrays}
    if streams <= {DEFAULT_STREAM}:
        return DEFAULT_STREAM, set()
    candidates = [*(arrays[at] for at in mutable), *arrays]
    stream = next((info.stream for info in candidates if info.has_own_stream), None) or DEFAULT_STREAM
    return stream, streams - {stream}
