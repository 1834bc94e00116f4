"""A kernel's launches. Each differs from a mild one in a way or two, so that code made for one may be misused."""

import math
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import rutile as rt
from fuzz.harness import memory
from rutile.ir.types import offset_unit


class Parameter(NamedTuple):
    role: str  # which of the kernel's types it holds
    is_mutable: bool
    shape: Callable  # from the size of the launch, and `K`


def _line(times=1, more=0):
    return lambda size, width: (math.prod(size) * (times or width) + more,)


def _rows(size, width):
    return math.prod(size), width


ARRAYS = {
    "x": Parameter("E", False, _line()),
    "y": Parameter("E", False, _line()),
    "halo": Parameter("E", False, _line(more=2)),
    "wide": Parameter("E", False, _line(times=0)),
    "rows": Parameter("E", False, _rows),
    "table": Parameter("E", False, lambda size, width: (8,)),
    "far": Parameter("E", False, lambda size, width: (2**33,)),
    "probe": Parameter("E", False, lambda size, width: (2**25,)),
    "tall": Parameter("E", False, lambda size, width: (2**31 + 8, width)),
    "p": Parameter("I", False, _line()),
    "starts": Parameter("I", False, _line(more=1)),
    "weights": Parameter("E", False, lambda size, width: (3, 3)),
    "square": Parameter("E", False, lambda size, width: (size[-1], size[-1])),
    "items": Parameter("Item", False, _line()),
    "A": Parameter("E", False, lambda size, width: size[-2:]),
    "B": Parameter("E", False, lambda size, width: size[-2:]),
    "flipped": Parameter("E", False, lambda size, width: size[::-1]),
    "V": Parameter("E", False, lambda size, width: size),
    "out": Parameter("F", True, _line()),
    "io": Parameter("E", True, _line()),
    "wout": Parameter("E", True, _line(times=0)),
    "rout": Parameter("E", True, _rows),
    "made": Parameter("Item", True, _line()),
    "bins": Parameter("i32", True, lambda size, width: (8,)),
    "log": Parameter("i64", True, _line()),
    "O": Parameter("E", True, lambda size, width: size[-2:]),
    "turned": Parameter("F", True, lambda size, width: size[::-1]),
    "U": Parameter("E", True, lambda size, width: size),
}
SIZES = ("n", "d", "r", "w")  # the count of elements, and the extents
NAMES = (*ARRAYS, *SIZES, "m", "s", "h", "bias")  # `m` is small, `s` is a positive step, and `h` may be anything

_TWINS = [("x", "out"), ("x", "io"), ("y", "out"), ("x", "y"), ("io", "out"), ("wide", "wout"), ("rows", "rout")]
_TWINS += [("items", "made"), ("A", "O"), ("V", "U")]
_EDGES = [0, 2**7, 2**8, 2**15, 2**16, *[2**31, -(2**31), 2**32] * 2, 2**30, 2**33, 2**62, 2**63, -(2**63)]
_LAYOUTS = [*["misaligned"] * 4, *["strided", "spread"] * 2, "reversed", "broadcast", "padded", "transposed"]
_BROADCAST = ("far", "tall", "probe")
_LAUNCHES = 7
_PUSHES = 4
_MOST_THREADS = [*[320] * 5, 700, 1200]  # a coarsened block stands for about 512
_MOST_PLAIN_THREADS = [320, 700, 1200, 2400]
_INDICES = ("p", "starts")
_MOST_ISLANDS = 330


class Shaped(NamedTuple):
    shape: tuple
    layout: str = "dense"
    twin: str | None = None  # an earlier argument, whose memory this is
    stray: int | None = None  # a value for one of its entries


class Push(NamedTuple):
    """Asks for one number to be moved as far as the launch's code serves, which only the compiler can tell."""

    name: str
    axis: int
    direction: int
    overshoots: bool = False  # by one


class Launch(NamedTuple):
    grid: tuple
    values: dict  # an integer or a `Shaped` for each parameter
    seed: int
    is_vast: bool = False  # it has over 2**31 threads, which only a GPU runs in a moment
    push: Push | None = None

    def arguments(self, case):
        made = {}
        for name in case.parameters():
            value = self.values[name]
            if not isinstance(value, Shaped):
                made[name] = value
            elif value.twin in made:
                twin = made[value.twin]._replace(is_mutable=ARRAYS[name].is_mutable)
                made[name] = twin._replace(offset=twin.offset - twin.dtype.itemsize * (value.layout == "shifted"))
            else:
                draw = np.random.default_rng([self.seed, NAMES.index(name)])
                made[name] = _view(value, case.dtype(ARRAYS[name].role), name, draw)
        return list(made.values())

    def describe(self, case):
        names, lines = case.parameters(), [f"kernel[{', '.join(map(str, self.grid))}]"]
        lines[0] += f", after {self.push}" * bool(self.push)
        for name, argument in zip(names, self.arguments(case), strict=True):
            value = self.values[name]
            if isinstance(value, Shaped) and value.twin in names:
                argument = value.twin + ", one element earlier" * (value.layout == "shifted")
            elif isinstance(value, Shaped) and value.stray is not None:
                argument = f"{argument}, with an entry of {value.stray}"
            lines.append(f"    {name} = {argument}")
        return "\n".join(lines)


