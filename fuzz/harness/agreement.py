"""Runs a launch compiled, with each set of optimisations, and holds every run against the reference."""

import inspect
import re
import traceback
from typing import NamedTuple

import rutile as rt
from fuzz.harness import memory, promises, reference, switches
from fuzz.harness.effects import effects_of
from fuzz.harness.reference import Fault, Outcome
from rutile.optimize.switches import ALL_PASSES, NO_PASSES
from tests.support import with_passes

_TURNS = 3  # with every pass: the second leaves a shortcut, which the third takes and the next launch meets


class Difference(NamedTuple):
    kind: str  # what shrinking must keep
    detail: str

    @classmethod
    def of(cls, error):
        headline = re.sub(r"\d+", "", str(error).partition("\n")[0])
        return cls(f"{type(error).__name__}: {headline}", "".join(traceback.format_exception(error, limit=-8)))


class Contestants:
    """One kernel with each set of optimisations. Each lasts for all the launches, as a user's would."""

    def __init__(self, kernel, pass_sets, counts, *, as_buffers=False):
        self._kernels = {passes: with_passes(kernel, passes) for passes in pass_sets}
        self._kernel, self._counts, self._as_buffers = kernel, counts, as_buffers
        self.names = list(inspect.signature(kernel.__wrapped__).parameters)

    def compare(self, grid, arguments, expected):
        """The first difference from an outcome of the sanitizer's."""
        return self._first(lambda kernel: self._compare(kernel[grid], arguments, lambda _: expected))

    def compare_vast(self, grid, arguments):
        """For a grid too large to interpret. The first run is the reference, and the sanitizer confirms a fault."""
        outcomes = []

        def expected(outcome):
            outcomes.append(outcome)
            blocks = [fault.block for fault in outcome.faults or outcomes[0].faults]
            faults = reference.interpreted(self._kernel[grid], arguments, *blocks).faults if blocks else []
            return Outcome(outcomes[0].images, outcomes[0].faults and faults)

        return self._first(lambda kernel: self._compare(kernel[grid], arguments, expected))

    def survive(self, grid, arguments):
        """For a launch whose outcome depends on the order of its threads: only a stray write is a difference."""
        return self._first(lambda kernel: self._compare(kernel[grid], arguments, lambda outcome: outcome))

    def refuse(self, grid, arguments, refusal):
        """What an earlier launch left behind must not let this one through."""

        def attempt(kernel):
            try:
                _run(kernel[grid], memory.Placement(arguments, self._as_buffers))
            except (rt.SafetyError, rt.LaunchError):
                return None
            return Difference("a launch that should be refused", str(refusal))

        return self._first(attempt)

    def _first(self, attempt):
        for passes, kernel in self._kernels.items():
            try:
                difference = attempt(kernel)
            except Exception as error:
                difference = Difference.of(error)
            if difference:
                kind = difference.kind + " without optimisation" * (passes == NO_PASSES)
                return Difference(kind, f"With {switches.name_of(passes)}: {difference.detail}")
        return None

    def _compare(self, launch, arguments, expectation):
        for turn in range(_TURNS):
            placement = memory.Placement(arguments, self._as_buffers)
            if difference := self._compare_once(launch, arguments, placement, expectation):
                return difference._replace(detail=f"{difference.detail}, in run {turn + 1} of this launch")
            if launch._options.passes != ALL_PASSES:
                return None
        self._counts.update(["launches with every pass", *effects_of(launch, placement.arguments)])
        return None

    def _compare_once(self, launch, arguments, placement, expectation):
        outcome = _run(launch, placement)
        if breach := promises.broken():
            return Difference("a broken promise", breach)
        if (at := memory.stray_write(arguments, outcome.images)) is not None:
            return Difference("a stray write", f"a byte has changed in or around `{self.names[at]}`")
        expected = expectation(outcome)
        if expected.faults and not outcome.faults:
            return Difference("a missed fault", f"the reference has {expected.faults[0]}")
        if not outcome.faults:
            if found := memory.differing_element(arguments, outcome.images, expected.images):
                at, index, ours, theirs = found
                return Difference("another value", f"`{self.names[at]}{list(index)}` is {ours}, and not {theirs}")
            return None
        (fault,) = outcome.faults
        if not expected.faults:
            return Difference("an invented fault", str(fault))
        if fault not in expected.faults:
            nearest = max(expected.faults, key=lambda one: (one.block == fault.block, one.thread == fault.thread))
            return Difference("another fault", f"{fault}, where the reference has {nearest}")
        status = launch.check(*placement.arguments)["bounds"].status
        if status in ("proved", "checked at launch") and any(one.kind is IndexError for one in expected.faults):
            return Difference("a false ledger", f"bounds are {status}, and there is {fault}")
        return None


def _run(launch, placement):
    try:
        launch(*placement.arguments)
        rt.synchronize()
    except rt.KernelFault as fault:
        return Outcome(placement.images(), [Fault.of(fault)])
    return Outcome(placement.images(), [])
