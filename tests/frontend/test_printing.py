import contextlib
import enum
import io
import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Const, bf16, c64, c128, f16, f32, f64, i8, i32, thread, u64
from tests.support import marked_line, refusal, run_once

WIDTH = 9


def assert_prints_like_python(function, *args):
    with contextlib.redirect_stdout(io.StringIO()) as expected:
        function(*args)
    with contextlib.redirect_stdout(io.StringIO()) as actual:
        run_once(function, *args)
    assert actual.getvalue() == expected.getvalue()


def test_numbers_of_every_type():
    def show(*numbers):
        for x in numbers:
            print(x, f"{x} {x!r} {x!s:>30} {x=}", (x,), [x, x])

    numbers = f32(0.1), f16(0.1), bf16(0.1), f64(1e22), 0.1, f32("nan"), -0.0, i8(-3), u64(2**64 - 1), -5, True
    assert_prints_like_python(lambda numbers: show(*numbers), (*numbers, np.False_, c64(0.1 - 2j), c128(1j), 1 + 0.1j))


def test_a_bf16_takes_the_formats_of_a_float(capsys):
    run_once(lambda x: print(f"{x:.3f} {bf16(2.5):6.2f}"), bf16(0.1))
    assert capsys.readouterr().out == "0.100   2.50\n"


def test_formats_and_strings():
    def show(x, n, digits: Const[int]):
        print(f"{x:.3f} {x:+{WIDTH}.{digits}e} {n:#x} {n:{'*'}^8,} {n + 1:c} {int(n) > 0:d} {f'{x:.1f}|{n}':>12}")
        print("{braces} {0} 100% naïve ✓", None, (None, "it's", ()), f"{{{n}}} {'é'!a} {(n, 'é')!a}", sep="}{", end="")
        print()
        print(f32, range(int(n)), range(0, int(n), 2), "odd" if n % 2 else "even", sep=f" {n} ", flush=True, file=None)
        print(f"{x}" if n < 0 else f"{n}", end=None)

    assert_prints_like_python(show, f32(2.5), i32(1000), 2)


class Colour(enum.Enum):
    RED = "r"
    BLUE = "b"


class Level(enum.IntEnum):
    LOW = 3
    HIGH = 7


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Pair(NamedTuple):
    first: object
    second: object


@dataclass
class Body:
    mass: f32
    tags: Pair
    hidden: int = field(default=0, repr=False)


@dataclass
class Money:
    amount: float

    def __str__(self):
        return f"${self.amount:.2f}" if self.amount else "free"

    def __repr__(self):
        return f"<{self}>"

    def __format__(self, spec):
        return f"{self!s:{spec}}"


def test_records_enums_and_unions():
    def show(xs):
        for x in xs:
            colour, level = (Colour.RED, Level.LOW) if x > 0 else (Colour.BLUE, Level.HIGH)
            access = Access.READ | Access.WRITE if x > 0 else Access(0)
            print(colour, level, access, f"{colour!r} {level!r} {level:03} {colour:>12} {access!r}")
            print(Body(x, Pair(colour, None if x > 0 else x)), Money(float(x)), [Money(float(x))], f"{Money(x):>8}")
            print(Pair(x, 1) if x > 0 else None)

    assert_prints_like_python(show, f32([1.5, 0]))


def test_a_host_object_is_shown_as_it_is_at_each_launch(capsys):
    class Counter:
        count = 0

        def __str__(self):
            return str(self.count)

    counter = Counter()
    launch = rt.kernel(lambda: print(counter), block=1)[1]
    for counter.count in 1, 2:
        launch()
        rt.synchronize()
    assert capsys.readouterr().out == "1\n2\n"


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x, n: print(x), "cannot print a whole array"),
        (lambda x, n: print(f"{x[0]:d}"), "Unknown format code 'd'"),
        (lambda x, n: print(f"{n!r:.2f}"), "Unknown format code 'f'"),
        (lambda x, n: print(f"{x[0]:{n}}"), "a format must be a constant"),
        (lambda x, n: print(f"{(n, n):3}"), "takes no format"),
        (lambda x, n: print(n, sep=n), "`sep` must be a string"),
        (lambda x, n: print(n, file=sys.stderr), "only to standard output"),
        (lambda x, n: print(*(n,) * 65), "at most 64 numbers"),
        (lambda x, n: print(lambda: n), "cannot show"),
    ],
)
def test_refusals(function, words):
    assert words in str(refusal(function, np.zeros(2, f32), 3))


def test_a_code_that_is_no_character_faults():
    def show(n):
        print(f"{n + thread.idx.x:c}")  # here

    assert refusal(show, -1, error=OverflowError).line == marked_line(show)


def test_a_message_is_formatted_as_print_would():
    def fail(x):
        raise ValueError(Body(x, Pair(x > 0, Level.LOW)))

    assert str(refusal(fail, f32(0.1), error=ValueError)).startswith(f"{Body(f32(0.1), Pair(np.True_, Level.LOW))}\n")
