"""Holds a stream still, so that a test can see what waits for it without timing anything."""

import _thread
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

import rutile as rt
from rutile.devices.cuda.driver import bindings, checked
from rutile.devices.queues import HostSignal

PATIENCE = 20  # seconds, after which a test that would hang fails


@contextmanager
def held(stream):
    """Nothing that the stream is given runs until the `with` ends. Launch each kernel once before: loading may wait."""
    queue = stream._queue
    if queue.device.is_gpu:
        word = rt.pinned(1, np.uint32)
        word[0] = 0
        with queue.device.context.current():
            checked(bindings().cuStreamWaitValue32, stream.handle, word.ctypes.data, 1, 0)

        def release():
            word[0] = 1
    else:
        queue.hold_until(signal := HostSignal())
        release = signal.set
    (watchdog := threading.Timer(PATIENCE, release)).start()
    try:
        yield
        assert watchdog.is_alive(), "something waited for the stream that was held"
    finally:
        watchdog.cancel()
        release()
        queue.wait()


def stays_busy(stream):
    """It can only err towards true, if work that is free to run is slow to start."""
    time.sleep(0.03)
    return not stream.is_done


@contextmanager
def ended_by_silent_ctrl_c(release):
    """Like one that comes just as a thread goes to sleep, it is noted but wakes nobody. `release` ends the wait."""
    (watchdog := threading.Timer(PATIENCE, release)).start()
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            threading.Timer(0.05, _thread.interrupt_main).start()
            yield
        assert watchdog.is_alive(), "Ctrl-C was not heard until the wait had ended"
    finally:
        watchdog.cancel()
