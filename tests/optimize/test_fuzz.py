"""Each run has a process of its own, as a wrong pass may well crash it."""

import functools
from collections import Counter

import pytest

from fuzz.harness.workers import Job, try_seeds
from fuzz.optimiser import trial
from fuzz.optimiser.plants import PLANTS
from rutile.optimize.switches import ALL_PASSES

FIRST_CAUGHT_AT = {
    "launch_tests_allow_one_more": 1,
    "less_or_equal_is_less": 5,
    "nothing_wraps": 65,
    "guesses_about_loops_hold": 15,
    "the_ledger_forgets_checks": 1,
    "every_dividend_is_natural": 17,
    "every_scalar_fits_32_bits": 13,
    "every_array_is_compact": 3,
    "every_vector_is_aligned": 1,
    "accesses_never_overlap": 2,
    "groups_always_agree": 5,
    "groups_blame_their_first_lane": 8,
    "groups_store_without_masks": 7,
    "batches_skip_their_checks": 1,
    "shortcuts_ignore_scalars": 6,
    "shortcuts_ignore_addresses": 66,
    "shortcuts_take_any_shape": 2,
}
"""Where a search finds each. Starting there only saves time: the search goes on if the generator changes."""

with_every_pass = functools.partial(trial.attempt, sets=[ALL_PASSES])


def reports(job, seeds):
    return (result.report for result in try_seeds(job, seeds) if result.report)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_no_pass_changes_a_value_or_a_fault(device):
    results = list(try_seeds(Job(trial.attempt, device), [1, 2, 5, 7]))
    assert "\n".join(result.report for result in results if result.report) == ""
    # Refusing everything, or passes that never apply, would also give no findings.
    counts = sum((result.counts for result in results), Counter())
    assert counts["launches that finish"] > 20
    assert counts["launches that fault"] > 3
    for effect in "a check hoisted", "coarsening", "a vector load", "a vector store", "batched turns":
        assert counts[f"with every pass, and {effect}"] > 0


@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_bug_is_caught(name):
    assert any(reports(Job(with_every_pass, plant=PLANTS[name]), range(FIRST_CAUGHT_AT[name], 300)))


def test_shrinking_leaves_the_launch_that_misuses_code_and_the_one_that_made_it():
    attempt = functools.partial(with_every_pass, seconds_to_shrink=1000)
    name = "shortcuts_ignore_scalars"
    report = next(reports(Job(attempt, plant=PLANTS[name]), range(FIRST_CAUGHT_AT[name], 300)))
    assert report.count("\nkernel[") == 2
