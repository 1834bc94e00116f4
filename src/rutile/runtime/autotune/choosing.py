"""Chooses the candidate for one launch: the winner that is remembered, else the fastest, else the first that fits."""

import contextlib
import threading
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from rutile.compiler import cache
from rutile.compiler.cache.digests import kernel_digest
from rutile.compiler.program import Program
from rutile.devices import selection
from rutile.devices.base import Device
from rutile.diagnostics.errors import (
    CompileError,
    DeviceError,
    Error,
    KernelFault,
    LaunchError,
    PerformanceWarning,
    SafetyError,
    blame_launch,
)
from rutile.runtime import contract, ordering, scopes
from rutile.runtime.arguments import ArrayArgument
from rutile.runtime.autotune import fixed_grids, keys
from rutile.runtime.autotune.candidates import Args, Candidate, Kwargs
from rutile.runtime.autotune.trials import Trial, Trials
from rutile.runtime.interop.streams import capturing_stream
from rutile.runtime.launch import Launch
from rutile.runtime.shortcuts.table import remember

_MOST_WINNERS = 4096
_FIXED_GRID = (
    "with a fixed grid a smaller block has fewer threads, which may leave work undone. Launch with `.over(shape)`, or "
    "give the grid as a function of the tuned values, as in `kernel[lambda block: blocks]`"
)

_timing = threading.RLock()  # two searches at once would spoil each other's times

_Result = TypeVar("_Result")


@dataclass
class Memory:
    """What one tuned kernel has learnt in this process."""

    scout: Candidate  # one that compiled, whose program tells kinds of arguments apart
    by_scout: dict[Hashable, tuple[Candidate, Program]] = field(default_factory=dict)
    by_content: dict[Hashable, Candidate] = field(default_factory=dict)


class _Built(NamedTuple):
    program: Program
    arrays: Sequence[ArrayArgument]

    @property
    def device(self) -> Device:
        return contract.owning_device(self.arrays) or selection.current_device()


