"""Times the candidates' plans on copies of the arrays that they write, with nothing printed."""

import copy
import functools
import time
import weakref
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rutile.compiler.program import Program
from rutile.compiler.tailoring import Tailored
from rutile.devices.base import Device
from rutile.devices.queues import DEFAULT_STREAM
from rutile.diagnostics.errors import KernelFault
from rutile.ir import analysis, ops
from rutile.ir.copying import copy_kernel
from rutile.language.annotations import MutArray
from rutile.language.numbers import u32
from rutile.runtime import ordering, transfer
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.autotune.candidates import Candidate
from rutile.runtime.creation import zeros
from rutile.runtime.kernel import Kernel
from rutile.runtime.overlap import are_same_view
from rutile.runtime.plan import Plan
from rutile.runtime.streams import Event, Stream

_MOST_ROUNDS = 12
_SECONDS = 0.5  # after which no round begins
_LONG_SECONDS = 0.2  # of a run beside which warming up is nothing
_HOPELESS = 2  # times the best, which ends a candidate's trials once it has had two
_KEPT_ALIGNMENT = 256
_DELAY_TURNS = 1 << 16  # about half a millisecond

_silent_programs: weakref.WeakKeyDictionary[Program, Program] = weakref.WeakKeyDictionary()


class Trial(Plan):
    """A plan that prints nothing."""

    def tailored(self, device: Device | None) -> Tailored:
        form = super().tailored(device)
        if not (program := form.program).prints:
            return form
        if program not in _silent_programs:
            silent = copy_kernel(program.kernel)
            for region in silent.body.with_nested():
                region.ops = [op for op in region.ops if not isinstance(op, ops.Print)]
            _silent_programs[program] = replace(program, kernel=silent)
        return form._replace(program=_silent_programs[program])


class Trials:
    """Making one allocates all the copies. The device must have finished the work that was queued before."""

    def __init__(self, device: Device, trials: Mapping[Candidate, Trial]) -> None:
        self._device, self._stream = device, Stream._of(device.default_queue)
        self._sources: list[tuple[ArrayInfo, ArrayInfo]] = []  # each array, and its values in the device's memory
        self._copies: dict[ArrayInfo, ArrayInfo] = {}  # by source
        self._mapped = [trial.arguments.arrays[at].info for trial in trials.values() for at in trial.mapped]
        self._trials = {candidate: self._on_copies(trial) for candidate, trial in trials.items()}
        self._delay = None
        if device.is_gpu:
            with self._stream:
                self._delay = functools.partial(_delay[1], zeros(1, u32), _DELAY_TURNS)

    def fastest(self) -> Candidate:
        """Noise only adds time, and a first run is the slowest. So the least time counts, and that run is a warm-up."""
        best = {candidate: self._time(candidate) for candidate in self._trials}
        deadline = time.perf_counter() + _SECONDS
        for _ in range(_MOST_ROUNDS if min(best.values()) < _LONG_SECONDS else 0):
            if len(best) == 1 or time.perf_counter() > deadline:
                break
            best = {candidate: min(seconds, self._time(candidate)) for candidate, seconds in best.items()}
            limit = _HOPELESS * min(best.values())
            best = {candidate: seconds for candidate, seconds in best.items() if seconds <= limit}
        return min(best, key=best.__getitem__)

    def _time(self, candidate: Candidate) -> float:
        device = self._device
        for source, written in self._copies.items():  # every run starts from the user's values, or it might fault
            low, high = source.byte_range()
            with ordering.place_for(device.default_queue, ordering.borrows_of([written, source], [0])):
                device.copy(written.byte_range()[0], low, high - low, DEFAULT_STREAM)
        work = self._trials[candidate].work(device)
        try:
            with self._stream:
                if self._delay:  # the GPU is then still busy when the host has queued the launch, and does not wait
                    self._delay()
                start = Event().record()
                work.run()
                return Event().record().seconds_since(start)
        except KernelFault as fault:
            fault.add_note(f"while timing the candidate {candidate}, on copies: the arguments are unchanged")
            raise

    def _on_copies(self, trial: Trial) -> Trial:
        arguments, given = copy.copy(trial.arguments), [array.info for array in trial.arguments.arrays]
        arguments.arrays, kernel = [], trial.variant.program.kernel
        changed = analysis.may_change(kernel)
        written = [info for info, array in zip(given, kernel.arrays, strict=True) if array in changed]
        for array, info in zip(trial.arguments.arrays, given, strict=True):
            stand_in = self._source(info)
            if not info.is_empty and any(are_same_view(info, other) for other in written):
                stand_in = self._copy(stand_in)
            arguments.arrays.append(array._replace(info=stand_in))
        return trial._replace(arguments=arguments, claims=trial.device_claims)  # the others have been checked

    def _source(self, info: ArrayInfo) -> ArrayInfo:
        for original, source in self._sources:
            if are_same_view(info, original):
                return source
        source, is_mapped = info, any(are_same_view(info, mapped) for mapped in self._mapped)
        if self._device.is_gpu and not info.device:
            source = transfer.stage(self._device.default_queue, info, is_mapped=is_mapped)
        self._sources.append((info, replace(source, stream=DEFAULT_STREAM, has_own_stream=False, on_write=None)))
        return self._sources[-1][1]

    def _copy(self, source: ArrayInfo) -> ArrayInfo:
        """With the same strides and alignment, so that it runs the same machine code."""
        if source not in self._copies:
            low, high = source.byte_range()
            room = transfer.allocate(self._device.default_queue, (high - low + _KEPT_ALIGNMENT,), np.dtype(np.uint8))
            start = room.address + (low - room.address) % _KEPT_ALIGNMENT + source.address - low
            self._copies[source] = replace(source, owner=room.owner, allocation=room.allocation, address=start)
        return self._copies[source]


def _spin(word: MutArray[u32], turns: int) -> None:
    bits = word[0]
    for _ in range(turns):
        bits = (bits ^ bits >> 15) * u32(0x2C1B3C6D)
    word[0] = bits


_delay = Kernel(_spin).options(block=1)
