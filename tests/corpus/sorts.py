"""Sorting networks, radix splits and merges."""

import numpy as np

import rutile as rt
from rutile import Array, Ascending, MutArray, block, f32, i32, thread, u32
from tests.corpus.cases import Case, example, expect, floats, integers

THREADS = 128


def sorted_chunks(x, size):
    return np.concatenate([np.sort(x[at : at + size]) for at in range(0, len(x), size)])


@rt.kernel(block=THREADS)
def bitonic_sort_shared(keys: MutArray[f32]):
    """Sorts each block's elements; the lower thread of each xor pair does the swap."""
    s = block.shared(THREADS, f32)
    tid, i = thread.idx.x, thread.index_1d()
    s[tid] = keys[i] if i < len(keys) else np.inf
    block.sync()  # needed
    k = 2
    while k <= THREADS:
        j = k // 2
        while j > 0:
            partner = tid ^ j
            if partner > tid:
                if tid & k == 0:
                    if s[tid] > s[partner]:
                        s[tid], s[partner] = s[partner], s[tid]
                elif s[tid] < s[partner]:
                    s[tid], s[partner] = s[partner], s[tid]
            block.sync()  # needed
            j //= 2
        k *= 2
    if i < len(keys):
        keys[i] = s[tid]


@example(bitonic_sort_shared)
def bitonic_sort_shared_case(rng):
    keys = floats(rng, 200)
    return Case(bitonic_sort_shared.over(200), (keys,), expect(keys, sorted_chunks(keys, THREADS)))


def order_pair(keys, values, a, b, ascending):
    if (keys[a] > keys[b]) == ascending:
        keys[a], keys[b] = keys[b], keys[a]
        values[a], values[b] = values[b], values[a]


@rt.kernel(block=THREADS)
def bitonic_argsort_rows(x: Array[i32], order: MutArray[i32]):
    """Sorts a row's keys with their positions; every thread has a pair at each step."""
    keys = block.shared(2 * THREADS, i32)
    values = block.shared(2 * THREADS, i32)
    t, row, n = thread.idx.x, block.idx.x, x.shape[1]
    for i in range(t, 2 * THREADS, THREADS):
        keys[i] = x[row, i] if i < n else np.iinfo(i32).max
        values[i] = i
    for stage in range(1, 9):
        for step in range(stage - 1, -1, -1):
            stride = 1 << step
            block.sync()  # needed
            low = 2 * t - (t & (stride - 1))
            order_pair(keys, values, low, low + stride, (low >> stage) & 1 == 0)
    block.sync()  # needed
    for i in range(t, n, THREADS):
        order[row, i] = values[i]


@example(bitonic_argsort_rows)
def bitonic_argsort_rows_case(rng):
    x, order = rng.permutation(400).astype(i32).reshape(2, 200), np.zeros((2, 200), i32)
    return Case(bitonic_argsort_rows[2], (x, order), expect(order, x.argsort(1)))


@rt.kernel(block=256)
def bitonic_global_step(data: MutArray[f32], j: int, k: int):
    """One step of the network over a whole array; the host loops over j and k."""
    i = thread.index_1d()
    other = i ^ j
    if i < other < len(data):
        a, b = data[i], data[other]
        if (a > b) == (i & k == 0):
            data[i] = b
            data[other] = a


@example(bitonic_global_step)
def bitonic_global_step_case(rng):
    data, i = floats(rng, 1024), np.arange(1024)
    keeps_least = (i & 256 == 0) == (i & 512 == 0)
    wanted = np.where(keeps_least, np.minimum(data, data[i ^ 256]), np.maximum(data, data[i ^ 256]))
    return Case(bitonic_global_step.over(1024), (data, 256, 512), expect(data, wanted))


