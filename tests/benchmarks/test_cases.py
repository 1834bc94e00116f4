import pytest

from benchmarks import in_rutile, peers
from benchmarks.cases import CASES
from benchmarks.problems import small_data


@pytest.mark.parametrize("name", CASES)
def test_rutile_solves_each_case_with_the_block_that_its_peers_use(name):
    problem = CASES[name](small_data())
    problem.check(peers.rutile(name, problem).run)
    assert getattr(in_rutile, name)[problem.grid].block == (*problem.block, 1, 1)[:3]


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_that_does_nothing_fails_each_case(name):
    with pytest.raises(ValueError, match="wrong"):
        CASES[name](small_data()).check(lambda: None)