def series(case, family, *, is_plain, leaves_early):
    """`leaves_early` says that a thread beyond the arrays has nothing to do."""
    rng = random.Random(f"launches {case.seed}")
    names = case.parameters()
    most_threads = rng.choice(_MOST_PLAIN_THREADS if is_plain else _MOST_THREADS)
    mild = _mild(rng, case, family, most_threads)
    launches = [mild] if rng.random() < 0.8 else []
    while len(launches) < _LAUNCHES:
        if rng.random() < 0.3:
            launches.append(mild := _mild(rng, case, family, most_threads))
        launch = mild
        for _ in range(rng.choice([1, 1, 1, 2, 3])):
            launch = _changed(rng, launch, case)
        launches.append(launch)
    for name in rng.sample([name for name in names if name != "s"], min(len(names) - 1, _PUSHES)):
        axis = rng.randrange(len(mild.values[name].shape)) if name in ARRAYS else 0
        directions = [1, -1] if name in _BROADCAST or name not in ARRAYS else [-1]
        launches += [mild._replace(push=Push(name, axis, way, rng.random() < 0.2)) for way in directions]
    if "probe" in names:
        for launch in rng.sample(launches[:_LAUNCHES], 3):
            launches += [launch._replace(push=Push(name, 0, -1)) for name in ("probe", "bias")]
    if (
        math.prod(case.block) >= 32
        and family.grid_rank == 1
        and leaves_early
        and not family.waits
        and rng.random() < 0.15
    ):
        blocks = rng.choice([2**31, 2**32]) // math.prod(case.block) + rng.choice([0, 1, 9])
        launches.append(mild._replace(grid=(blocks,), is_vast=True))
    return tuple(launches)


