import functools

import numpy as np
import pytest

import rutile as rt
from rutile import f32, i32
from tests.support import assert_like_python, marked_line, name_of, refusal

SMALL = i32([-2, 0, 3])


def weigh(a, /, b=2, *rest, scale=10, offset):
    return (a + b + sum(rest)) * scale + offset


def arguments_of_every_kind(a, b):
    return weigh(a, offset=b), weigh(a, b, 1, *(2, 3), offset=0, scale=b), weigh(*(a,), b=b, offset=1)


def late_binding(a, b):
    def get(extra=a):
        return b + extra

    a, b = 100, b * 2
    return get(), get(1)


def adder(amount):
    return lambda x: x + amount


def closures_outlive_their_calls(a, b):
    first, second = adder(a), adder(b)
    return first(1), second(first(0))


def twice(function):
    return lambda x: function(function(x))


def decorated_inside(a, b):
    @twice
    def step(x):
        return x * a + b

    return step(1)


def scaled_twice(factor):
    return twice(lambda x: x * factor)


def a_closure_holds_a_closure(a, b):
    return scaled_twice(a)(b)


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


def recursion_bounded_by_constants(a, b):
    return power(a, 5) + b


def starred_targets(a, b):
    first, *middle, (x, y) = a, b, a + b, (b, a)
    return first, len(middle), middle[1], x - y, ((a, b) * 2 + (7,))[3:][1]


def plus_one(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs) + 1

    return wrapper


@plus_one
@plus_one
def shifted(a, *, by=1):
    return a << by


@functools.cache
def triangle(n):
    return n and n + triangle(n - 1)


def decorated(a, b):
    def offset(scale, **others):
        return weigh(a, scale=scale, **others)

    return shifted(a), shifted(by=2, a=b), plus_one(offset)(b, offset=a, b=1), triangle(4)


@pytest.mark.parametrize(
    "function",
    [
        arguments_of_every_kind,
        late_binding,
        closures_outlive_their_calls,
        decorated_inside,
        a_closure_holds_a_closure,
        recursion_bounded_by_constants,
        starred_targets,
        decorated,
    ],
    ids=name_of,
)
def test_like_python(function):
    assert_like_python(function, SMALL, SMALL)


def test_unbounded_recursion_is_refused_in_a_short_message():
    text = str(refusal(lambda n: power(2, n), 3))
    assert "recursion must be bounded by constants" in text
    assert len(text.splitlines()) < 50


def test_two_way_recursion_of_a_variable_is_refused_at_the_first_chain_that_is_too_long(monkeypatch):
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    monkeypatch.setattr("rutile.frontend.context.MOST_STEPS", 10_000)
    assert "recursion must be bounded by constants" in str(refusal(lambda n: fibonacci(n), 5))


def test_an_exponential_inlining_is_refused(monkeypatch):
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    monkeypatch.setattr("rutile.frontend.context.MOST_STEPS", 10_000)
    assert "too large" in str(refusal(lambda: fibonacci(50)))


def test_an_error_in_a_callee_shows_the_chain_of_calls():
    def inner(x):
        return x[0.5]  # here

    def middle(x):
        return inner(x)  # here

    def outer(x):
        middle(x)  # here

    error = refusal(outer, np.zeros(1, f32))
    assert error.lines == [marked_line(inner), marked_line(middle), marked_line(outer)]
    assert "in `inner`, called from `middle`" in str(error)


@rt.kernel
def another_kernel():
    pass


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: weigh(1), "missing a required"),
        (lambda: weigh(1, offset=0, scael=2), "did you mean `scale`"),
        (lambda: (lambda **more: weigh(1, offset=0, **more))(offset=1), "`offset` is given twice"),
        (lambda: (lambda **more: more["a"])(a=1), "can only be passed on"),
        (lambda: weigh(**SMALL), "name each argument"),
        (lambda: len(1, 2), "wrong arguments for `len`"),
        (lambda: f32(1, 2), "takes one argument"),
        (lambda: SMALL(1), "is not a function"),
        (lambda: np.zeros(3), "thread.local"),
        (lambda: another_kernel(), "launched from the host"),
        (lambda: open("x"), "cannot be called in a kernel"),  # noqa: SIM115
        (lambda: 1, "cannot return a value"),
    ],
)
def test_refused(function, words):
    error = refusal(function)
    assert words in str(error)
    assert sorted(set(error.lines)) == [function.__code__.co_firstlineno]
