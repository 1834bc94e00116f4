"""Runs one program as a kernel and in CPython, and compares them."""

import importlib.util
import math
import random
import re
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import rutile as rt
from fuzz.differential import types
from fuzz.differential.oracle import Departure, Oracle
from fuzz.differential.types import Record, View
from fuzz.harness import promises, switches
from fuzz.harness.agreement import Difference
from fuzz.harness.reference import Fault
from rutile import thread
from tests.support import with_passes

ROWS = 64
MOST_SEEN = 400
MOST_FAULTS = 3  # each needs a launch of its own


def each_row(program, given, columns, is_wanted, counts, integers, floats):
    i = thread.index_1d()
    if i < len(is_wanted) and is_wanted[i]:
        count = 0

        def see(value, cls):
            nonlocal count
            if type(value) is not cls:
                raise TypeError("CPython gives another type")
            if isinstance(value, (int, np.integer, np.bool_)):
                integers[i, count % MOST_SEEN] = value
            else:
                floats[i, count % MOST_SEEN] = value
            count += 1

        row = ()
        for column in columns:
            row += (column[i],)
        program(see, *row, *given)
        counts[i] = count


def compare(program, counts=None, assemble=False, pass_sets=None):
    """The first difference, if there is one. `counts` gathers what became of each input, in each run."""
    pass_sets = pass_sets or switches.pass_sets(program.seed)
    counts = Counter() if counts is None else counts
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        name, kernel = Path(folder).name, rt.kernel(each_row, block=32, fma=False)
        try:
            try:
                oracle, module = Oracle(program), _imported(program.source, Path(folder, f"{name}.py"))
                columns = _columns(program, module)
                outcomes = _outcomes(oracle, columns, counts)
            except Exception:
                return Difference("invalid program", traceback.format_exc(-2))
            faults = {}  # as the first run reports them
            for passes in pass_sets:
                launch = with_passes(kernel, passes).over(ROWS)
                difference, breach = (
                    _difference(launch, module, columns, outcomes, counts, assemble, faults),
                    promises.broken(),
                )
                if difference := Difference("a broken promise", breach) if breach else difference:
                    return difference._replace(detail=f"{difference.detail}\nand {switches.name_of(passes)}")
            return None
        except rt.Error as error:
            if isinstance(error, rt.CompileError) and re.search("the (proof|kernel) is too large", error.args[0]):
                counts["programs past a stated limit on size"] += 1
                return None
            headline = "" if isinstance(error, rt.KernelFault) else re.sub(r"\d+", "", str(error).splitlines()[0])
            return Difference(f"{type(error).__name__} {headline}".strip(), str(error))
        except Exception as error:
            return Difference(f"traceback, {type(error).__name__}", traceback.format_exc(-5))
        finally:
            sys.modules.pop(name, None)


def _imported(source, path):
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _columns(program, module):
    rng, columns = random.Random(program.seed), []
    for type in program.columns:
        element, shape = (type.element, (3, 4)[: type.rank]) if isinstance(type, View) else (type, ())
        dtype = rt.dtype(getattr(module, element.name)) if isinstance(element, Record) else element
        values = [types.sample(rng, element) for _ in range(ROWS * math.prod(shape))]
        columns.append(np.array(values, dtype).reshape(ROWS, *shape))
    return columns


def _outcomes(oracle, columns, counts):
    outcomes = {}
    for at in range(ROWS):
        try:
            outcomes[at] = oracle.run([column[at] for column in columns])
        except Departure as departure:
            counts[f"skipped for {departure}"] += 1
    return outcomes


def _difference(launch, module, columns, outcomes, counts, assemble, faults):
    def arguments(rows):
        logs = np.zeros(ROWS, int), np.zeros((ROWS, MOST_SEEN), int), np.zeros((ROWS, MOST_SEEN), complex)
        copies = tuple(column.copy() for column in columns)
        return module.program, module.GIVEN, copies, np.isin(np.arange(ROWS), list(rows)), *logs

    def on_input(at, kind, detail):
        row = ", ".join(repr(column[at]) for column in columns)
        return Difference(kind, f"{detail}\nwith the inputs {row}")

    finishing = {at: outcome for at, outcome in outcomes.items() if not outcome.error}
    _, _, changed, _, *logs = passed = arguments(finishing)
    if assemble:
        assert launch.compile(*passed).cubin
    launch(*passed)
    for at, outcome in finishing.items():
        if detail := _in_results(outcome, [column[at] for column in changed], *(log[at] for log in logs)):
            return on_input(at, "another result", detail)
        counts["inputs that agree"] += 1
        counts["numbers compared"] += min(len(outcome.seen), MOST_SEEN)
    failing = {(type(outcome.error), len(outcome.seen)): at for at, outcome in outcomes.items() if outcome.error}
    for (cls, _), at in list(failing.items())[:MOST_FAULTS]:
        try:
            launch(*arguments([at]))
            return on_input(at, "no fault", f"CPython raises {outcomes[at].error!r}")
        except rt.KernelFault as fault:
            if not isinstance(fault, cls):
                return on_input(at, "another fault", f"CPython raises {outcomes[at].error!r}, and the kernel\n{fault}")
            reported = faults.setdefault(at, Fault.of(fault))
            if Fault.of(fault) != reported or fault.block[0] * launch.block[0] + fault.thread[0] != at:
                return on_input(at, "another fault", f"row {at} gives {Fault.of(fault)}, and at first {reported}")
        counts["faults that agree"] += 1
    counts["inputs that raise"] += len(outcomes) - len(finishing)
    return None


def _in_results(outcome, row, count, integers, floats):
    first = max(len(outcome.seen) - MOST_SEEN, 0)
    for at, (expected, line) in list(enumerate(outcome.seen))[first : max(count, first)]:
        if types.kind(type(expected)) in "bi":
            actual = int(integers[at % MOST_SEEN])
            is_same = (actual - int(expected)) % 2**64 == 0
        else:
            actual = complex(floats[at % MOST_SEEN])
            is_same = _exactly(actual) == _exactly(expected)
        if not is_same:
            return f"on line {line}, CPython sees {expected!r} and the kernel {actual}"
    if count != len(outcome.seen):
        return f"CPython sees {len(outcome.seen)} numbers and the kernel {count}"
    for expected, actual in zip(outcome.row, row, strict=True):
        if (
            expected.ndim
            and expected.dtype != object
            and list(map(_exactly, expected.flat)) != list(map(_exactly, actual.flat))
        ):
            return f"CPython leaves {expected!r} and the kernel {actual!r}"
    return None


def _exactly(number):
    """Tells apart any two numbers but NaNs."""
    return repr(int(number) if isinstance(number, np.integer) else complex(number))
