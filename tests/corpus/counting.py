"""Histograms and open-addressed hash tables."""

import numpy as np

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, grid, i32, i64, thread, u8, u32, warp
from tests.corpus.cases import Case, example, expect, floats, integers

EMPTY = -1
SLOTS = 512


@rt.kernel(block=128)
def histogram_shared(data: Array[u8], counts: MutArray[u32]):
    """Counts bytes in shared memory, and adds each block's counts to the total."""
    local = block.shared(256, u32)
    for b in range(thread.idx.x, 256, block.dim.x):
        local[b] = 0
    block.sync()  # needed
    for i in grid.stride(len(data)):
        atomic.add(local, data[i], 1)
    block.sync()  # needed
    for b in range(thread.idx.x, 256, block.dim.x):
        if local[b]:
            atomic.add(counts, b, local[b])


@example(histogram_shared)
def histogram_shared_case(rng):
    data, counts = integers(rng, 256, 1500, dtype=u8), np.zeros(256, u32)
    return Case(histogram_shared[3], (data, counts), expect(counts, np.bincount(data, minlength=256)))


@rt.kernel(block=128)
def histogram_per_warp(x: Array[f32], partial: MutArray[i32], low: float, high: float):
    """Each warp clears and fills its own copy of 64 bins, and the block merges them."""
    copies = block.shared(4 * 64, i32)
    mine = copies[warp.index() * 64 : (warp.index() + 1) * 64]
    mine[warp.lane()] = mine[warp.lane() + 32] = 0
    warp.sync()  # needed
    for i in grid.stride(len(x)):
        if low <= x[i] < high:
            atomic.add(mine, min(int((x[i] - low) / (high - low) * 64), 63), 1)
    block.sync()  # needed
    if thread.idx.x < 64:
        partial[block.idx.x * 64 + thread.idx.x] = sum(copies[w * 64 + thread.idx.x] for w in range(4))


@example(histogram_per_warp)
def histogram_per_warp_case(rng):
    x, partial = floats(rng, 1100), np.zeros((2, 64), i32)
    wanted = [np.histogram(x[np.arange(1100) // 128 % 2 == b], 64, (-2, 2))[0] for b in range(2)]
    return Case(histogram_per_warp[2], (x, partial.ravel(), -2.0, 2.0), expect(partial, wanted))


@rt.kernel(block=128)
def count_digits(keys: Array[u32], counts: MutArray[i32], shift: int):
    """A radix sort's counting pass; each thread has its own column of counters, and so needs no atomics."""
    counters = block.shared(16 * 128, i32)
    t = thread.idx.x
    for digit in range(16):
        counters[digit * 128 + t] = 0
    for i in grid.stride(len(keys)):
        counters[((keys[i] >> shift) & 15) * 128 + t] += 1
    block.sync()  # needed
    if t < 16:
        total = 0
        for k in range(128):
            total += counters[t * 128 + (k + t) % 128]
        counts[t * grid.dim.x + block.idx.x] = total


@example(count_digits)
def count_digits_case(rng):
    keys, counts = integers(rng, 1 << 32, 900, dtype=u32), np.zeros((16, 2), i32)
    wanted = np.zeros_like(counts)
    np.add.at(wanted, (keys >> 8 & 15, np.arange(900) // 128 % 2), 1)
    return Case(count_digits[2], (keys, counts.ravel(), 8), expect(counts, wanted))


def home_slot(key, capacity):
    h = int(key) * 2654435761
    return (h ^ (h >> 15)) & (capacity - 1)


@rt.kernel(block=128)
def hash_insert(keys: Array[i64], values: Array[f32], table_keys: MutArray[i64], table_values: MutArray[f32]):
    """Inserts by linear probing; only the thread that claims a slot writes its value."""
    i = thread.index_1d()
    if i >= len(keys) or keys[i] == EMPTY:
        return
    key, capacity = keys[i], len(table_keys)
    slot = home_slot(key, capacity)
    for _ in range(capacity):
        seen = atomic.compare_exchange(table_keys, slot, EMPTY, key)
        if seen == EMPTY:
            table_values[slot] = values[i]
            return
        if seen == key:
            return
        slot = (slot + 1) & (capacity - 1)


def entries(keys, values):
    return dict(zip(keys[keys != EMPTY].tolist(), values[keys != EMPTY].tolist(), strict=True))


@example(hash_insert)
def hash_insert_case(rng):
    keys, table_keys, table_values = integers(rng, 400, 300, dtype=i64), np.full(SLOTS, EMPTY), floats(rng, SLOTS)
    values = floats(rng, 400)[keys]

    def check():
        assert entries(table_keys, table_values) == entries(keys, values)

    return Case(hash_insert.over(300), (keys, values, table_keys, table_values), check)


@rt.kernel(block=128)
def hash_lookup(table_keys: Array[i64], table_values: Array[f32], queries: MutArray[i64], found: MutArray[f32]):
    """Fetches each query's value, or else marks the query as missing."""
    for i in grid.stride(len(queries)):
        slot = home_slot(queries[i], len(table_keys))
        while table_keys[slot] != EMPTY:
            if table_keys[slot] == queries[i]:
                found[i] = table_values[slot]
                break
            slot = (slot + 1) % len(table_keys)
        else:
            queries[i] = EMPTY


@example(hash_lookup)
def hash_lookup_case(rng):
    table_keys, queries, found = np.full(SLOTS, EMPTY), integers(rng, 600, 400, dtype=i64), np.zeros(400, f32)
    for key in range(300):
        probes = (home_slot(key, SLOTS) + np.arange(SLOTS)) % SLOTS
        table_keys[probes[table_keys[probes] == EMPTY][0]] = key
    wanted = np.where(queries < 300, queries, EMPTY), np.where(queries < 300, queries / 2, 0)
    return Case(
        hash_lookup[2], (table_keys, table_keys.astype(f32) / 2, queries, found), expect((queries, found), wanted)
    )


def add_count(keys, counts, key, amount):
    slot = home_slot(key, len(keys))
    while atomic.compare_exchange(keys, slot, EMPTY, key) not in (EMPTY, key):
        slot = (slot + 1) % len(keys)
    atomic.add(counts, slot, amount)


@rt.kernel(block=128)
def hash_count(words: Array[i32], keys: MutArray[i32], counts: MutArray[i32]):
    """Counts keys in a shared table, and then merges that into the global one."""
    block_keys = block.shared(256, i32, fill=EMPTY)
    block_counts = block.shared(256, i32, fill=0)
    i = thread.index_1d()
    if i < len(words):
        add_count(block_keys, block_counts, words[i], 1)
    block.sync()  # needed
    for slot in range(thread.idx.x, 256, block.dim.x):
        if block_keys[slot] != EMPTY:
            add_count(keys, counts, block_keys[slot], block_counts[slot])


@example(hash_count)
def hash_count_case(rng):
    words, keys, counts = integers(rng, 150, 300), np.full(SLOTS, EMPTY, i32), np.zeros(SLOTS, i32)

    def check():
        assert entries(keys, counts) == entries(*np.unique(words, return_counts=True))

    return Case(hash_count.over(300), (words, keys, counts), check)
