import pytest

from tests.corpus import EXAMPLES


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_agrees_with_numpy(name):
    case = EXAMPLES[name].make()
    case.launch(*case.args)
    case.check()
