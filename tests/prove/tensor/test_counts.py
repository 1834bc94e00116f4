"""Each job is a function of the array and of what takes one slot."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rutile as rt
from rutile import Const, block, grid, tma, unroll, warp
from rutile.prove.algebra import integers, logic, terms
from rutile.prove.algebra.rewriting import evaluate
from rutile.prove.tensor.sums import Sums
from tests.prove.tensor.checks import SMALL, assert_proved, assert_refused, check


def relay(x, out, producer: Const, consumer: Const):
    pipe = tma.pipeline(2, SMALL, producers=range(1), consumers=range(1, 2))

    def produce():
        with pipe.produce():
            pass

    def consume():
        with pipe.consume():
            pass

    if warp.index() == 0:
        producer(x, produce)
    else:
        consumer(x, consume)


def rows(x, take):
    for _ in range(len(x)):
        take()


def columns(x, take):
    for _ in range(x.shape[1]):
        take()


def elements(x, take):
    for _ in range(x.size):
        take()


def nest(x, take):
    for _ in range(len(x)):
        columns(x, take)


def triangle(x, take):
    for i in range(block.idx.x, len(x), grid.dim.x):
        for j in range(i):
            if x[i, j] > 0:
                take()


def ragged(x, take):
    for i in range(len(x)):
        for _ in range(int(x[i, 0])):
            take()


def ahead(x, take):
    for turn in unroll(range(3)):
        if turn < len(x):
            take()
    for turn in range(len(x)):
        if turn + 3 < len(x):
            take()


def counting_down(x, take):
    left = len(x)
    while left > 0:
        take()
        left -= 1


def in_either_arm(x, take):
    for i in range(len(x)):
        if x[i, 0] > 0:
            take()
            continue
        take()


def until_zero(x, take):
    for i in range(len(x)):
        if x[i, 0] == 0:
            return
        take()


def through_zero(x, take):
    for i in range(len(x)):
        take()
        if x[i, 0] == 0:
            break


def by_halving(x, take):
    size = 8
    while size > 1:
        take()
        size //= 2


def thrice(x, take):
    take(), take(), take()


def but_last(x, take):
    for i in range(len(x)):
        if i == len(x) - 1:
            break
        take()


def to_the_fourth(x, take):
    for i in range(len(x)):
        take()
        if i >= 3:
            break


def odd_rows(x, take):
    for i in range(len(x)):
        if i % 2:
            take()


def half(x, take):
    for _ in range(len(x) // 2):
        take()


def more_in_later_blocks(x, take):
    for _ in range(len(x) + block.idx.x // 2):
        take()


def never(x, take):
    pass


@pytest.mark.parametrize(
    ("producer", "consumer"),
    [
        (triangle, triangle),
        (ragged, ragged),
        (until_zero, until_zero),
        (nest, elements),
        (ahead, rows),
        (counting_down, rows),
        (in_either_arm, rows),
        (by_halving, thrice),
    ],
)
def test_equal_counts_are_proved_for_all_shapes(producer, consumer):
    assert "shape[0] ==" not in str(assert_proved(relay, producer, consumer, block=64, grid=3))


@pytest.mark.parametrize(
    ("producer", "consumer", "words"),
    [
        (rows, but_last, "fill 512 slots, but its consumers take 511"),
        (to_the_fourth, thrice, "fill 4 slots, but its consumers take 3"),
        (rows, more_in_later_blocks, "in block 2 .* take 513"),
        (thrice, never, "take 0"),
    ],
)
def test_unequal_counts_are_shown(producer, consumer, words):
    assert_refused(rt.DivergenceError, words, relay, producer, consumer, block=64, grid=3)


@pytest.mark.parametrize(
    ("producer", "consumer"), [(until_zero, rows), (through_zero, rows), (until_zero, through_zero)]
)
def test_counts_that_data_may_part_are_unproved(producer, consumer):
    error = assert_refused(rt.UnprovedError, "as many slots", relay, producer, consumer, block=64)
    assert len(error.lines) >= 2


@pytest.mark.parametrize(("producer", "consumer"), [(rows, columns), (odd_rows, half), (rows, more_in_later_blocks)])
def test_counts_may_be_equal_in_one_launch(producer, consumer):
    assert_proved(relay, producer, consumer, block=64, grid=2, shape=(99, 99))


def test_a_proof_of_one_launchs_counts_does_not_serve_another():
    launch, square = rt.kernel(relay, block=64)[1], rt.zeros((8, 8), rt.f16)
    launch.check(square, square, rows, columns)
    with pytest.raises(rt.DivergenceError):
        launch.check(rt.zeros((8, 9), rt.f16), square, rows, columns)


def test_inside_unsafe_the_counts_are_assumed():
    def waived(x, take):
        with rt.unsafe("no entry is zero"):
            until_zero(x, take)

    assert check(relay, waived, rows, block=64)["barriers"].status == "assumed"


def is_odd(term):
    return logic.truth(integers.mod(term, terms.constant(2)))


SMALL_NUMBERS = st.integers(-3, 3)
TESTS = st.tuples(
    st.sampled_from([logic.nonnegative, logic.is_zero, is_odd]), SMALL_NUMBERS, SMALL_NUMBERS, SMALL_NUMBERS
)


@given(st.lists(TESTS, max_size=3), st.lists(TESTS, max_size=2), st.lists(TESTS, max_size=1), SMALL_NUMBERS)
def test_a_sum_in_closed_form_is_what_the_loop_adds_up(guards, stops, both, slope):
    terms.start_afresh()
    turn, n = terms.Unknown("turn", "varying", 0, 6)(), terms.Unknown("n", "parameter", -4, 9)()

    def conjunction(tests):
        return logic.all_of(test(turn * a + n * b + c) for test, a, b, c in tests)

    condition, goes_on, weight = conjunction(guards + both), conjunction(stops + both), n + turn * (slope // 3)
    outer, total = Sums().over(turn, goes_on, condition, weight)
    for number in range(-4, 10) if not total.mentions & terms.HAVOC else ():
        points = [{turn: at, n: number} for at in range(7)]
        reached = points[: 1 + len(list(itertools.takewhile(lambda point: evaluate(goes_on, point), points)))]
        expected = sum(evaluate(condition, point) * evaluate(weight, point) for point in reached)
        assert evaluate(outer * total, {n: number}) == expected
