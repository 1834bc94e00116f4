from collections import Counter

import pytest

import fuzz
import rutile as rt
from fuzz.plants import PLANTS


def test_no_kernel_is_accepted_and_unsafe():
    counts = Counter()
    assert "\n".join(map(str, fuzz.findings(range(150), counts, compiled=False))) == ""
    # Refusing everything, or running nothing, would also give no findings.
    assert counts["accepted and safe"] > counts.total() / 5
    assert counts["refused and unsafe"] > counts.total() / 5


def test_what_is_accepted_runs_as_in_the_sanitizer():
    counts = Counter()
    assert "\n".join(map(str, fuzz.findings(range(12), counts))) == ""
    assert counts["launches with every pass"] >= 10


def test_a_prover_that_accepts_everything_is_caught(monkeypatch):
    monkeypatch.setattr(rt.Launch, "check", lambda *_: rt.Ledger({}))
    whole = list(fuzz.findings(range(6), shrink=0, compiled=False))
    shrunk = list(fuzz.findings([finding.seed for finding in whole], compiled=False))
    assert {finding.kind for finding in shrunk} == {"accepted, but unsafe"}
    assert sum(len(finding.source) for finding in shrunk) < sum(len(finding.source) for finding in whole)


FIRST_CAUGHT_AT = {
    "nothing_wraps": 476,
    "division_truncates": 114,
    "back_edges_are_barriers": 71,
    "continue_is_ignored": 1826,
    "leaving_early_is_ignored": 46,
    "warp_barriers_order_blocks": 552,
    "block_barriers_order_grids": 159,
    "cluster_barriers_order_clusters": 45,
    "clusters_share_one_array": 598,
    "atomics_are_loads": 16,
    "carried_values_are_uniform": 118,
    "every_scope_is_enough": 39,
    "every_counter_rises": 356,
    "proofs_cover_every_launch": 6,
}
"""Where a search from 0 finds each. Starting there only saves time: the search goes on if the generator changes."""


@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_bug_is_caught(name, monkeypatch):
    monkeypatch.setenv("RUTILE_CACHE_MB", "0")  # or the wrong proof would outlive the bug
    with monkeypatch.context() as patch:
        PLANTS[name](patch.setattr)
        found = fuzz.findings(range(FIRST_CAUGHT_AT[name], 3000), shrink=0, compiled=False)
        seed = next(finding.seed for finding in found if finding.kind == "accepted, but unsafe")
    assert not list(fuzz.findings([seed], compiled=False))
