import enum
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, i32, thread, u8, warp
from tests.support import marked_line, refusal, run_once


class Kind(enum.Enum):
    DUST = 0
    STAR = 5


class Vec(NamedTuple):
    x: f32
    y: f32

    @property
    def first(self):
        return self.x


@dataclass(frozen=True)
class Body:
    pos: Vec
    pair: tuple[u8, u8]
    mass: i32
    kind: Kind


def bodies(shape):
    return np.zeros(shape, rt.dtype(Body))


def test_it_loads_and_stores_as_compiled_code_does():
    @rt.kernel(block=4)
    def shuffle(a: MutArray[Body], total):
        t = thread.idx.x
        tile, own = block.shared(4, a.dtype), thread.local((2, 2), Vec)
        tile[t] = Body(Vec(t, 0.1), (t + 255, 2.5), 7, Kind.STAR)
        own[1] = 3, t
        block.sync()
        a[0, t] = tile[3 - t]
        a[1, t] = own[1, 1], (1, 2), a[0, t].pair[-1], tile[t].kind
        a[1, t].pos.y += own[0, 0].x + 0.5
        a[1, t].pair[t % 2], a[1, t]["mass"] = 300, a[1]["pos"][t][0]
        a[0, t].pos[0] *= 2
        atomic.add(total["mass"], 0, a[0, t].kind.value + isinstance(a[0, t].pos.x, f32))

    interpreted, compiled = ((bodies((2, 8))[:, ::-2], bodies(1)) for _ in range(2))
    shuffle[1](*interpreted)
    with rt.device("cpu"):
        shuffle[1](*compiled)
    assert interpreted[1]["mass"][0] == 24
    for mine, theirs in zip(interpreted, compiled, strict=True):
        np.testing.assert_array_equal(mine, theirs)


def test_an_annotation_gives_a_plain_dtype_its_classes():
    def typed(a: Array[Vec], out):
        out[0] = a[0].first

    def untyped(a, out):
        element = a[0]
        out[0] = element["y"] + element.x + a[0]["y"]

    a, out = np.array([(1, 2)], [("x", f32), ("y", f32)]), np.zeros(1)
    run_once(typed, a, out)
    assert out[0] == 1
    run_once(untyped, a, out)
    assert out[0] == 5


@pytest.mark.parametrize(
    ("read", "races"),
    [
        (lambda a: a[0].pos.x + a[0].mass + a[0].pair[0] + a[0]["pos"][0] + a["pos"][0].x, None),
        (lambda a: a[0].pair[:1], None),
        (lambda a: a[0].pos, "pos.y"),
        (lambda a: a[0].pos.first, "pos.y"),
        (lambda a: a[0].pair[-1], r"pair\[1\]"),
        (lambda a: atomic.load(a["pos"]["y"], 0), "pos.y"),
    ],
)
def test_races_are_per_field(read, races):
    @rt.kernel(block=2)
    def meet(read, a):
        if thread.idx.x == 0:
            a[0].pos.y = a[0].pair[1] = 1
        else:
            read(a)

    a = bodies(1)
    if races:
        with pytest.raises(rt.RaceError, match=rf"race on `a\[0\].{races}`"):
            meet[1](read, a)
    else:
        meet[1](read, a)
        assert a["pos"]["y"][0] == 1


def test_unset_reads_are_per_field():
    def half_set(out):
        tile = block.shared(2, Vec)
        tile[1].x = 4
        out[0] = tile[1].x
        out[0] = tile[1].first  # here

    error = refusal(half_set, np.zeros(1), error=RuntimeError)
    assert "`tile[1].y` is read" in str(error)
    assert error.line == marked_line(half_set)


def copies_and_assigns(a):
    body = a[0]
    body.mass = 1


def stores(a, value):
    a[0].pos = value


@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [
        (lambda a: a[1].kind, ValueError, "3 is not a valid Kind"),
        (lambda a: a[0].pair[len(a)], IndexError, "a tuple of length 2"),
        (lambda a: a[2].mass, IndexError, "out of bounds"),
        (lambda a: a["mas"], rt.CompileError, "no field `mas`"),
        (lambda a: atomic.add(a, 0, 1), rt.CompileError, "one field"),
        (lambda a: stores(a, (1, 2, 3)), rt.CompileError, "a tuple of 3"),
        (lambda a: stores(a, a[0]), rt.CompileError, "`Body`"),
        (copies_and_assigns, rt.CompileError, "records are values"),
    ],
)
def test_errors(function, kind, words):
    a = bodies(2)
    a["kind"][1] = 3
    assert words in str(refusal(function, a, error=kind))


def test_collectives_take_values_whose_form_differs_between_threads():
    @rt.kernel(block=40)
    def first_star(out):
        t = thread.idx.x
        found = Body(Vec(f32(t), 1), (1, 2), t, Kind.STAR) if t > 33 else None
        first = block.reduce(found, lambda a, b: b if a is None else a)
        beside = warp.shuffle_xor(Kind.STAR if t % 2 else None, 1)
        out[t] = first.pos.x, beside is Kind.STAR

    out = np.zeros((40, 2))
    first_star[1](out)
    assert out.tolist() == [[34, 1], [34, 0]] * 20


def test_a_field_with_two_axes():
    def add_across(grids):
        grids[0]["m"][0, 1] += grids[0]["m"][1, 0]

    grids = np.array([([[1, 2], [3, 4]],)], [("m", f32, (2, 2))])
    rt.kernel(block=1)(add_across)[1](grids)
    assert grids["m"].tolist() == [[[1, 5], [3, 4]]]
