from collections import Counter

import fuzz
import rutile as rt


def test_no_kernel_is_accepted_and_unsafe():
    counts = Counter()
    assert "\n".join(map(str, fuzz.findings(range(150), counts))) == ""
    # Refusing everything, or running nothing, would also give no findings.
    assert counts["accepted and safe"] > counts.total() / 5
    assert counts["refused and unsafe"] > counts.total() / 5


def test_a_prover_that_accepts_everything_is_caught(monkeypatch):
    monkeypatch.setattr(rt.Launch, "check", lambda *_: rt.Ledger({}))
    whole = list(fuzz.findings(range(6), shrink=False))
    shrunk = list(fuzz.findings(finding.seed for finding in whole))
    assert {finding.kind for finding in shrunk} == {"accepted, but unsafe"}
    assert sum(len(finding.source) for finding in shrunk) < sum(len(finding.source) for finding in whole)
