import random
import re
from typing import NamedTuple

import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, f16, f32, f64, i16, i32, thread, u8
from tests.optimize.vectors.comparing import UNCOARSENED, View, compared, noise, numbers
from tests.support import DTYPES, HEADER, with_passes


def test_sixteen_bytes_of_every_type(import_source):
    counts = [16 // np.dtype(dtype).itemsize for dtype in DTYPES]
    names = "".join(f"x{at}, out{at}, " for at in range(len(counts)))
    lines = [
        f"    out{at}[{count} * i + {k}] = x{at}[{count} * i + {count - 1 - k}]\n"
        for at, count in enumerate(counts)
        for k in range(count)
    ]
    source = f"{HEADER}@rt.kernel(block=4)\ndef flip({names}):\n    i = thread.index_1d()\n{''.join(lines)}"
    flip = import_source(source).flip
    arrays = [numbers(count * 5, dtype, seed) for dtype, count in zip(DTYPES, counts, strict=True) for seed in (1, 2)]
    assert list(compared(flip, 4, *arrays).values()) == ["r16", "w16"] * len(DTYPES)
    ptx = with_passes(flip, UNCOARSENED)[1].compile(*arrays).ptx
    assert len(re.findall(r"ld\.global\.nc\.(?:v4\.b32|v2\.b64)", ptx)) == ptx.count("ld.global") == len(DTYPES)
    assert len(re.findall(r"st\.global\.(?:v4\.b32|v2\.b64)", ptx)) == ptx.count("st.global") == len(DTYPES)


class Mixed(NamedTuple):
    mass: f32
    level: f16
    flag: bool
    kind: u8
    time: f64


class Padded(NamedTuple):
    kind: u8
    level: i16
    count: i32
    mass: f32
    charge: f32


def test_fields_of_records_leave_the_padding_alone():
    @rt.kernel(block=4)
    def update(mixed, padded, spaced, z):
        i = thread.index_1d()
        a, b = mixed[i], padded[i]
        mixed[i] = Mixed(a.mass * 2, f16(b.level), not a.flag, u8(a.kind + b.kind), a.time * 2)
        padded[i] = Padded(a.kind, i16(b.level + 1), b.count + 1, b.charge, b.mass)
        spaced[i] = padded[i]
        z[i] = z[i].conjugate()

    mixed, padded = noise(4, rt.dtype(Mixed)), noise(4, rt.dtype(Padded))
    spaced, z = View(noise(8, padded.dtype), np.s_[::-2]), numbers(4) + 1j * numbers(4, seed=1)
    found = compared(update, 4, mixed, padded, spaced, z)
    assert found == {"mixed": "r16 w16", "padded": "r16 w1 w2 w4 w8 r16", "spaced": "w1 w2 w4 w8", "z": "r8 w8"}


class Vec4(NamedTuple):
    x: f32
    y: f32
    z: f32
    w: f32


@rt.kernel(block=4)
def rotate_rows(a, out):
    i = thread.index_1d()
    v = Vec4(*a[i])
    out[i] = (v.y, v.z, v.w, v.x)


@pytest.mark.parametrize(
    ("columns", "index", "sizes"),
    [
        (12, np.s_[::-1, 4:8], [16]),
        (8, np.s_[:, 2:6], [8, 8]),
        (5, np.s_[:, :4], [4] * 4),
        (8, np.s_[:, 3::-1], [4] * 4),
    ],
)
def test_rows_are_as_wide_as_their_layout_allows(columns, index, sizes):
    a, out = (View(numbers((4, columns), seed=seed), index) for seed in (1, 2))
    found = compared(rotate_rows, 4, a, out)
    assert found == {"a": " ".join(f"r{size}" for size in sizes), "out": " ".join(f"w{size}" for size in sizes)}


def test_a_window_becomes_aligned_pieces_and_loads_each_element_once():
    @rt.kernel(block=4)
    def smooth(x, out):
        i = 4 * thread.index_1d() + 4
        for lane in rt.unroll(range(4)):
            out[i + lane] = x[i + lane - 2] + x[i + lane - 1] * 2 + x[i + lane] + x[i + lane + 1]

    assert compared(smooth, 4, numbers(21), numbers(21)) == {"x": "r8 r16 r4", "out": "w16"}


def test_the_launch_is_asked_whether_rows_are_aligned():
    @rt.kernel(block=4)
    def row_sums(x, out, n: int):
        i = thread.index_1d()
        out[i] = x[i * n] + x[i * n + 1] + x[i * n + 2] + x[i * n + 3]

    launch, x, out = with_passes(row_sums, UNCOARSENED)[1], numbers(64), np.zeros(4, f32)
    for n, loads in ((4, 1), (5, 4), (6, 2), (8, 1), (7, 4)):
        launch(x, out, n)
        assert out.tolist() == [x[i * n : i * n + 4].sum() for i in range(4)]
        assert launch.compile(x, out, n).ptx.count("ld.global.nc") == loads


def test_alignment_is_followed_through_loops_branches_and_conversions():
    @rt.kernel(block=4)
    def gather(stepped, drifting, chosen, masked, narrow, out):
        i, total = thread.index_1d(), f32(0)
        a = b = 2 * i
        while a < 14:
            total += stepped[a % 16] * stepped[a % 16 + 1] + drifting[b % 16] * drifting[b % 16 + 1]
            a, b = a + 4, b + 3
        c, d, e = 2 * i if i else 6, (i * 3) & 14, i32(i) * 2
        out[i] = total + chosen[c] * chosen[c + 1] + masked[d] * masked[d + 1] + narrow[e] * narrow[e + 1]

    found = compared(gather, 4, *(numbers(20, seed=seed) for seed in range(6)))
    assert found == {"stepped": "r8", "drifting": "r4 r4", "chosen": "r8", "masked": "r8", "narrow": "r8", "out": "w4"}


def test_nothing_moves_past_what_it_may_not():
    @rt.kernel(block=4)
    def pairs(free, waited, counted, fenced, waived, branched, left, counter):
        i = 2 * thread.index_1d()
        free[i] += 1
        if i == 2:
            branched[i] = 3
        free[i + 1] += 1
        waited[i] += 1
        block.sync()
        waited[i + 1] += waited[(i + 2) % 8]
        counted[i] += 1
        atomic.add(counter, 0, 1)
        counted[i + 1] += 1
        fenced[i] += 1
        atomic.fence()
        fenced[i + 1] += 1
        with rt.unsafe("it is a test"):
            waived[i] += 1
            waived[i + 1] += 1
        branched[i] += 1
        if i == 4:
            branched[i + 1] = branched[i]
        branched[i + 1] += 1
        left[i] += 1
        if i + 1 == len(left):
            return
        left[i + 1] += 1

    arrays = [numbers(8, seed=seed) for seed in range(6)]
    found = compared(pairs, 4, *arrays, View(numbers(8), np.s_[:7]), np.zeros(1, i32))
    assert found.pop("free") == "r8 w8"
    assert set(" ".join(found.values()).split()) == {"r4", "w4"}


@rt.kernel(block=4)
def running_sums(x, out):
    i = 4 * thread.index_1d()
    out[i] = x[i] + 1
    for k in rt.unroll(range(1, 4)):
        out[i + k] = x[i + k] + x[i + k - 1]


def test_merged_arguments_keep_their_order():
    x = numbers(16)
    assert compared(running_sums, 4, x, numbers(16)) == {"x": "r16", "out": "w16"}
    assert compared(running_sums, 4, x, x)["x"].count("r") > 1


def test_an_array_that_flows_through_a_branch_may_be_either():
    @rt.kernel(block=4)
    def bump(a, b, out):
        i = 2 * thread.index_1d()
        either = a if i % 4 else b
        first = a[i]
        either[i] = 20
        either[i + 1] = 30
        out[i // 2] = first + a[i + 1]

    a, out = numbers(8), numbers(4)
    assert compared(bump, 4, a, numbers(8), out) == {"a": "r4 r4", "either": "w8", "out": "w4"}
    assert compared(bump, 4, a, View(numbers(32), np.s_[::4]), out)["either"] == "w4 w4"


def test_accesses_under_one_check_are_merged_and_still_checked():
    def fetch(rows, table, out, waits: rt.Const[bool]):
        i = thread.index_1d()
        out[i] = table[rows[i], 0] + table[rows[i], 1] * table[rows[i], 2] + table[rows[i], 3]
        if waits:
            block.sync()

    kernel, table, out = rt.kernel(block=4)(fetch), numbers((6, 4)), numbers(4)
    for waits in (False, True):
        assert compared(kernel, 4, np.array([5, 0, 2, 2]), table, out, waits)["table"] == "r16"
        with pytest.raises(IndexError, match=f"index {2**40} is out of bounds"):
            with_passes(kernel, UNCOARSENED)[1](np.array([5, 0, 2**40, 2]), table, out, waits)


def test_rows_of_shared_memory_are_aligned_by_their_shape():
    @rt.kernel(block=4)
    def staged(x, out, n: int):
        i, even, odd, sized = (
            thread.idx.x,
            block.shared((4, 4), f32),
            block.shared((4, 5), f32),
            block.shared((4, n), f32),
        )
        even[i] = x[i, 0], x[i, 1], x[i, 2], x[i, 3]
        odd[i, 0], odd[i, 1], sized[i, 0], sized[i, 1] = x[i]
        block.sync()
        out[i] = even[3 - i, 0] * even[3 - i, 3] + odd[0, 0] * odd[0, 1] + sized[3 - i, 0] * sized[3 - i, 1]

    x, out = numbers((4, 4)), numbers(4)
    assert compared(staged, 4, x, out, 6)["shared"] == "w16 w4 w4 w8 r16 r8 r8"
    assert compared(staged, 4, x, out, 3)["shared"] == "w16 w4 w4 w4 w4 r16 r8 r4 r4"


def random_body(rng):
    """Each thread owns 8 elements of each array, and 2 rows of `rows`."""

    def places():
        array, first = rng.choice(["a", "a", "b", "either", "rows"]), rng.choice([0, 0, 4, rng.randrange(8)])
        for k in [(first + step) % 8 for step in rng.sample(range(4), 4)]:
            index = rng.choice([k] * 15 + ["(i * 3) % 8"])
            yield f"rows[2 * i + {k // 4}, {k % 4}]" if array == "rows" else f"{array}[8 * i + {index}]"

    for turn in range(8):
        form = rng.choice(["{0} = {1} + {2}", "v = v * 3 + int({1})", "{0} = v + {2}", "{0} += {2}"])
        for pair in zip(places(), places(), strict=True):
            statement = form.format(*pair, turn)
            yield rng.choice([statement] * 20 + [f"if v % 2: {statement}", "if v % 29 == 0: return"])


@pytest.mark.parametrize("seed", range(4))
def test_random_loads_and_stores(import_source, seed):
    rng = random.Random(seed)
    head = ["i = thread.index_1d()", "either, v = a if i % 2 else b, i + 1"]
    body = "".join(f"    {line}\n" for line in [*head, *random_body(rng), "a[8 * i] = v"])
    kernel = import_source(f"{HEADER}@rt.kernel(block=8)\ndef shuffle(a, b, rows):\n{body}").shuffle
    dtype = (np.int32, np.int16, np.int64, np.uint8)[seed % 4]
    found = compared(kernel, 8, numbers(64, dtype, 1), numbers(64, dtype, 2), numbers((16, 4), dtype, 3))
    assert len({word[1:] for words in found.values() for word in words.split()}) > 1


def test_narrow_numbers_keep_their_signs_and_roundings():
    @rt.kernel(block=4)
    def double(a, b, c, d, e, wide):
        i = thread.index_1d()
        for row, x in enumerate((a, b, c, d, e)):
            for k in range(8):
                v = x[8 * i + k]
                x[8 * i + k], wide[row, 8 * i + k] = v + v if v < 50 else v, f32(v)

    narrow = [(np.arange(-112, 112, 7) * 1.01).astype(dtype) for dtype in (rt.i8, i16, f16, rt.bf16)]
    found = compared(double, 4, narrow[0].view(u8).copy(), *narrow, numbers((5, 32)))
    assert [found[name] for name in "abcde"] == ["r8 w8"] * 2 + ["r16 w16"] * 3
