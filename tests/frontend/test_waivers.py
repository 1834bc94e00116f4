import pytest

import rutile as rt
from tests.support import marked_line, refusal


def no_reason():
    with rt.unsafe():  # here
        pass


def not_called():
    with rt.unsafe:  # here
        pass


def blank_reason():
    with rt.unsafe(" "):  # here
        pass


def named():
    with rt.unsafe("why") as _:  # here
        pass


def no_with():
    rt.unsafe("why")  # here


@pytest.mark.parametrize("function", [no_reason, not_called, blank_reason, named, no_with])
def test_misuse_shows_the_form(function):
    error = refusal(function)
    assert 'with rt.unsafe("why this is sound"):' in str(error)
    assert error.lines == [marked_line(function)]