def _mild(rng, case, family, most_threads):
    names = case.parameters()
    block = case.block if family.grid_rank > 1 else (math.prod(case.block),)
    size, room = [], most_threads // math.prod(block)
    for axis, threads in enumerate(block):
        most = max(room if axis == len(block) - 1 or rng.random() < 0.3 else math.isqrt(room), 1)
        power = 2 ** int(math.log2(most))
        blocks = min(rng.choice([1, 2, 3, power // 2 + 1, power, power, power + 1, rng.randint(1, most), most]), most)
        tail = 0 if family.fit == "exactly" else rng.choice([0, 0, 0, 1, 1, 2, 3, 4, 8, threads - 1, threads // 2])
        size.insert(0, max(blocks * threads - tail, 1))
        room //= blocks
    while len(size) < family.rank:
        inner = rng.choice([2, 3, 4, 5, 8, 12, 16])
        size[:1] = rt.cdiv(size[0], inner), inner
    size = tuple(size)
    covered = size[::-1] if family.grid_rank > 1 else [math.prod(size)]
    grid = [rt.cdiv(extent, threads) for extent, threads in zip(covered, block, strict=True)]
    grid = [rng.randint(1, blocks) for blocks in grid] if family.fit == "any" else grid
    values = dict(zip(SIZES, (math.prod(size), *(1, 1, *size)[-3:]), strict=True))
    values |= {"m": rng.randint(1, 3), "s": rng.randint(1, 4), "h": rng.choice([1, 2, 5, 64, 1000]), "bias": 2**24}
    for name in filter(ARRAYS.get, names):
        values[name] = Shaped(ARRAYS[name].shape(size, case.width), "broadcast" if name in _BROADCAST else "dense")
    return Launch(tuple(grid), {name: values[name] for name in names}, rng.getrandbits(32))


def _changed(rng, launch, case):
    values = launch.values
    arrays, scalars = [name for name in values if name in ARRAYS], [name for name in values if name not in ARRAYS]
    twins = [pair for pair in _TWINS if {*pair} <= {*values} and len({case.dtype(ARRAYS[n].role) for n in pair}) == 1]
    weights = {"grid": 2, "extent": 3, "layout": 4, "scalar": 2 * min(len(scalars), 3), "twins": 2 * bool(twins)}
    indices = [name for name in _INDICES if name in values]
    weights["entry"] = 1.5 * len(indices)
    match rng.choices(list(weights), list(weights.values()))[0]:
        case "grid":
            grid, axis = list(launch.grid), rng.randrange(len(launch.grid))
            blocks = grid[axis]
            grid[axis] = rng.choice([blocks + 1, blocks + 1, blocks + 3, max(blocks - 1, 0), blocks // 2, 1])
            return launch._replace(grid=tuple(grid))
        case "extent":
            name = rng.choice(arrays)
            value = _resized(rng, values[name], name)
        case "layout":
            movable, layout = [name for name in arrays if name not in _BROADCAST], rng.choice(_LAYOUTS)
            moved = movable if layout != "broadcast" and rng.random() < 0.35 else [rng.choice(movable)]
            return launch._replace(values=values | {name: values[name]._replace(layout=layout) for name in moved})
        case "scalar":
            name = rng.choice(scalars)
            value = _scalar(rng, name, values[name], case)
        case "twins":
            twin, name = rng.choice(twins)
            value = values[name]._replace(twin=twin, layout="shifted" if rng.random() < 0.25 else "dense")
        case "entry":
            name = rng.choice(indices)
            length = values[name].shape[0]
            value = values[name]._replace(stray=rng.choice([-1, length, length, length + 1, _edge(rng), 2**32 + 1]))
    return launch._replace(values=values | {name: value})


def _edge(rng):
    return (rng.choice(_EDGES) + rng.choice([0, 0, -1, -1, 1, -2, -3, -8, -40]) + 2**63) % 2**64 - 2**63


def _resized(rng, array, name):
    shape, axis = list(array.shape), rng.randrange(len(array.shape))
    extent = shape[axis]
    if name in _BROADCAST and axis == 0:
        shape[0] = rng.choice([8, 1000, 2**30, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1, 2**32, 2**32 + 5, 2**40])
    elif not ARRAYS[name].is_mutable and name not in ("table", "weights") and axis == 0 and rng.random() < 0.12:
        return Shaped((rng.choice([2**31 - 1, 2**31, 2**32 + 3]), *shape[1:]), "broadcast")
    else:
        shape[axis] = max(rng.choice([*[extent - 1] * 4, extent + 1, extent + 1, extent + 16, extent - 4, 0, 1]), 0)
    return array._replace(shape=tuple(shape))


def _scalar(rng, name, value, case):
    if name == "s":
        return rng.choice([1, 2, 3, 5, 8, 9])
    if name == "m":
        return rng.choice([-4, -3, -2, -1, -1, 0, 0, 1, 4, 8, 33])
    if name == "h":
        return _edge(rng)
    value = rng.choice([value + 1, value + 1, value - 1, value - 1, value + 4, value // 2, 0, -1, _edge(rng)])
    return int(np.array(value % 2**64, np.uint64).astype(case.scalar_type(name)))


def _view(array, dtype, name, draw):
    shape, layout, size = array.shape, array.layout, dtype.itemsize
    is_broadcast = layout == "broadcast" or shape[0] > 2**16
    stored = (min(shape[0], 1), *shape[1:]) if is_broadcast else shape
    values = _values(stored, dtype, draw)
    if name in _INDICES:
        values = draw.integers(0, min(max(shape[0], 1), np.iinfo(dtype).max), stored).astype(dtype)
        if name == "starts":  # a few long rows among empty ones, and a batch of turns fits only in those
            values = np.sort(values[np.arange(len(values)) // int(draw.choice([1, 4, 12]))])
        if array.stray is not None and values.size:
            values[draw.choice([-1, draw.integers(values.size)])] = np.array(array.stray).astype(dtype)
    strides, options = [size * math.prod(stored[axis + 1 :]) for axis in range(len(shape))], {}
    match layout:
        case "misaligned":
            options["misalignment"] = dtype.alignment * int(draw.choice([1, 1, 2, 3, 4]))
        case "strided":
            strides = [stride * 2 for stride in strides]
        case "reversed":
            strides[draw.integers(len(shape))] *= -1
        case "padded":
            padded = (*stored[:-1], stored[-1] + int(draw.choice([1, 2, 4, 16])))
            strides = [size * math.prod(padded[axis + 1 :]) for axis in range(len(shape))]
        case "transposed":
            strides = [size * math.prod(stored[:axis]) for axis in range(len(shape))]
        case "spread" if 1 < stored[0] <= _MOST_ISLANDS:  # its last offset is on either side of 2**31 units
            reach = (offset_unit(size) << 31) + int(draw.choice([-(2**16), -(2**13), 0, 2**27, 2**27]))
            options["pitch"] = rt.cdiv(reach, (stored[0] - 1) * memory.ALIGNMENT) * memory.ALIGNMENT
    guard = memory.GUARD_BYTES * (ARRAYS[name].is_mutable or draw.random() < 0.5)
    view = memory.surrounded(values, draw, ARRAYS[name].is_mutable, strides, guard_after=guard, **options)
    return view._replace(shape=shape, strides=(0, *view.strides[1:])) if is_broadcast else view


def _values(shape, dtype, draw):
    values = np.zeros(shape, dtype)
    if dtype.names:
        for name in dtype.names:
            values[name] = _values(shape, dtype[name], draw)
    elif dtype.kind == "b":
        values[...] = draw.integers(0, 2, shape)
    elif dtype.kind in "iu":
        values[...] = draw.integers(-(2**63), 2**63, shape).astype(dtype) >> int(draw.choice([0, dtype.itemsize * 7]))
    else:
        values[...] = draw.integers(-200, 200, shape) / 4
        values += 1j * draw.integers(-99, 99, shape) if dtype.kind == "c" else dtype.type(0)
    return values
