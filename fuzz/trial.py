"""Holds the prover against the sanitizer, one kernel at a time."""

import copy
import dataclasses
import inspect
import itertools
import linecache
import signal
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

import rutile as rt
from fuzz import edits
from fuzz.kernels import generate

SAFE, UNSAFE, CAUTIOUS, NO_VERDICT, FINDINGS = OUTCOMES = (
    "accepted and safe",
    "refused and unsafe",
    "refused though this run was clean",
    "no verdict",
    "findings",
)
_UNSOUND = "accepted, but unsafe"
_MOST_SECONDS = 2  # for one run: deleting a statement can make a loop endless

_serials = itertools.count()


class Finding(NamedTuple):
    seed: int
    kind: str
    source: str
    launch: str
    error: str

    def __str__(self):
        return f"seed {self.seed}: {self.kind}\n\n{self.source}\n{self.launch}\n\n{self.error}\n"


class _TooLong(BaseException):
    pass


def findings(seeds, counts=None, *, shrink=True, launches=3):
    """Yields a `Finding` for each seed that has one, and adds each launch's outcome to the `Counter`, if any.

    Call it from the main thread.
    """
    for seed in seeds:
        case = dataclasses.replace(generate(seed), most_launches=launches)
        if finding := examine(case, Counter() if counts is None else counts):
            yield _shrunk(case, finding) if shrink else finding


def examine(case, counts):
    source = case.source()
    with _imported(source) as kernel, warnings.catch_warnings(action="ignore", category=rt.PerformanceWarning):
        names = list(inspect.signature(kernel.__wrapped__).parameters)
        for number, (grid, values) in enumerate(case.launches()):
            arguments = {name: values[name] for name in names}
            try:
                outcome, error = _outcome(kernel[grid], list(arguments.values()))
            except Exception as crash:
                kind = f"{type(crash).__name__}: {str(crash).partition(chr(10))[0]}"
                outcome, error = FINDINGS, "".join(traceback.format_exception(crash, limit=-8))
            else:
                kind = _UNSOUND
            counts[outcome] += 1
            if outcome == FINDINGS:
                return Finding(case.seed, kind, source, _describe(case, number, names), str(error))
    return None


def _outcome(launch, arguments):
    try:
        is_accepted, has_tickets = True, "ticket" in launch.check(*arguments)["races"].detail
    except (rt.SafetyError, rt.LaunchError) as refusal:
        if "the prover failed" in refusal.args[0]:
            raise
        is_accepted = has_tickets = False
    untouched = copy.deepcopy(arguments) if has_tickets else None
    try:
        with _time_limit(), rt.device("sanitizer"):
            launch(*arguments)
    except (rt.RaceError, rt.DivergenceError) as error:
        is_stopped = not is_accepted or (has_tickets and _counter_faults(launch, untouched))
        return (UNSAFE if is_stopped else FINDINGS), error
    except (rt.KernelFault, rt.LaunchError, _TooLong) as error:
        return NO_VERDICT, error
    return (SAFE if is_accepted else CAUTIOUS), None


def _counter_faults(launch, arguments):
    """A proof may count on compiled code to fault where a counter wraps around. Only this needs machine code."""
    try:
        with _time_limit(), rt.device("cpu"):
            launch(*arguments)
    except (rt.KernelFault, _TooLong) as error:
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


def _shrunk(case, finding):
    for body in edits.reductions(case.body):
        smaller = dataclasses.replace(case, body=body)
        try:
            found = examine(smaller, Counter())
        except SyntaxError:  # a `break` has lost its loop
            continue
        if found and found.kind == finding.kind:
            return _shrunk(smaller, found)
    return finding


@contextmanager
def _imported(source):
    """Gives the kernel its source the way a notebook does."""
    path, namespace = f"<fuzz {next(_serials)}>", {"__name__": "fuzzed"}
    code = compile(source, path, "exec")
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path
    try:
        exec(code, namespace)
        yield namespace["kernel"]
    finally:
        del linecache.cache[path]


@contextmanager
def _time_limit():
    def expire(*_):
        raise _TooLong

    before = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
