"""Runs one kernel's launches in order, and makes the kernel and the list smaller while they show a difference."""

import time
import warnings
from collections import Counter
from dataclasses import replace

import rutile as rt
from fuzz import edits
from fuzz.harness import memory, reference, switches
from fuzz.harness.agreement import Contestants, Difference
from fuzz.harness.sources import TooLong, imported
from fuzz.optimiser.kernels import generate
from rutile.devices.selection import current_device
from rutile.optimize.switches import NO_PASSES
from tests.support import with_passes


def attempt(seed, counts, seconds_to_shrink=0):
    """Yields ever shorter reports of the seed's difference, if it has one."""
    case, sets = generate(seed), switches.pass_sets(seed)
    found = examine(case, sets, counts)
    deadline = time.monotonic() + seconds_to_shrink
    while found:
        case, difference = found
        yield f"seed {seed}: {difference.kind}\n\n{shown(case)}\n{difference.detail}\n"
        found = None
        for smaller, fewer in _reductions(case, sets):
            if time.monotonic() > deadline:
                return
            if (found := examine(smaller, fewer, Counter())) and found[1].kind == difference.kind:
                sets = fewer
                break
            found = None


def shown(case):
    names = case.parameters()
    return "\n".join([case.source(), *(launch.describe(case, names) for launch in case.launches), ""])


def _reductions(case, sets):
    launches = case.launches
    for kept in [launches[-1:], *(launches[:at] + launches[at + 1 :] for at in range(len(launches) - 1))]:
        if len(kept) < len(launches):
            yield replace(case, launches=kept), sets
    for passes in sets[1:] if len(sets) > 2 else ():
        yield case, (NO_PASSES, passes)
    for body in edits.reductions(case.body):
        yield replace(case, body=body), sets
    for one in sets[-1]:
        yield case, (NO_PASSES, sets[-1] & ~one)


def examine(case, sets, counts):
    """The case up to the launch that shows a difference, and that difference; or None."""
    try:
        compile(case.source(), "<fuzz>", "exec")
    except SyntaxError:  # a `break` has lost its loop
        return None
    with imported(case.source()) as kernel, warnings.catch_warnings(action="ignore", category=rt.PerformanceWarning):
        contestants = Contestants(kernel, sets, counts)
        for number, launch in enumerate(case.launches, 1):
            if launch.is_vast and not current_device().is_gpu:
                continue
            try:
                outcome, difference = _try(kernel, contestants, launch, launch.arguments(case, contestants.names))
            except TooLong:
                outcome, difference = "too long to interpret", None
            except Exception as error:
                outcome, difference = "in error", Difference.of(error)
            counts[f"launches {outcome}"] += 1
            if difference:
                return replace(case, launches=case.launches[:number]), difference
    return None


def _try(kernel, contestants, launch, arguments):
    try:
        with_passes(kernel, NO_PASSES)[launch.grid].check(*memory.copies(arguments)[1])
    except (rt.SafetyError, rt.LaunchError) as refusal:
        if "the prover failed" in refusal.args[0]:
            raise
        return "refused", contestants.refuse(launch.grid, arguments, refusal)
    if launch.is_vast:
        # Billions of faults, or of threads that do not leave at once, would take minutes.
        if reference.interpreted(kernel[launch.grid], arguments, (launch.grid[0] // 2, 0, 0)).faults:
            return "too long to interpret", None
        return "of over 2**31 threads", contestants.compare_vast(launch.grid, arguments)
    expected = reference.interpreted(kernel[launch.grid], arguments)
    return "that fault" if expected.faults else "that finish", contestants.compare(launch.grid, arguments, expected)
