"""Random tile kernels, and what NumPy computes for the same source. All numbers are small integers, so it is exact."""

import math
import random
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import rutile as rt

_EXTENTS = 1, 2, 3, 5, 8, 12, 16, 32, 33, 64, 100, 128, 256
_DTYPES = "i8", "i16", "i32", "i64", "f32", "f64"
_HEADER = "import rutile as rt\nfrom rutile import bf16, f16, f32, f64, i8, i16, i32, i64, tile\n\n\n"


class Case(NamedTuple):
    source: str  # of the function `program(out, *arrays)`
    arrays: list
    out: np.ndarray
    tile_shape: tuple
    arch: str


class _Writer:
    """Each variable is an i32 tile. Those made inside a branch or a loop are forgotten after it."""

    def __init__(self, seed, largest):
        self.random, self.numbers, self.largest = random.Random(seed), np.random.default_rng(seed), largest
        self.lines, self.arrays, self.shapes, self.depth = [], [], {}, 1
        self.counters = ["p"]

    def shape(self):
        while True:
            shape = tuple(self.random.choices(_EXTENTS, k=self.random.choice([1, 2, 2, 2, 3])))
            if math.prod(shape) <= self.largest:
                return shape

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    def define(self, text, shape):
        self.shapes[name := f"t{len(self.lines)}"] = tuple(shape)
        self.line(f"{name} = {text}")
        return name

    def array(self, shape, dtype):
        pick = self.random.choice
        whole = self.numbers.integers(-3, 4, [2 * n for n in shape]).astype(getattr(rt, dtype), pick("CCF"))
        steps = [pick([slice(n), slice(n), slice(n, None), slice(None, None, -2)]) for n in shape]
        return pick([whole[tuple(steps)], np.ascontiguousarray(whole[tuple(steps)])])

    def load(self, shape, dtype=None, fill=0):
        pick = self.random.choice
        extents = [max(n * pick([1, 2, 3]) - pick([0, 0, 1, 8]), 1) for n in shape]
        self.arrays.append(self.array(extents, dtype or pick(_DTYPES)))
        index = "".join(f"{pick([0, 0, pick(self.counters) + ' % 3', pick(self.counters) + ' % 2'])}, " for _ in shape)
        return f"tile.load(arrays[{len(self.arrays) - 1}], ({index}), {tuple(shape)}, fill={fill})"

    def of_shape(self, shape):
        known = [name for name, own in self.shapes.items() if own == tuple(shape)]
        if known and self.random.random() < 0.8:
            return self.random.choice(known)
        return self.define(f"{self.load(shape, fill=self.random.choice([0, 2]))}.astype(i32)", shape)

    def any(self):
        return self.random.choice(list(self.shapes.items())[-4:])

    def combine(self):
        name, shape = self.any()
        other = self.of_shape([self.random.choice([n, n, 1]) for n in shape][self.random.randrange(len(shape)) :])
        forms = "{0} + {1}", "{1} * {0} - 1", "tile.maximum({0}, {1})", "tile.where({0} > {1}, {0}, -{1})"
        self.define(self.random.choice([*forms, "{0} // (abs({1}) % 5 + 1)"]).format(name, other), shape)

    def fold(self):
        name, shape = self.any()
        axis, kind = self.random.randrange(len(shape)), self.random.choice(["sum", "max", "min", "argmax", "cumsum"])
        if kind == "cumsum":
            return self.define(f"tile.cumsum({name}, {axis}).astype(i32)", shape)
        keeps = len(shape) == 1 or self.random.random() < 0.5
        result = [*shape[:axis], *[1] * keeps, *shape[axis + 1 :]]
        reduced = self.define(f"tile.{kind}({name}, {axis}, keepdims={keeps}).astype(i32)", result)
        return self.define(f"{name} - {reduced}", shape) if keeps else reduced

    def pick(self):
        name, shape = self.any()
        texts = ".T", "[..., ::-1]", "[::2]", ".reshape(-1)", f".reshape({shape[::-1]})", "[None]", "[..., None]"
        text = self.random.choice([*texts, *["[-1]", "[..., 0]"] * (len(shape) > 1)])
        if len(result := eval(f"x{text}", {"x": np.empty(shape)}).shape) < 5:
            self.define(name + text, result)

    def count(self):
        name, shape = self.any()
        self.arrays.append(self.array([50], "i32"))
        places = f"({name} % 60 + tile.arange({shape[-1]})) % 60"
        self.define(f"tile.gather(arrays[{len(self.arrays) - 1}], {places}, fill=7)", shape)

    def multiply(self):
        pick = self.random.choice
        matrices = [shape for shape in self.shapes.values() if len(shape) == 2 and max(shape) <= 128]
        m, n = pick([*matrices[-1:], (pick([16, 48, 64, 128]), pick([8, 16, 64, 128]))])
        k, dtype = pick([5, 16, 32, 64]), pick(["f16", "bf16", "bf16", "i8", "f32"])

        def operand(shape):
            if self.random.random() < 0.3:
                return f"({self.of_shape(shape)} % 4).astype({dtype})"
            forms = [(shape, ""), (shape, ""), (shape[::-1], ".T"), ((1, *shape), "[0]")]
            own, suffix = pick(forms)
            return self.load(own, dtype) + suffix

        a, b, total = operand((m, k)), operand((k, n)), "i32" if dtype == "i8" else "f32"
        if self.random.random() < 0.3:
            a = self.define(a, ()) and self.shapes.popitem()[0]
        name = self.define(f"({self.of_shape((m, n))} % 9).astype({total})", (m, n))
        self.line(f"for _ in range({pick(['1', '2', 'p % 3'])}):")
        self.line(f"    {name} = tile.mma({a}, {b}, {name})")
        self.line(f"{name} = {name}.astype(i32)")

    def nest(self):
        (name, shape), pick, outer = self.any(), self.random.choice, dict(self.shapes)
        tests = f"tile.sum({name}) % 2 == 0", f"{pick(self.counters)} % 2 == 0"
        counter = f"k{len(self.lines)}" if self.random.random() < 0.6 else None
        self.line(f"for {counter} in range(p % 2, 3):" if counter else f"if {pick(tests)}:")
        self.depth, self.counters = self.depth + 1, [*self.counters, *filter(None, [counter])]
        self.steps(2)
        if counter and self.random.random() < 0.4:
            self.line(f"if {pick(tests)}:")
            self.line(f"    {pick(['break', 'continue'])}")
        self.line(f"{name} = {self.of_shape(shape)} + i32(tile.sum({list(self.shapes)[-1]}) % 7)")
        self.depth, self.shapes, self.counters = self.depth - 1, outer, [c for c in self.counters if c != counter]

    def steps(self, count):
        kinds = [self.combine, self.fold, self.fold, self.pick, self.pick, self.count]
        kinds += [self.nest] * (self.depth < 3) + [self.multiply] * 2 * (self.largest > 1024)
        for _ in range(count):
            self.random.choice(kinds)()