@dataclass
class Choice:
    candidates: Sequence[Candidate]
    memory: Memory
    launch_of: Callable[[Candidate], Launch]
    has_fixed_grid: bool
    key: Hashable  # the user's, or else the launch's extent
    key_has_shapes: bool
    args: Args
    kwargs: Kwargs
    _refusals: dict[Candidate, Error] = field(default_factory=dict)

    def apply(self, action: Callable[[Candidate], _Result], *, tunes: bool) -> tuple[_Result, bool]:
        """Also gives whether it was for a winner. A key may cover launches that its winner is refused for."""
        try:
            if (winner := self._winner(tunes)) and (done := self._each([winner], action)):
                return done[winner], True
            return action(self._first_that_fits()), False
        finally:
            self._refusals.clear()  # their tracebacks lead back here, and the cycle would keep the arguments alive

    def _each(
        self, candidates: Sequence[Candidate], action: Callable[[Candidate], _Result], *, most: int | None = None
    ) -> dict[Candidate, _Result]:
        """For those that are not refused."""
        results: dict[Candidate, _Result] = {}
        for candidate in candidates:
            if candidate not in self._refusals and len(results) != most:
                try:
                    results[candidate] = action(candidate)
                except KernelFault:
                    raise
                except (CompileError, LaunchError) as refusal:
                    self._refusals[candidate] = refusal
        return results

    def _build(self, candidate: Candidate) -> _Built:
        launch = self.launch_of(candidate)
        shapes = launch.block, launch._options.cluster
        contract.check_shape(launch.grid, *shapes)
        signature, arguments = launch._parameters.bind(*candidate.filled(self.args, self.kwargs))
        return _Built(launch._variants.get(signature, *shapes, arguments).program, arguments.arrays)

    def _winner(self, tunes: bool) -> Candidate | None:
        memory = self.memory
        if not (found := self._each([memory.scout, *self.candidates], self._build, most=1)):
            return None
        memory.scout, scouted = found.popitem()
        if (device := scouted.device).interpreter:
            return None
        known = memory.by_scout.get(place := (scouted.program, device, self._key(scouted)))
        if known and all(guard.holds() for guard in known[1].guards):
            return known[0]
        with _timing:
            built = self._each(self.candidates, self._build)
            if winner := self._winner_for_content(built, device, tunes):
                remember(memory.by_scout, place, (winner, built[winner].program), _MOST_WINNERS)
        return winner

    def _key(self, built: _Built) -> Hashable:
        shapes = tuple([(array.info.shape, array.info.dtype) for array in built.arrays if self.key_has_shapes])
        return self.has_fixed_grid, keys.plain(self.key), shapes

    def _winner_for_content(self, built: Mapping[Candidate, _Built], device: Device, tunes: bool) -> Candidate | None:
        contents = tuple([_content(candidate, built.get(candidate)) for candidate in self.candidates])
        parts = device.description, contents, keys.plain(self._key(next(iter(built.values()))))
        if (winner := self.memory.by_content.get(parts)) is None:
            entry = cache.key("autotune", *parts)
            if not (winner := self._load(entry, built)):
                if not (tunes and (winner := self._search(built, device))):
                    return None
                cache.put_json(entry, {"winner": self.candidates.index(winner), "entry": entry})
        return remember(self.memory.by_content, parts, winner, _MOST_WINNERS)

    def _load(self, entry: cache.Key, built: Mapping[Candidate, _Built]) -> Candidate | None:
        with contextlib.suppress(ValueError):
            stored = cache.get_json(entry)
            for at, candidate in enumerate(self.candidates):
                if candidate in built and stored == {"winner": at, "entry": entry}:
                    return candidate
        return None

    def _search(self, built: Mapping[Candidate, _Built], device: Device) -> Candidate | None:
        """None if nothing can be timed now."""
        arrays = [array.info for each in built.values() for array in each.arrays]
        queues = {scopes.current_queue(device), device.default_queue, *ordering.borrows_of(arrays).bridged}
        queues.add(device.queue(capturing_stream(device)))
        if any(0 in self.launch_of(each).grid for each in built) or any(queue.is_capturing() for queue in queues):
            return None
        trials = self._large_enough(self._each(self.candidates, self._prepare), warns=True)
        if len(trials) < 2:
            return next(iter(trials), None)
        device.synchronize()  # the inputs are then ready on any stream, and an earlier fault is not a candidate's
        try:
            ready = Trials(device, trials)
        except DeviceError as error:
            self._warn(f"is not tuned, as its arguments could not be copied: {error}")
            return None
        return ready.fastest()

    def _prepare(self, candidate: Candidate) -> Trial:
        trial = Trial(*self.launch_of(candidate)._plan(*candidate.filled(self.args, self.kwargs)))
        trial.check_entries()
        trial.executable(trial.device, trial.tailored(trial.device).program)
        trial.check_residence()
        return trial

    def _large_enough(self, fitting: dict[Candidate, _Result], *, warns: bool) -> dict[Candidate, _Result]:
        if self.has_fixed_grid:
            blocks = [self.launch_of(each).block for each in self.candidates]  # the grid may be meant for a refused one
            kernels = {each: self._build(each).program.as_written for each in fitting}
            small = fixed_grids.too_small(kernels, filter(contract.is_legal_block, blocks))
            self._refusals.update(dict.fromkeys(small, LaunchError(_FIXED_GRID)))
            if warns and 0 < len(small) < len(fitting):
                self._warn(f"uses only its largest block: {_FIXED_GRID}")
        return {candidate: result for candidate, result in fitting.items() if candidate not in self._refusals}

    def _warn(self, text: str) -> None:
        function = self.candidates[0].kernel._parameters.function
        code, message = function.__code__, f"`{function.__name__}` {text}"
        warnings.warn_explicit(message, PerformanceWarning, code.co_filename, code.co_firstlineno)

    def _first_that_fits(self) -> Candidate:
        def check(candidate: Candidate) -> object:
            args, kwargs = candidate.filled(self.args, self.kwargs)
            return self.launch_of(candidate).check(*args, **kwargs)

        fitting = self._each(self.candidates, check, most=None if self.has_fixed_grid else 1)
        for candidate in self._large_enough(fitting, warns=False):
            return candidate
        if selection.current_interpreter():  # which runs what the compiler refuses, such as a race or a breakpoint
            for candidate in self.candidates:
                if isinstance(self._refusals[candidate], CompileError):
                    return candidate
        raise _all_refused({candidate: self._refusals[candidate] for candidate in self.candidates})


def _content(candidate: Candidate, built: _Built | None) -> Hashable:
    options = candidate.kernel._options
    settings = tuple([(name, keys.plain_setting(value)) for name, value in candidate.settings.items()])
    digest = built and kernel_digest(built.program.as_written)
    return settings, digest, tuple(options.tuning), options.arch and options.arch.name


def _all_refused(refusals: Mapping[Candidate, Error]) -> Error:
    """It is of the first `CompileError`'s class, and a `LaunchError` too if any refusal is."""
    errors = list(refusals.values())
    reasons: dict[str, list[Candidate]] = {}
    for candidate, error in refusals.items():
        reasons.setdefault(str(error), []).append(candidate)
    if len(reasons) == 1:
        return errors[0]
    lines = [f"no candidate for `{next(iter(refusals)).kernel.__name__}` can be launched"]
    for reason, candidates in reasons.items():
        lines += f"with {'; or '.join(map(str, candidates))}:", *(f"    {line}" for line in reason.splitlines())
    kind: Any = next((type(error) for error in errors if isinstance(error, CompileError)), LaunchError)
    combined: Error = kind("\n".join(lines))
    if isinstance(combined, LaunchError) or not any(isinstance(error, LaunchError) for error in errors):
        return combined
    return blame_launch(cast(SafetyError, combined), "some were refused only for this launch")
