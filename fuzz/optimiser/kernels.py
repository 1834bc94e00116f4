"""Makes a kernel on the edge of its bounds from a seed. The arrays and scalars are those of `launches.py`.

Beside them, templates may use `t`, the thread's number in its block; `T`, how many threads a block has; `E`, the type
of the inputs; and `K`, the width of `rows`.
"""

import math
import random
import textwrap
from dataclasses import dataclass, replace

import numpy as np

import rutile as rt
from fuzz import templates
from fuzz.harness.sources import mentions, with_definitions
from fuzz.optimiser import frames, launches, statements

_INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
_ELEMENTS = [*["f32"] * 6, "f16", "f16", "bf16", "f64", "f64", "i32", *_INTEGERS, "c64", "c128", "bool_"]
_BLOCKS = {
    1: [*[(8,), (16,), (32,)] * 4, (64,), (64,), (128,), (256,), (4,), (12,), (24,), (48,), (6,), (5,), (1,), (4, 3)],
    2: [(8, 2), (8, 4), (16, 2), (16, 4), (4, 4), (32, 2), (32, 8), (8, 1), (12, 3), (6, 2), (3, 5), (1, 8)],
    3: [(8, 2, 2), (4, 2, 2), (16, 2, 1), (8, 1, 3), (3, 2, 2)],
}
_HEADER = """\
from typing import NamedTuple
from numpy import bool_
import rutile as rt
from rutile import *
"""
_PLAIN, _MIXED, _PROBING = range(3)  # plain kernels are like those that most people write, and most passes apply to
_SLIP = 0.07  # how often a template takes an unsafe alternative


@dataclass(frozen=True)
class Case:
    seed: int
    block: tuple
    types: dict  # by role: the `E` of inputs, the `F` of outputs, the `I` of indices, and the `N` of sizes
    width: int
    fields: dict  # of the record
    body: str
    launches: tuple = ()

    def parameters(self):
        return [name for name in launches.NAMES if mentions(self.body, name)]

    def source(self):
        x, y, *_ = *self.block, 1
        definitions = [("t", f"thread.idx.y * {x} + thread.idx.x" if y > 1 else "thread.idx.x")]
        lines = with_definitions(self.body.splitlines(), [*definitions, ("v", "E(1)"), ("u", "0"), ("q", "0")])
        text = textwrap.indent("\n".join(lines), "    ")
        parameters = [f"{name}: {self._annotation(name)}" for name in self.parameters()]
        parts = [_HEADER, f"T, K, E = {math.prod(self.block)}, {self.width}, {self.types['E']}\n"]
        if any("Item" in parameter for parameter in parameters):
            parts.append("class Item(NamedTuple):\n" + "".join(f"    {a}: {b}\n" for a, b in self.fields.items()))
        parts.append(f"@rt.kernel(block={self.block}, fma=False)\ndef kernel({', '.join(parameters)}):\n{text}\n")
        return "\n".join(parts)

    def _annotation(self, name):
        if array := launches.ARRAYS.get(name):
            return f"{'Mut' * array.is_mutable}Array[{self.types.get(array.role, array.role)}]"
        return self.types["N"] if name in launches.SIZES else "int"

    def scalar_type(self, name):
        return self.dtype(self._annotation(name).replace("int", "i64"))

    def dtype(self, role):
        if role == "Item":
            return np.dtype([(name, self.dtype(type)) for name, type in self.fields.items()], align=True)
        name = self.types.get(role, role)
        return np.dtype(getattr(rt, name, None) or getattr(np, name))


def generate(seed):
    rng = random.Random(seed)
    (family,) = rng.choices(frames.FAMILIES, [family.weight for family in frames.FAMILIES])
    block, element, width = rng.choice(_BLOCKS[family.grid_rank]), rng.choice(_ELEMENTS), rng.choice([2, 2, 3, 4, 4, 8])
    converted = rng.choice([name for name in _ELEMENTS if (name[0] == "c") == (element[0] == "c")])
    types = {
        "E": element,
        "F": converted if rng.random() < 0.2 else element,
        "I": rng.choice(["i32", "i32", "i64", *_INTEGERS]),
        "N": rng.choice([*["int"] * 12, "i32", "i32", "u32", "i64"]),
    }
    fields = [("a", element), ("b", element), ("c", rng.choice(_INTEGERS)), ("e", rng.choice([element, "f32", "u8"]))]
    fields = fields[: rng.choice([3, 4])]
    fields = rng.sample(fields, len(fields)) if rng.random() < 0.4 else fields
    (style,) = rng.choices([_PLAIN, _MIXED, _PROBING], [30, 45, 25])
    frame = rng.choice(family.templates)
    body = _Writer(rng, family, block, element, width, style).expand(frame, depth=0)
    case = Case(seed, block, types, width, dict(fields), body)
    return replace(
        case, launches=launches.series(case, family, is_plain=style == _PLAIN, leaves_early="reads" not in frame)
    )


