"""Makes a kernel and its launches from a seed.

Templates may use these names, and a kernel declares those that it needs:

    t, i, B          the thread's number in its block and in the grid, and the block's number
    T, W, G          how many threads a block has, has along x, and the grid has
    a, b, g, c       mutable arrays: two long ones, a square one, and counters
    o                a mutable array of records, whose fields are `left` and `right`
    s, r             arrays for one block: shared memory, or its part of a global array
    R, C, K, y       the block's rank in its cluster, the cluster's size and number, and its shared array
    x, z, p, q       read-only arrays: of small numbers, of a small length, `Distinct`, and `Ascending`
    n, m, w, h       arguments: a small count, a small number of either sign, a width near T, and a huge number
    u, v, j, k, acc  variables that start at 0. Loads are added to `acc`, which is used, so that they are not dead code.
"""

import math
import random
import re
import textwrap
from dataclasses import dataclass

import numpy as np

from fuzz import (
    edits,
    idioms_of_blocks,
    idioms_of_carrying,
    idioms_of_clusters,
    idioms_of_cooperation,
    idioms_of_grids,
    templates,
)
from fuzz.freeform import Freeform
from fuzz.harness.sources import mentions, with_definitions

_FAMILIES = [
    *[idioms_of_blocks.BARRIERS] * 2,
    idioms_of_blocks.BUFFERING,
    idioms_of_blocks.FLAGS,
    idioms_of_carrying.CARRYING,
    idioms_of_grids.ARITHMETIC,
    idioms_of_grids.STRIDES,
    idioms_of_grids.LOOPS,
    idioms_of_grids.INDIRECT,
    idioms_of_grids.ATOMICS,
]
_COOPERATING = [
    *[idioms_of_cooperation.GRID_BARRIERS] * 4,
    idioms_of_cooperation.TABLES,
    idioms_of_cooperation.STRUCTURES,
]
# With clusters these wait for the cluster in place of the grid, which is right only if the grid has just one.
_CLUSTERED = [*[idioms_of_clusters.CLUSTERS] * 6, idioms_of_cooperation.GRID_BARRIERS, idioms_of_grids.ATOMICS]
_CLUSTERS = [(2, 1), (2, 1), (3, 1), (4, 1), (2, 2), (1, 2)]
_BLOCKS = [(4, 1), (4, 1), (4, 1), (8, 1), (6, 1), (5, 1), (2, 2), (4, 2), (2, 3)]
_BLOCKS_OF_WARPS = [(32, 1), (64, 1), (64, 1), (32, 2), (16, 4)]
_SURROUNDINGS = ["if $agreed:", "if $test:", "for turn in range($turns):", "for turn in range(2):"]
_ARRAYS_OF_A_BLOCK = [
    *[("block.shared(4 * T + 8, i32, fill=0)",) * 2] * 4,
    ("e[?{2 * B;B // 2}]", "e[?{2 * B + 1;B + 1}]"),
    tuple(f"d[{start} :][: 4 * T + 8]" for start in ("B * ?{(8 * T + 16);1}", "(2 * B + ?{1;2}) * (4 * T + 8)")),
]
_HEADER = """\
import rutile as rt
from rutile import Array, Ascending, Distinct, MutArray, atomic, bits, block, cluster, grid, thread, warp
from rutile import f32, i8, i16, i32, i64, u8, u16, u32, u64
"""
_PARAMETERS = {
    **dict.fromkeys("abgde", "MutArray[i32]"),
    **dict.fromkeys("co", "MutArray"),
    **dict.fromkeys("xz", "Array[i32]"),
    "p": "Distinct[i32]",
    "q": "Ascending[i32]",
    **dict.fromkeys("nmwh", "int"),
    "sink": "MutArray[i64]",
}


@dataclass(frozen=True)
class Case:
    seed: int
    block: tuple[int, int]
    has_rows: bool  # whether the grid may be 2-D
    definitions: tuple[tuple[str, str], ...]  # each after those that it uses
    body: str
    cluster: tuple[int, int] = (1, 1)
    most_launches: int = 3

    def source(self):
        lines = self.body.splitlines() + ["atomic.add(sink, 0, acc)"] * mentions(self.body, "acc")
        lines = with_definitions(lines, self.definitions)
        text = textwrap.indent("\n".join(lines), "    ")
        parameters = ", ".join(f"{name}: {kind}" for name, kind in _PARAMETERS.items() if mentions(text, name))
        constants = f"T, W = {math.prod(self.block)}, {self.block[0]}"
        options = f"block={self.block}" + f", cluster={self.cluster}" * (self.cluster != (1, 1))
        return f"{_HEADER}\n{constants}\n\n\n@rt.kernel({options})\ndef kernel({parameters}):\n{text}\n"

    def is_mutable(self, name):
        return _PARAMETERS[name].startswith("Mut")

    def depends_on_order(self):
        """Unless its atomics commute and nothing looks at what they give."""
        kinds = set(re.findall(r"(?m)^ *atomic\.(\w+)\(", self.body)) - {"fence"}
        commute = kinds <= {"add", "sub"} or (len(kinds) == 1 and kinds <= {"min", "max", "and_", "or_", "xor"})
        return not commute or re.search(r"\S *atomic\.", self.body) is not None

    def launches(self):
        """Grids, each with a value for every parameter. The first is mild, so that it may leave a proof to misuse."""
        rng, threads = random.Random(f"launches {self.seed}"), math.prod(self.block)
        counter = rng.choice([np.int32, np.int32, np.int64, np.uint32, np.uint8])
        for is_mild in (True, False, False)[: min(self.most_launches, 3 if threads < 32 else 2)]:
            blocks = rng.choice([1, 1, 2] if is_mild or threads >= 32 else [1, 2, 2, 3])
            grid = rng.choice([(1, 2), (2, 2), (blocks, 1)]) if self.has_rows and not is_mild else (blocks, 1)
            grid = grid[0] * self.cluster[0], grid[1] * self.cluster[1]
            yield grid, _arguments(rng, threads, math.prod(grid), counter, is_mild)


