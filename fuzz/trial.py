"""Holds the prover against the sanitizer, one kernel at a time, and then what it accepts against compiled code."""

import copy
import dataclasses
import itertools
import math
import time
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np

import rutile as rt
from fuzz import edits
from fuzz.harness import memory, reference
from fuzz.harness.agreement import Contestants, Difference
from fuzz.harness.sources import TooLong, imported, time_limit
from fuzz.harness.switches import pass_sets
from fuzz.kernels import generate
from rutile.optimize.switches import NO_PASSES
from tests.support import with_passes

SAFE, UNSAFE, CAUTIOUS, NO_VERDICT, FINDINGS = OUTCOMES = (
    "accepted and safe",
    "refused and unsafe",
    "refused though this run was clean",
    "no verdict",
    "launches with a finding",
)
_UNSOUND = "accepted, but unsafe"


class Finding(NamedTuple):
    seed: int
    kind: str
    source: str
    launch: str
    error: str

    def __str__(self):
        return f"seed {self.seed}: {self.kind}\n\n{self.source}\n{self.launch}\n\n{self.error}\n"


def findings(seeds, counts=None, *, shrink=math.inf, launches=3, compiled=True):
    """Yields a `Finding` for each seed that has one, and adds each launch's outcome to the `Counter`, if any.

    `shrink` is the seconds to spend on each. Call it from the main thread.
    """
    for seed in seeds:
        case, sets = dataclasses.replace(generate(seed), most_launches=launches), pass_sets(seed) if compiled else ()
        if finding := examine(case, sets, Counter() if counts is None else counts):
            yield _shrunk(case, sets, finding, time.monotonic() + shrink)


def attempt(seed, counts, **options):
    return map(str, findings([seed], counts, **options))


def examine(case, sets, counts):
    source = case.source()
    with imported(source) as kernel, warnings.catch_warnings(action="ignore", category=rt.PerformanceWarning):
        contestants = Contestants(kernel, sets, counts)
        for number, (grid, values) in enumerate(case.launches()):
            arguments = {name: values[name] for name in contestants.names}
            try:
                outcome, difference = _try(case, with_passes(kernel, NO_PASSES)[grid], arguments, sets and contestants)
            except Exception as crash:
                difference = Difference.of(crash)
            counts[FINDINGS if difference else outcome] += 1
            if difference:
                launch = _describe(case, number, contestants.names)
                return Finding(case.seed, difference.kind, source, launch, difference.detail)
    return None


def _try(case, launch, arguments, contestants):
    views = _views(case, arguments) if contestants else None
    is_accepted, outcome, error = _outcome(launch, list(arguments.values()))
    if outcome == FINDINGS:
        return outcome, Difference(_UNSOUND, str(error))
    if not (contestants and is_accepted and (outcome == SAFE or isinstance(error, rt.KernelFault))):
        return outcome, None
    if case.depends_on_order():
        return outcome, contestants.survive(launch.grid, views) if outcome == SAFE else None
    try:
        expected = reference.interpreted(launch, views)
    except (rt.SafetyError, TooLong):  # past a fault, where a proof promises nothing
        return outcome, None
    return outcome, contestants.compare(launch.grid, views, expected)


def _views(case, arguments):
    draw, made = np.random.default_rng(case.seed), {}
    for value in arguments.values():
        if isinstance(value, np.ndarray) and id(value) not in made:
            is_mutable = any(case.is_mutable(name) for name, other in arguments.items() if other is value)
            made[id(value)] = memory.surrounded(value, draw, is_mutable)
    return [made.get(id(value), value) for value in arguments.values()]


def _outcome(launch, arguments):
    try:
        is_accepted, has_tickets = True, "ticket" in launch.check(*arguments)["races"].detail
    except (rt.SafetyError, rt.LaunchError) as refusal:
        if "the prover failed" in refusal.args[0]:
            raise
        is_accepted = has_tickets = False
    untouched = copy.deepcopy(arguments) if has_tickets else None
    try:
        with time_limit(), rt.device("sanitizer"):
            launch(*arguments)
    except (rt.RaceError, rt.DivergenceError) as error:
        is_stopped = not is_accepted or (has_tickets and _counter_faults(launch, untouched))
        return is_accepted, (UNSAFE if is_stopped else FINDINGS), error
    except (rt.KernelFault, rt.LaunchError, TooLong) as error:
        return is_accepted, NO_VERDICT, error
    return is_accepted, (SAFE if is_accepted else CAUTIOUS), None


def _counter_faults(launch, arguments):
    """A proof may count on compiled code to fault where a counter wraps around."""
    try:
        with time_limit(), rt.device("cpu"):
            launch(*arguments)
    except (rt.KernelFault, TooLong) as error:
        return isinstance(error, rt.KernelFault) and "counter" in str(error).partition("\n")[0]
    return False


def _describe(case, number, names):
    """From fresh arguments, since the run has changed its own."""
    grid, values = next(itertools.islice(case.launches(), number, None))
    shown = []
    for name in names:
        value = values[name]
        if isinstance(value, int):
            shown.append(f"{name}={value}")
        elif name != "a" and value is values["a"]:
            shown.append(f"{name}=" + ("a" if "a" in names else f"{value[:8].tolist()}..."))
        else:
            shown.append(f"{name}={value.dtype}{list(value.shape)} from {value.ravel()[:8].tolist()}")
    return f"launch {number + 1}: kernel[{grid[0]}, {grid[1]}]({', '.join(shown)})"


def _shrunk(case, sets, finding, deadline):
    for body in edits.reductions(case.body):
        if time.monotonic() >= deadline:
            break
        smaller = dataclasses.replace(case, body=body)
        try:
            found = examine(smaller, sets, Counter())
        except SyntaxError:  # a `break` has lost its loop
            continue
        if found and found.kind == finding.kind:
            return _shrunk(smaller, sets, found, deadline)
    return finding
