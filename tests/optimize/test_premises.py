import json

from hypothesis import given
from hypothesis import strategies as st

from rutile.ir import ops
from rutile.ir.types import Scalar
from rutile.ir.values import Parameter
from rutile.optimize.polynomials import Polynomial
from rutile.optimize.premises import Premises

SCALARS = [Parameter(Scalar.I64, name) for name in "mn"]
KERNEL = ops.Kernel("k", None, (1, 1, 1), [], SCALARS, ops.Region())
launches = st.tuples(st.integers(1, 4), st.just(1), st.just(1), st.integers(-9, 9), st.integers(-9, 9))


def ask(numbers):
    premises = Premises(KERNEL, numbers)
    m, n = map(premises.parameter, SCALARS)
    least = premises.derived("min", premises.derived("floordiv", m, n), premises.blocks(0))
    answers = (
        premises.holds(m * n - 3),
        premises.holds(m * n + 5),
        premises.holds(least),
        premises.divides(4, m * 6 + n),
    )
    return answers, premises.test()


@given(launches, launches)
def test_a_launch_passes_the_test_exactly_if_it_gives_the_same_answers(first, second):
    answers, test = ask(first)
    m, n = first[3:]
    assert answers == (m * n >= 3, m * n >= -5, not n or m // n >= 0, (6 * m + n) % 4 == 0)
    assert test.holds(second) == (ask(second)[0] == answers)
    assert json.dumps(test)


def test_claims_read_as_comparisons():
    premises = Premises(KERNEL, (1, 1, 1, 2, 3))
    m, n = map(premises.parameter, SCALARS)
    assert premises.show_claim(m * n - premises.blocks(0) * 256) == "256 * grid.dim.x <= m * n"
    assert premises.show_claim(m - n - 1) == "n < m"
    assert premises.show_claim(premises.derived("floordiv", m + 1, Polynomial.of(2))) == "0 <= ((m + 1) // 2)"
