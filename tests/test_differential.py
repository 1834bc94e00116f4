import functools
from collections import Counter

import pytest

from fuzz.differential.attempts import report
from fuzz.differential.plants import PLANTS
from fuzz.differential.programs import Program, generate
from fuzz.differential.shrinking import shrink
from fuzz.differential.trial import ROWS, compare
from rutile.optimize.switches import ALL_PASSES, NO_PASSES
from tests.support import ROOT, run_python

PROGRAMS = 20
WITH_EVERY_SET = 3


def test_no_kernel_differs_from_cpython():
    counts = Counter()
    for program in map(generate, range(PROGRAMS)):
        difference = compare(program, counts, pass_sets=None if program.seed < WITH_EVERY_SET else [ALL_PASSES])
        assert not difference, report(program, difference)
    # Skipping every input would also give no findings.
    assert counts["inputs that agree"] > 0.7 * (PROGRAMS + 2 * WITH_EVERY_SET) * ROWS
    assert counts["faults that agree"] > 0


FIRST_CAUGHT_AT = {
    "remainders_are_unsigned": 0,
    "nan_is_not_unequal": 3,
    "floats_are_not_weak": 3,
    "continue_forgets_assignments": 40,
    "tuples_are_indexed_from_the_end": 4,
    "narrowing_outlives_its_branch": 5,
    "tuple_indices_are_unchecked": 8,
}
"""Where a search from 0 finds each. Starting there only saves time: the search goes on if the generator changes."""


@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_bug_is_caught(name, monkeypatch):
    monkeypatch.setenv("RUTILE_CACHE_MB", "0")  # or the wrong code could outlive the bug
    differs = functools.partial(compare, pass_sets=[NO_PASSES])
    with monkeypatch.context() as patch:
        PLANTS[name](patch.setattr)
        program = next(filter(differs, map(generate, range(FIRST_CAUGHT_AT[name], 500))))
    assert program.seed < PROGRAMS or not differs(program)


def test_shrinking_leaves_what_shows_the_bug(monkeypatch):
    PLANTS["remainders_are_unsigned"](monkeypatch.setattr)
    body = "x = int(x)\n    see(x + 1, int)\n    if x < 5:\n        see((x % 7) + (x * 2), int)"
    typed = dict.fromkeys(["(x % 7) + (x * 2)", "(x % 7)"], int)
    program = Program(0, f"GIVEN = ()\ndef program(see, x):\n    {body}\n", (int,), (), typed)
    smaller, difference = shrink(program, compare(program), seconds=float("inf"))
    assert smaller.source == "GIVEN = ()\n\ndef program(see, x):\n    x = int(x)\n    see(x % 7, int)\n"
    assert difference.detail.startswith("on line 5, CPython sees")


def test_the_command_prints_a_finding_with_its_seed(monkeypatch):
    monkeypatch.chdir(ROOT)
    options = "--programs", 1, "--jobs", 1, "--shrink", 0, "--plant", "remainders_are_unsigned"
    seed = FIRST_CAUGHT_AT["remainders_are_unsigned"]
    result = run_python("-m", "fuzz.differential", "--seed", seed, *options)
    assert result.returncode == 1
    assert result.stdout.startswith(f"seed {seed}: another result")
