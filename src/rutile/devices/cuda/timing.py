"""Times work by the GPU's own clock."""

from collections.abc import Callable
from contextlib import ExitStack

from rutile.devices.base import DEFAULT_STREAM
from rutile.devices.cuda.driver import bindings, checked


def seconds_between_events(work: Callable[[], None]) -> float:
    """Call it with the GPU's context current."""
    driver, events = bindings(), []
    with ExitStack() as cleanup:
        for _ in range(2):
            events.append(checked(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DEFAULT))
            cleanup.callback(driver.cuEventDestroy, events[-1])
        start, end = events
        checked(driver.cuEventRecord, start, DEFAULT_STREAM)
        work()
        checked(driver.cuEventRecord, end, DEFAULT_STREAM)
        checked(driver.cuEventSynchronize, end)
        return float(checked(driver.cuEventElapsedTime, start, end)) / 1000
