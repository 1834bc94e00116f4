"""Kernels that grow in different ways, and kernels that pass each limit.

Each function gives the lines of a body that updates `v`, which is loaded before it and stored after it.
"""

from collections.abc import Callable
from typing import NamedTuple

_MODULE = """\
import rutile as rt
from rutile import Array, MutArray, block, f32, thread


def damped(v, k):
    if v > k:
        return v * 0.5
    return v + k


def descend(v, depth):
    return descend(v * v + depth, depth - 1) if depth else v


def fork(v, depth):
    return fork(v + 1, depth - 1) * fork(v + 2, depth - 1) if depth else v


@rt.kernel(block=64)
def kernel(x: Array[f32], out: MutArray[f32], turns: int):
    t, i = thread.idx.x, thread.index_1d()
    v = x[i, 0]
{body}
    out[i, 0] = v
"""

Body = Callable[[int], list[str]]


def source(body: Body, length: int) -> str:
    return _MODULE.format(body="\n".join("    " + line for text in body(length) for line in text.split("\n")))


def arithmetic(n: int) -> list[str]:
    return [f"v = v * v + {k}" for k in range(n)]


def variables(n: int) -> list[str]:
    return ["v0 = v", *(f"v{k + 1} = v{k} * v{k // 2} + {k}" for k in range(n)), f"v = v{n}"]


def ifs(n: int) -> list[str]:
    return [f"if v > {k}:\n    v = v * v - {k}" for k in range(n)]


def variables_and_ifs(n: int) -> list[str]:
    return ["v0 = v", *(f"v{k + 1} = v{k} * v if v{k} > {k} else v{k // 2}" for k in range(n)), f"v = v{n}"]


def elifs(n: int) -> list[str]:
    return [f"{'elif' if k else 'if'} v < {k}:\n    v = v * v + {k}" for k in range(n)]


def returns(n: int) -> list[str]:
    return [f"v = v * v - {k}\nif v == {k}:\n    return" for k in range(n)]


def loops(n: int) -> list[str]:
    return [f"for j in range(turns):\n    v = v * v + {k}" for k in range(n)]


def calls(n: int) -> list[str]:
    return [f"v = damped(v, {k})" for k in range(n)]


def unrolled(n: int) -> list[str]:
    return [f"for k in rt.unroll(range({n})):\n    v = v * v + k"]


def loads(n: int) -> list[str]:
    return [f"v = v * v + x[i, {k}]" for k in range(n)]


def stores(n: int) -> list[str]:
    return [f"out[i, {k + 1}] = v + {k}" for k in range(n)]


def flat_stores(n: int) -> list[str]:
    return ["flat = out[:, 1]", *(f"flat[i * {n} + {k}] = v + {k}" for k in range(n))]


def barriers(n: int) -> list[str]:
    steps = (f"tile[t] = v\nblock.sync()\nv += tile[(t + {k + 1}) % 64]\nblock.sync()" for k in range(n))
    return ["tile = block.shared(64, f32)", *steps]


def nested_ifs(n: int) -> list[str]:
    return [f"{' ' * k}if v > {k}:\n{' ' * k} v = v * v - {k}" for k in range(n)]


def nested_loops(n: int) -> list[str]:
    return [f"{' ' * k}for j{k} in range(turns):\n{' ' * k} v = v * v - {k}" for k in range(n)]


def nested_calls(n: int) -> list[str]:
    return [f"v = descend(v, {n})"]


class Growth(NamedTuple):
    title: str
    body: Body
    longest: int


GROWTHS = {
    growth.body.__name__: growth
    for growth in (
        Growth("Arithmetic", arithmetic, 10_000),
        Growth("Distinct variables", variables, 10_000),
        Growth("`if`s", ifs, 2_000),
        Growth("Variables set by `if`s", variables_and_ifs, 2_000),
        Growth("An `elif` chain", elifs, 500),
        Growth("Early returns", returns, 2_000),
        Growth("Loops in a row", loops, 500),
        Growth("Calls", calls, 2_000),
        Growth("`rt.unroll`", unrolled, 4_000),
        Growth("Loads", loads, 2_000),
        Growth("Stores to a row", stores, 2_000),
        Growth("Stores at `i * n + k`", flat_stores, 2_000),
        Growth("Barriers", barriers, 500),
        Growth("Nested `if`s", nested_ifs, 90),  # CPython allows 100 levels of indentation
        Growth("Nested loops", nested_loops, 20),  # and 20 of loops
        Growth("Nested calls", nested_calls, 90),
    )
}

PAST_LIMITS = {
    "Unrolled items": source(unrolled, 10**9),
    "Nested calls": source(nested_calls, 10**9),
    "Expressions, by calls": source(lambda n: [f"v = fork(v, {n})"], 40),
    "Expressions, by unrolling": source(lambda n: [f"for j in rt.unroll(range({n})):\n " + unrolled(n)[0]], 4_000),
    "Items in a tuple": source(lambda n: [f"v = ((v,) * {n})[t]"], 10**9),
    "Bits in a constant": source(lambda n: [f"v += 3**{n} % 7"], 10**9),
    "Local arrays": source(lambda n: [f"a = thread.local({n}, f32)", "a[t] = v", "v = a[turns]"], 10**9),
    "Shared memory": source(lambda n: [f"v = block.shared({n}, f32, fill=0)[t]"], 10**9),
}
