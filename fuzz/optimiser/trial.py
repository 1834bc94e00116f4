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
from fuzz.optimiser import limits
from fuzz.optimiser.kernels import generate
from rutile.devices.selection import current_device
from rutile.optimize.switches import ALL_PASSES, NO_PASSES
from tests.support import with_passes

_LEFT_OUT = "left out, as too long or too large"
_MOST_GPU_BYTES = 2**32 + 2**28  # in each process
_MOST_GPU_ISLANDS = 64  # each takes a copy of its own


def attempt(seed, counts, seconds_to_shrink=0, sets=None):
    """Yields ever shorter reports of the seed's difference, if it has one."""
    case, sets = generate(seed), sets or switches.pass_sets(seed)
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
    return "\n".join([case.source(), *(launch.describe(case) for launch in case.launches), ""])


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
        yield case, (*sets[:-1], sets[-1] & ~one)


def examine(case, sets, counts):
    """The case up to the launch that shows a difference, and that difference; or None."""
    try:
        compile(case.source(), "<fuzz>", "exec")
    except SyntaxError:  # a `break` has lost its loop
        return None
    with imported(case.source()) as kernel, warnings.catch_warnings(action="ignore", category=rt.PerformanceWarning):
        contestants, launched = Contestants(kernel, sets, counts, as_buffers=case.seed % 5 < 2), []
        for launch in case.launches:
            try:
                if launch.push:
                    launch = _pushed(case, kernel, launch)
                outcome, difference = _try(kernel, contestants, launch, launch.arguments(case))
            except TooLong:
                outcome, difference = _LEFT_OUT, None
            except Exception as error:
                outcome, difference = "in error", Difference.of(error)
            counts[f"launches {outcome}"] += 1
            launched.append(launch)
            if difference:
                return replace(case, launches=tuple(launched)), difference
    return None


def _pushed(case, kernel, launch):
    arrays = memory.copies(launch.arguments(case))[1]
    try:
        return limits.pushed(launch, with_passes(kernel, ALL_PASSES)[launch.grid], case, arrays)
    except (rt.SafetyError, rt.LaunchError):
        return launch._replace(push=None)


def _is_affordable(launch, arguments):
    if not current_device().is_gpu:
        return not launch.is_vast
    spread = {view.memory for view in memory.views_among(arguments) if view.memory.pitch}
    islands, span = sum(len(one.image) for one in spread), sum(one.pitch * (len(one.image) - 1) for one in spread)
    return islands <= _MOST_GPU_ISLANDS and span <= _MOST_GPU_BYTES


def _try(kernel, contestants, launch, arguments):
    if not _is_affordable(launch, arguments):
        return _LEFT_OUT, None
    try:
        with_passes(kernel, NO_PASSES)[launch.grid].check(*memory.copies(arguments)[1])
    except (rt.SafetyError, rt.LaunchError) as refusal:
        if "the prover failed" in refusal.args[0]:
            raise
        return "refused", contestants.refuse(launch.grid, arguments, refusal)
    if launch.is_vast:
        # Billions of faults would take minutes.
        if reference.interpreted(kernel[launch.grid], arguments, (launch.grid[0] // 2, 0, 0)).faults:
            return _LEFT_OUT, None
        return "of over 2**31 threads", contestants.compare_vast(launch.grid, arguments)
    expected = reference.interpreted(kernel[launch.grid], arguments)
    return "that fault" if expected.faults else "that finish", contestants.compare(launch.grid, arguments, expected)
