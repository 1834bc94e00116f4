import pytest

import rutile as rt
from tests.corpus import EXAMPLES, UNPROVED, twins


def test_few_are_unproved():
    assert len(EXAMPLES) >= 60
    assert len(UNPROVED) <= len(EXAMPLES) * 0.05


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in UNPROVED])
def test_example_is_proved_and_right(name):
    case = EXAMPLES[name].make()
    ledger = case.launch.check(*case.args)
    assert ledger["races"].status == ledger["barriers"].status == "proved"
    case.launch(*case.args)
    case.check()


@pytest.mark.parametrize("name", UNPROVED)
def test_example_is_unproved_but_right(name):
    case = EXAMPLES[name].make()
    with pytest.raises(rt.UnprovedError):
        case.launch.check(*case.args)
    with rt.device("sanitizer"):
        case.launch(*case.args)
    case.check()


@pytest.mark.parametrize("name", [name for name, example in EXAMPLES.items() if next(twins(example), None)])
def test_each_twin_without_a_needed_barrier_is_refused(name):
    for _, case in twins(EXAMPLES[name]):
        with pytest.raises((rt.RaceError, rt.UnprovedError)):
            case.launch.check(*case.args)
