import math

import numpy as np
import pytest

import rutile as rt
from rutile import f16, f32, f64, i32, random, thread, u32, u64
from rutile.language.random import philox
from rutile.random import normal, uniform
from tests.oracle import assert_agrees, every
from tests.support import name_of, on_device, refusal

# The known-answer vectors of the authors' Random123 library: counter, key, result.
VECTORS = {
    (0, 0, 0, 0, 0, 0): (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8),
    (0xFFFFFFFF,) * 6: (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD),
    (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0): (
        *(0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
}
COUNT = 200_000


def test_philox_gives_the_published_answers():
    assert_agrees(
        lambda *words: philox(words[:4], words[4:]),
        [tuple(map(u32, words)) for words in VECTORS],
        reference=lambda *words: tuple(map(u32, VECTORS[words])),
    )
    assert uniform(0, 0) == 0x6627E8 / 2**24


@pytest.mark.parametrize("classes", [(int, int), (u64, i32)], ids=str)
def test_every_device_gives_the_hosts_numbers(classes):
    assert_agrees(lambda *key: (uniform(*key), random.uniform(*key, f64), uniform(2**64 - 1, 5)), every(*classes))
    assert_agrees(lambda *key: (normal(*key), rt.random.normal(*key, dtype=f64)), every(*classes), ulps=8)


def test_all_64_bits_count():
    keys = [0, *(1 << bit for bit in range(64))]
    assert len({uniform(key, 0, f64) for key in keys} | {uniform(0, key, f64) for key in keys}) == 2 * len(keys) - 1
    assert uniform(-1, i32(-2)) == uniform(2**64 - 1, u64(2**64 - 2))


@pytest.mark.parametrize("dtype", [f32, f64], ids=name_of)
def test_the_distributions(dtype):
    counters = np.arange(COUNT)
    flat, bell, other = on_device(
        lambda i: (uniform(7, i, dtype), normal(7, i, dtype), uniform(8, i, dtype)),
        counters,
        like=np.zeros((COUNT, 3), dtype),
    ).T
    np.testing.assert_array_equal(flat, uniform(7, counters, dtype), strict=True)
    assert 0 <= flat.min() <= flat.max() < 1
    for shares in flat, np.array([(1 + math.erf(x / math.sqrt(2))) / 2 for x in bell.tolist()]):
        assert abs(np.sort(shares) - counters / COUNT).max() < 1.95 / math.sqrt(COUNT)  # Kolmogorov's test at 0.1%
    assert bell.var() == pytest.approx(1, abs=0.015)
    correlations = np.corrcoef([flat, np.roll(flat, 1), other, bell, abs(bell)]) - np.eye(5)
    assert abs(correlations).max() < 4 / math.sqrt(COUNT)


def test_a_random_branch_and_index_are_proved():
    @rt.kernel
    def sample(seed: int, kept, counts):
        i = thread.index_1d()
        if i < len(kept) and uniform(seed, i) < 0.5:
            kept[i] = 1
            rt.atomic.add(counts, int(uniform(seed + 1, i) * 4), 1)

    kept, counts = np.zeros(1000, i32), np.zeros(4, i32)
    sample.over(1000)(3, kept, counts)
    assert counts.sum() == kept.sum() == (uniform(3, np.arange(1000)) < 0.5).sum()


def test_refusals():
    assert "must be an integer" in str(refusal(lambda x: uniform(0, x), 1.5))
    assert "`f32` or `f64`" in str(refusal(lambda n: normal(0, n, f16), 1))
    with pytest.raises(TypeError):
        uniform(0.5, 1)