def _arguments(rng, threads, blocks, counter, is_mild):
    total, draw = threads * blocks, np.random.default_rng(rng.getrandbits(32))

    def small(*shape):
        return draw.integers(0, 8, shape, np.int32)

    length, count = 20 * total + 400, 2 * total + 16
    values = {
        "a": small(length),
        "b": small(length),
        "g": small(total + 8, max(total, 4 * threads) + 8),
        "d": np.zeros((2 * blocks + 1) * (4 * threads + 8), np.int32),
        "e": np.zeros((2 * blocks, 4 * threads + 8), np.int32),
        "c": np.full(8, 0 if is_mild else rng.choice([0, 0, 0, 1, 3]), counter),
        "x": small(count) if rng.random() < 0.8 else np.full(count, rng.randrange(8), np.int32),
        "z": small(2 if is_mild else rng.randrange(4)),
        "p": draw.permutation(count).astype(np.int32),
        "q": np.cumsum(small(count) % 3, dtype=np.int32),
        "n": rng.choice([2, 3] if is_mild else [0, 0, 1, 1, 2, 3, 4, 5]),
        "m": rng.choice([2, 3, 4] if is_mild else [-2, -1, -1, 0, 0, 1, 2, 3]),
        "w": threads if is_mild else rng.choice([threads - 1, threads + 1, 2 * threads, threads // 2, 1, 0, -1]),
        "h": 1 if is_mild else rng.choice([2**62, -(2**63), 2**63 - 1, 2**63 - 3, 2**32, 2**31, 2**16, 256]),
        "sink": np.zeros(1, np.int64),
    }
    values["o"] = values["a"].copy().view([("left", np.int32), ("right", np.int32)])
    if not is_mild and rng.random() < 0.3:
        values[rng.choice("bbx")] = values["a"]
    return values


def generate(seed):
    rng = random.Random(seed)
    has_warps, has_rows = rng.random() < 0.07, rng.random() < 0.1
    block = rng.choice(_BLOCKS_OF_WARPS if has_warps else _BLOCKS)
    rules = templates.RULES | idioms_of_grids.RULES | idioms_of_cooperation.RULES | idioms_of_clusters.RULES
    rules["warp_sync"] = "warp.sync()" if has_warps else "pass"
    rules["warp_value"] = "{warp.sum(t);warp.shuffle(t, 0)}" if has_warps else "t"
    cooperates = seed % 7 == 5
    cluster = rng.choice(_CLUSTERS) if seed % 7 == 3 and not has_warps else (1, 1)
    has_rows |= cluster[1] > 1
    families = _COOPERATING if cooperates else _FAMILIES if cluster == (1, 1) else _CLUSTERED
    of_warps = idioms_of_cooperation.BALLOTS if cooperates else idioms_of_blocks.WARPS

    def idiom():
        family = of_warps if has_warps and rng.random() < 0.8 else rng.choice(families)
        return templates.choose(textwrap.dedent(rng.choice(family)).strip(), rng, rules)

    style = rng.random()
    text = templates.choose(Freeform(rng).template(), rng, rules) if style < 0.2 and not has_warps else idiom()
    if 0.2 <= style < 0.35:
        text += templates.choose("\n{$sync;pass}\n", rng, rules) + idiom()
    elif 0.35 <= style < 0.5:
        head, tail = (templates.choose(part, rng, rules) for part in (rng.choice(_SURROUNDINGS), "\n{$sync;pass}"))
        text = f"{head}\n" + "\n".join(f"    {line}" for line in (text + tail).split("\n"))
    changes = rng.choices([0, 1, 2], [25, 65, 10])[0]
    body = templates.lay_out(templates.perturb(text, rng, changes))
    if rng.random() < (0.1 if changes else 0.5):
        body = edits.mutated(body, rng)
    definitions = _definitions(block, has_rows, rng)
    if cluster != (1, 1):
        body, definitions = body.replace("grid.sync", "cluster.sync"), definitions | _cluster_definitions(has_rows)
    chosen = [templates.choose(value, rng, rules) for value in definitions.values()]
    values = [templates.perturb(value, rng, int(rng.random() < 0.03)) for value in chosen]
    return Case(seed, block, has_rows, tuple(zip(definitions, values, strict=True)), body, cluster)


def _definitions(block, has_rows, rng):
    is_flat = block[1] == 1 and not has_rows
    first, second = rng.choice(_ARRAYS_OF_A_BLOCK)
    return {
        "t": "thread.idx.x" if block[1] == 1 else "?{thread.idx.y * W + thread.idx.x;thread.idx.x}",
        "B": "?{block.idx.y * grid.dim.x + block.idx.x;block.idx.y + block.idx.x}" if has_rows else "block.idx.x",
        "i": "{thread.index_1d();B * T + t}" if is_flat else "B * T + t",
        "G": "grid.dim.x * grid.dim.y * T" if has_rows else "grid.dim.x * T",
        "s": first,
        "r": second,
        **dict.fromkeys(["u", "v", "j", "k", "acc"], "0"),
    }


def _cluster_definitions(has_rows):
    return {
        "R": "cluster.rank()",
        "C": "cluster.size()",
        "K": "cluster.idx.y * (grid.dim.x // cluster.dim.x) + cluster.idx.x" if has_rows else "cluster.idx.x",
        "y": "cluster.shared(8 * T + 8, i32, fill=0)",
    }
