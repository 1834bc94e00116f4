"""CUDA graphs, recorded by capturing one stream whose dependencies are set anew for each step."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from rutile.devices.base import Node
from rutile.devices.cuda.driver import checked, failure
from rutile.devices.cuda.faults import Replays
from rutile.devices.queues import LOCK
from rutile.diagnostics.errors import DeviceError

if TYPE_CHECKING:
    from rutile.devices.cuda.device import CudaDevice

_SET_DEPENDENCIES = 1
_FIRST_WITH_EDGE_DATA = 13000


class Graphs:
    """Makes and destroys one GPU's graphs. `stream` is for its own use."""

    def __init__(self, device: CudaDevice, stream: int) -> None:
        self.device, self._stream, self._driver = device, stream, device.context.driver
        self.dropped: deque[tuple[Any, Any]] = deque()  # the garbage collector may drop one in the midst of anything

    def record(self, nodes: Sequence[Node], *, prints: bool) -> CudaGraph:
        driver = self._driver
        self.destroy_dropped()
        with self.device.context.beside_captures():
            with LOCK, self.device.faults.recording() as replays:
                graph = self._capture(nodes)
            try:
                executable = checked(driver.cuGraphInstantiate, graph, 0)
            except BaseException:
                driver.cuGraphDestroy(graph)
                raise
        return CudaGraph(self, graph, executable, replays, prints=prints)

    def _capture(self, nodes: Sequence[Node]) -> Any:
        driver, stream = self._driver, self._stream
        ends: list[list[Any]] = []  # the last nodes of each step
        try:
            checked(driver.cuStreamBeginCapture, stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
            for action, after in nodes:
                earlier = list({int(node): node for step in after for node in ends[step]}.values())
                if action:
                    no_edge_data = [None] * (driver.CUDA_VERSION >= _FIRST_WITH_EDGE_DATA)
                    dependencies = earlier, *no_edge_data, len(earlier)
                    checked(driver.cuStreamUpdateCaptureDependencies, stream, *dependencies, _SET_DEPENDENCIES)
                    action(stream)
                    ends.append(self._progress()[1])
                else:
                    ends.append([checked(driver.cuGraphAddEmptyNode, self._progress()[0], earlier, len(earlier))])
            return checked(driver.cuStreamEndCapture, stream)
        except BaseException:
            status, unfinished = driver.cuStreamEndCapture(stream)
            if not status:
                driver.cuGraphDestroy(unfinished)
            raise

    def _progress(self) -> tuple[Any, list[Any]]:
        """The graph so far, and what the stream's next node would depend on."""
        status, _, _, graph, nodes, *_ = self._driver.cuStreamGetCaptureInfo(self._stream)
        if status:
            raise failure(self._driver.cuStreamGetCaptureInfo, status)
        return graph, [self._driver.CUgraphNode(int(node)) for node in nodes]  # the driver's list does not last

    def destroy_dropped(self, *, waits: bool = True) -> None:
        """Not in the midst of this thread's own capture. The driver lets a replay that is under way finish."""
        if not self.dropped or LOCK._is_owned() or not LOCK.acquire(waits):
            return
        try:
            with suppress(DeviceError), self.device.context.beside_captures():
                while self.dropped:
                    graph, executable = self.dropped.popleft()
                    checked(self._driver.cuGraphExecDestroy, executable)
                    checked(self._driver.cuGraphDestroy, graph)
        finally:
            LOCK.release()


class CudaGraph:
    def __init__(self, graphs: Graphs, graph: Any, executable: Any, replays: Replays, *, prints: bool) -> None:
        self._graphs, self.graph, self._executable = graphs, graph, executable
        self._replays, self._prints = replays, prints
        self.handle = int(executable)

    def launch(self, stream: int) -> None:
        device = self._graphs.device
        with device.current():
            if self._prints:
                device.make_room_for_prints(stream)
            device.faults.expect(self._replays, device.queue(stream))
            checked(device.context.driver.cuGraphLaunch, self._executable, stream)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self._graphs.dropped.append((self.graph, self._executable))
            self._graphs.destroy_dropped(waits=False)