@rt.kernel(block=64)
def odd_even_sort(rows: MutArray[i32]):
    """Sorts each row where it lies, comparing even and odd neighbours by turns."""
    row = rows[block.idx.x]
    n = len(row)
    for phase in range(n):
        for i in range(2 * thread.idx.x + phase % 2, n - 1, 2 * block.dim.x):
            if row[i] > row[i + 1]:
                row[i], row[i + 1] = row[i + 1], row[i]
        block.sync()  # needed


@example(odd_even_sort)
def odd_even_sort_case(rng):
    rows = integers(rng, 1000, 2, 71)
    return Case(odd_even_sort[2], (rows,), expect(rows, np.sort(rows)))


@rt.kernel(block=THREADS)
def rank_sort(x: Array[i32], out: MutArray[i32]):
    """Puts each element after all that are less, or equal and earlier."""
    i = thread.index_1d()
    if i >= len(x):
        return
    mine, rank = x[i], 0
    for j in range(len(x)):
        other = x[j]
        if other < mine or (other == mine and j < i):
            rank += 1
    out[rank] = mine


@example(rank_sort)
def rank_sort_case(rng):
    x, out = integers(rng, 50, 2, 150)
    return Case(rank_sort.over(150), (x, out), expect(out, np.sort(x)))


@rt.kernel(block=THREADS)
def merge_path(a: Array[i32], b: Array[i32], out: MutArray[i32]):
    """Each thread searches its diagonal, and merges the next few outputs."""
    items = 4
    k = min(thread.index_1d() * items, len(out))
    lo, hi = max(0, k - len(b)), min(k, len(a))
    while lo < hi:
        mid = (lo + hi) >> 1
        if a[mid] <= b[k - 1 - mid]:
            lo = mid + 1
        else:
            hi = mid
    i, j = lo, k - lo
    while i + j < min(k + items, len(out)):
        if j >= len(b) or (i < len(a) and a[i] <= b[j]):
            out[i + j] = a[i]
            i += 1
        else:
            out[i + j] = b[j]
            j += 1


def merge_case(rng, launch):
    a, b, out = np.sort(integers(rng, 200, 290)), np.sort(integers(rng, 200, 333)), np.zeros(623, i32)
    return Case(launch, (a, b, out), expect(out, np.sort(np.concatenate([a, b]))))


@example(merge_path)
def merge_path_case(rng):
    return merge_case(rng, merge_path.over(rt.cdiv(623, 4)))


def count_before(run, key, or_equal):
    lo, hi = 0, len(run)
    while lo < hi:
        mid = (lo + hi) // 2
        if run[mid] < key or (or_equal and run[mid] == key):
            lo = mid + 1
        else:
            hi = mid
    return lo


@rt.kernel(block=THREADS)
def merge_by_rank(a: Ascending[i32], b: Ascending[i32], out: MutArray[i32]):
    """Each element goes to its own index plus its rank in the other run."""
    i = thread.index_1d()
    if i < len(a):
        out[i + count_before(b, a[i], False)] = a[i]
    if i < len(b):
        out[i + count_before(a, b[i], True)] = b[i]


@example(merge_by_rank)
def merge_by_rank_case(rng):
    return merge_case(rng, merge_by_rank.over(333))


@rt.kernel(block=THREADS)
def radix_sort_block(keys: MutArray[u32], bits: int):
    """Sorts each block's keys by one stable split for each bit, placed by a scan."""
    staged = block.shared(THREADS, u32)
    t, i = thread.idx.x, thread.index_1d()
    key = keys[i] if i < len(keys) else u32(0xFFFFFFFF)
    for bit in range(bits):
        one = int((key >> bit) & 1)
        ones_before = block.scan(one, inclusive=False)
        zeros = THREADS - block.sum(one)
        staged[zeros + ones_before if one else t - ones_before] = key
        block.sync()  # needed
        key = staged[t]
    if i < len(keys):
        keys[i] = key


@example(radix_sort_block)
def radix_sort_block_case(rng):
    keys = integers(rng, 16, 200, dtype=u32)
    return Case(radix_sort_block.over(200), (keys, 4), expect(keys, sorted_chunks(keys, THREADS)))