def case(seed, largest=4096):
    writer = _Writer(seed, largest)
    writer.line("p = out.index[0]")
    writer.of_shape(writer.shape())
    writer.steps(4)
    name, shape = list(writer.shapes.items())[-1]
    others = " + ".join(f"tile.sum({each}) % 5" for each in list(writer.shapes)[-3:])
    writer.line(f"out.store({writer.random.choice([name, f'{name} + i32({others})', f'{name} - out.load()'])})")
    if writer.random.random() < 0.3:
        writer.line("out.store(out.load()[::-1] + 1)")
    out = writer.array([3 * shape[0] - (shape[0] > 1), *(n - (n > 8) * seed % 2 for n in shape[1:])], "i32")
    source = _HEADER + "def program(out, *arrays):\n" + "\n".join(writer.lines) + "\n"
    return Case(source, writer.arrays, out, shape, writer.random.choice(["sm_80", "sm_90", "sm_90"]))


def _window(array, index, shape):
    return array[tuple(slice(at * n, (at + 1) * n) for at, n in zip(index, shape, strict=True))]


def _load(array, index, shape, fill=0):
    piece = _window(array, index, shape)
    return np.pad(piece, [(0, n - own) for n, own in zip(shape, piece.shape, strict=True)], constant_values=fill)


_NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in ("arange", "argmax", "cumsum", "max", "maximum", "min", "sum", "where")},
    load=_load,
    gather=lambda array, at, fill: np.where(at < len(array), array[at % len(array)], fill),
    mma=lambda a, b, total: a.astype(total.dtype) @ b.astype(total.dtype) + total,
)


class _Piece(NamedTuple):
    array: np.ndarray
    index: tuple
    shape: tuple

    def load(self):
        return _load(*self)

    def store(self, values):
        window = _window(*self)
        window[...] = values[tuple(map(slice, window.shape))]


def expected(case):
    names, result = {}, case.out.copy()
    exec(case.source, names)
    names["tile"] = _NUMPY
    for index in np.ndindex(*(rt.cdiv(n, own) for n, own in zip(result.shape, case.tile_shape, strict=True))):
        names["program"](_Piece(result, index, case.tile_shape), *case.arrays)
    return result
