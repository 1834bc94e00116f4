"""Holds a stream still, so that a test can see what waits for it without timing anything."""

import threading
import time
from contextlib import contextmanager

import numpy as np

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
