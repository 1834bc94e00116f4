"""What every device offers."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy.typing as npt

from rutile.codegen.abi import Tuning
from rutile.codegen.architectures import MOST_SHARED_BYTES, Architecture
from rutile.compiler.program import Program
from rutile.devices.addresses import Condition
from rutile.devices.script import Script
from rutile.ir.ops import Dim3
from rutile.language.layouts import ElementType
from rutile.optimize.switches import ALL_PASSES, Pass

if TYPE_CHECKING:
    from rutile.devices.launcher import Tensor

DEFAULT_STREAM = 0
"""The stream that `Device.copy` and allocation are ordered on."""

ALARMS: list[object] = []
"""While any device may have a fault or a print to report, one of these is true. Testing them runs no Python code."""


class Memory(NamedTuple):
    address: int
    owner: Any  # dropping it frees the memory, once the work queued before that is done


class Executable(Protocol):
    def __call__(
        self, grid: Dim3, shared_bytes: int, arguments: Sequence[object], stream: int, others: Collection[int]
    ) -> None:
        """Runs after the work queued so far on `stream` and `others`, and before what any of them queues later.

        `shared_bytes` is all that a block needs. `arguments` are those of `abi.argument_layout`, but for the channels.
        """

    def resident_blocks(self, shared_bytes: int) -> int:
        """How many blocks can run at once."""


class Call(NamedTuple):
    """A call of an `Executable` that a script repeats, with no other streams to order against."""

    executable: Executable
    grid: Dim3
    shared_bytes: int
    arguments: Sequence[object]
    changing: Mapping[int, str]  # the script's expression for each argument that does not stay as it is
    stream: str
    conditions: Sequence[Condition]
    tensors: Mapping[int, tuple[str, Tensor]]  # the variable and the form of each that the device is to read itself


class HostArray(NamedTuple):
    """An array that an interpreter works on in place."""

    name: str
    values: npt.NDArray[Any]  # one object for all the arrays that are the very same view
    is_borrowed: bool  # annotated as read-only
    position: int  # among the launch's arrays
    element: ElementType | None = None  # what its annotation makes of its dtype


class Lender(Protocol):
    """The launch's side of an interpreted run, which finds some arrays and writes only as it goes."""

    def lend(self, name: str, found: object) -> HostArray | None:
        """Takes in an array that the kernel reached through a global or a capture. None if it is not an array."""

    def allow_writes(self, array: HostArray) -> None:
        """Raises unless the contract lets the array be written."""


class Interpreter(Protocol):
    def __call__(
        self,
        function: FunctionType,
        grid: Dim3,
        block: Dim3,
        arguments: Sequence[object],
        constants: Collection[int],
        lender: Lender,
    ) -> None:
        """Runs the function itself. `arguments` has a value for each parameter, and `constants` says which are so."""


class Device(ABC):
    name: str
    description: str
    architecture: Architecture | None = None  # None for a device that works in host memory
    shared_bytes: int = MOST_SHARED_BYTES  # the most that a block can have
    passes: Pass = ALL_PASSES
    interpreter: Interpreter | None = None  # what runs launches in place of compiled code, if anything does

    @property
    def is_gpu(self) -> bool:
        return self.architecture is not None

    @abstractmethod
    def load(self, program: Program, tuning: Tuning, arch: Architecture | None) -> Executable:
        """Compiles for this device."""

    def reads_tensors(self, executable: Executable) -> bool:
        """Whether `write_call` takes tensors. If so, an action of the script's may still find that it cannot launch."""
        return False

    def write_call(self, script: Script, call: Call) -> None:
        """Adds the call to the script, with the checks of its addresses."""
        script.require(*(condition.written(script, call.changing) for condition in call.conditions))
        arguments = (call.changing.get(at) or script.constant(each) for at, each in enumerate(call.arguments))
        executable, grid, shared_bytes = map(script.constant, (call.executable, call.grid, call.shared_bytes))
        script.act(f"{executable}({grid}, {shared_bytes}, [{', '.join(arguments)}], {call.stream}, ())")

    @abstractmethod
    def allocate(self, size: int) -> Memory: ...

    @abstractmethod
    def scratch(self, size: int, stream: int) -> AbstractContextManager[int]:
        """The address of zeroed bytes, for the work that is queued on `stream` inside the `with`. Nothing waits."""

    @abstractmethod
    def copy(self, destination: int, source: int, size: int) -> None:
        """Copies between any two addresses, the host's or this device's. On return the host's bytes are done with."""

    def time(self, work: Callable[[], None]) -> float:
        """The seconds that it takes to run what `work` queues on the default stream."""
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    def is_capturing(self, stream: int) -> bool:
        """Whether a graph is being recorded that waiting for this stream would ruin."""
        return False

    def synchronize(self) -> None:  # noqa: B027
        """Waits for all work, shows what it printed, and raises any fault."""

    def raise_known_fault(self) -> None:  # noqa: B027
        """Shows the prints and raises the fault that have been reported already. With none it costs next to nothing."""
