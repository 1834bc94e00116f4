import math
import operator
from dataclasses import dataclass

import rutile as rt
from rutile import i32
from tests.oracle import assert_agrees, every

NAMES = "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"
IN_PLACE = tuple(getattr(operator, f"i{name}") for name in NAMES)


def test_in_place_operators():
    assert_agrees(
        lambda a, b: (tuple(op(a, b) for op in IN_PLACE), operator.inv(a), operator.call(pow, a, exp=b)),
        every(i32([-7, 12]), [1, 3]),
    )


def test_sequences_and_identity():
    def apply(n):
        items = operator.iconcat(operator.concat((n, 2), (3,)), (n,))
        found = operator.contains(items, 1), operator.countOf(items, 2), operator.indexOf(items, 3)
        return found, operator.getitem(items, n), operator.is_(n, None), operator.is_not(items, None)

    assert_agrees(apply, every([1, 2, 3]))


def test_items_of_arrays():
    def through_memory(n):
        cells = rt.thread.local(4, i32)
        operator.setitem(cells, n, 7.5)
        return operator.getitem(cells, 2)

    assert_agrees(through_memory, every([1, 2]), reference=lambda n: i32(7 * (n == 2)))


@dataclass(frozen=True)
class Tagged:
    n: int

    def __matmul__(self, other):
        return self.n * other.n

    def __iadd__(self, other):
        return self.n + other + 100

    def __round__(self, ndigits=50):
        return self.n + ndigits

    def __floor__(self):
        return self.n - 1

    def __ceil__(self):
        return self.n + 1

    def __trunc__(self):
        return -self.n

    def __divmod__(self, other):
        return self.n, other

    def __rdivmod__(self, other):
        return other, self.n

    def __pow__(self, exponent, modulus=0):
        return self.n + exponent + modulus


def test_records_own_methods_are_called():
    def apply(n):
        r = Tagged(n)
        rounded = round(r), round(r, 2), math.floor(r), math.ceil(r), math.trunc(r)
        return rounded, operator.matmul(r, r), operator.iadd(r, 1), divmod(r, 2), divmod(2, r), pow(r, 2), pow(r, 2, 5)

    assert_agrees(apply, [(3,)])
