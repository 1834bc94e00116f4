"""Counts what the runtime holds, before and after a run."""

import gc
import threading
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import rutile as rt
from rutile.devices.allocations import Allocation
from rutile.devices.cpu.kernel import CORES
from rutile.devices.cuda.signals import Events
from rutile.devices.queues import Signal
from rutile.devices.selection import current_device

# The runtime keeps these for later, so they follow the most that were in use at once, and not the length of the run.
_MOST_GROWTH = {"streams": 64, "threads": 64 + CORES, "CUDA events": 2000}


@contextmanager
def watching():
    """Gives a dict, which gets the growth of each count at the end."""
    growth, events, take = {}, set(), Events.take

    def take_and_count(self):
        events.add((signal := take(self)).handle)
        return signal

    before = _census()
    with mock.patch.object(Events, "take", take_and_count):
        yield growth
    growth |= {name: count - before[name] for name, count in _census().items()}
    if current_device().is_gpu:
        growth["CUDA events"] = len(events)


def leaks(growth):
    return [f"leaked {name}: {count:,}" for name, count in growth.items() if count > _MOST_GROWTH.get(name, 0)]


def _census():
    device = current_device()
    for _ in range(2):  # finished work lets go of more
        gc.collect()
        rt.synchronize()
    classes = Counter(map(type, gc.get_objects()))
    counts = {
        name: sum(count for cls, count in classes.items() if issubclass(cls, base))
        for name, base in (("allocations", Allocation), ("signals", Signal))
    }
    counts |= {
        "streams": len(device._queues),
        "streams in use": len(device._queues) - len(device._spares),
        "threads": threading.active_count(),
    }
    if device.is_gpu:
        counts |= {"bytes of the pool": device.pool.bytes_in_use(), "spare pinned arrays": len(device.pool.unpinned)}
    return counts