class _Writer:
    def __init__(self, rng, family, block, element, width, style):
        self._rng, self._family, self._width, self._counters = rng, family, width, []
        self._style, self._has_integers, self._owns = style, False, False
        is_flat, is_bool = len(block) == 1, element == "bool_"
        self._rules = frames.RULES | statements.RULES
        self._rules |= {
            "own": "{thread.index_1d();thread.index_1d();(block.idx.x * T + t)}"
            if is_flat
            else "(block.idx.x * T + t)",
            "striding": "grid.stride($length ?{+ 0;+ 1})" if is_flat else "range($own, $length, grid.dim.x * T)",
            "take": "v ^=" if is_bool else "{v +=;v +=;v -=;v = v + v +}",
            "times": "&" if is_bool else "*" if element in _INTEGERS else "+",  # a float would overflow
            "plus": "^" if is_bool else "{+;-}",
            "across_warp": "block.max(i)" if math.prod(block) % 32 else "warp.{shuffle_xor(i + u, 1);sum(u);max(i)}",
        }

    def expand(self, template, depth):
        rng, turn = self._rng, f"k{depth}"
        for hole, is_tame in ("$number", False), ("$tame", True):
            while hole in template:
                template = template.replace(hole, statements.number(rng, rng.randint(1, 3 - is_tame), is_tame), 1)
        rules = self._rules | {"turn": turn, "k": "{" + ";".join(self._counters or ["1", "2", "s"]) + "}"}
        rules["number"] = "{" + ";".join(statements.number(rng, rng.randint(1, 3)) for _ in range(3)) + "}"
        rules["tame"] = statements.number(rng, rng.randint(1, 2), is_tame=True)
        text = templates.lay_out(templates.perturb(templates.choose(template, rng, rules), rng, rng.random() < _SLIP))
        self._has_integers |= mentions(text, "u")
        lines, is_loop = [], "@turn" in template
        for line in text.split("\n"):
            word, indent = line.lstrip(), " " * (len(line) - len(line.lstrip()))
            self._counters += [turn] * (is_loop and bool(indent) and "else" not in template)
            self._owns = word == "..." if depth == 0 else self._owns
            parts = self._statements(depth + 1) if word in ("...", "reads(...)") else []
            parts += self._stores(depth + 1) if word in ("...", "writes(...)") and depth == 0 else []
            self._counters = [counter for counter in self._counters if counter != turn]
            lines.append(textwrap.indent("\n".join(parts), indent) if parts else line)
        return "\n".join(lines)

    def _statements(self, depth):
        rng, rank, may_nest = self._rng, self._family.rank, depth < 3
        kinds = [
            (3 if rank == 1 else 1, statements.PLAIN),
            (5 * (rank == 2), statements.IN_PLANES),
            (0.5, statements.NEIGHBOURS),
            (0.7, statements.GATHERS),
            (6 * (rank == 3), statements.IN_SOLIDS),
        ]
        if self._style == _PROBING:
            kinds = [(3, statements.PROBING), (2.5 * may_nest, statements.AROUND_PROBES)]
        else:
            kinds += [(0.8 * self._owns, statements.OWNED), (0.5 * may_nest, statements.BRANCHES)]
        if self._style == _MIXED:
            kinds += [
                (2, statements.NEIGHBOURS),
                (1, statements.GATHERS),
                (4, statements.ARITHMETIC),
                (2, statements.NARROW),
                (1, statements.LOADED),
                (1.5, statements.VIEWS),
                (0.8, statements.RECORDS),
                (1.2, [statements.run_of_accesses(rng, self._width, may_store=False)]),
                (3 * may_nest, statements.LOOPS),
                (0.8 * may_nest, statements.BRANCHES),
            ]
        weights, groups = zip(*kinds, strict=True)
        chosen = rng.choices(groups, weights, k=rng.randint(1, 3 if depth == 1 else 2))
        picked = [rng.choice(group) for group in chosen]
        if self._style == _PROBING and depth == 1:
            picked = ["q = $tame", *picked, "$note q"]
        return [self.expand(template, depth) for template in picked]

    def _stores(self, depth):
        rng = self._rng
        own = [statements.STORES, statements.PLANE_STORES, statements.SOLID_STORES][self._family.rank - 1]
        if rng.random() < 0.15:
            template = statements.run_of_accesses(rng, self._width, may_store=True)
        else:
            template = rng.choice(own if rng.random() < 0.8 else statements.STORES)
        return [self.expand(template, depth), *["log[i] = u"] * self._has_integers]
