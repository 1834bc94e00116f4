"""Searches, shortest paths, components and PageRank."""

import numpy as np

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, grid, i32, thread
from tests.corpus.cases import Case, example, expect, floats, integers
from tests.corpus.sparse import to_csr

FAR = 1 << 20
TILE = 16


def adjacency(rng, n, degree):
    return rng.random((n, n)) < degree / n


@rt.kernel(block=128)
def bfs_expand(
    offsets: Array[i32],
    targets: Array[i32],
    frontier: Array[i32],
    levels: MutArray[i32],
    parents: MutArray[i32],
    queue: MutArray[i32],
    tail: MutArray[i32],
    depth: int,
):
    """Visits one level; the thread that claims a vertex records its parent and queues it."""
    i = thread.index_1d()
    if i >= len(frontier):
        return
    u = frontier[i]
    for e in range(offsets[u], offsets[u + 1]):
        v = targets[e]
        if atomic.compare_exchange(levels, v, -1, depth + 1) == -1:
            parents[v] = u
            queue[atomic.add(tail, 0, 1)] = v


@example(bfs_expand)
def bfs_expand_case(rng):
    edges, frontier = adjacency(rng, 400, 3), np.arange(150, dtype=i32)
    (levels, parents, queue), tail = np.full((3, 400), -1, i32), np.zeros(1, i32)
    levels[frontier] = 2
    found = np.flatnonzero(edges[frontier].any(0) & (levels < 0))

    def check():
        np.testing.assert_array_equal(np.sort(queue[: tail[0]]), found)
        np.testing.assert_array_equal(np.flatnonzero(levels == 3), found)
        assert edges[parents[found], found].all()

    return Case(bfs_expand.over(150), (*to_csr(edges)[:2], frontier, levels, parents, queue, tail, 2), check)


@rt.kernel(block=64)
def bfs_in_block(offsets: Array[i32], targets: Array[i32], sources: Array[i32], levels: MutArray[i32]):
    """A whole search from one source in each block, through two shared queues."""
    queues = block.shared((2, 512), i32)
    tail = block.shared(1, i32)
    level = levels[block.idx.x]
    if thread.idx.x == 0:
        queues[0, 0] = sources[block.idx.x]
        level[sources[block.idx.x]] = 0
        tail[0] = 0
    block.sync()
    size, depth = 1, 0
    while size > 0:
        for i in range(thread.idx.x, size, block.dim.x):
            u = queues[depth % 2, i]
            for e in range(offsets[u], offsets[u + 1]):
                if atomic.min(level, targets[e], depth + 1) > depth + 1:
                    queues[(depth + 1) % 2, atomic.add(tail, 0, 1)] = targets[e]
        block.sync()  # needed
        size = tail[0]
        depth += 1
        block.sync()  # needed
        if thread.idx.x == 0:
            tail[0] = 0
        block.sync()  # needed


def shortest_paths(lengths):
    paths = lengths.copy()
    np.fill_diagonal(paths, 0)
    for k in range(len(paths)):
        paths = np.minimum(paths, paths[:, k, None] + paths[k])
    return paths


@example(bfs_in_block)
def bfs_in_block_case(rng):
    edges, sources, levels = adjacency(rng, 150, 4), np.array([3, 90], i32), np.full((2, 150), FAR, i32)
    wanted = shortest_paths(np.where(edges, 1, FAR))[sources]
    return Case(bfs_in_block[2], (*to_csr(edges)[:2], sources, levels), expect(levels, wanted))


@rt.kernel(block=128)
def bellman_ford(src: Array[i32], dst: Array[i32], weight: Array[i32], distances: MutArray[i32]):
    """Each block relaxes every edge for its own source, until no thread improves a distance."""
    distance = distances[block.idx.x]
    changed = True
    while changed:
        improved = False
        for e in range(thread.idx.x, len(src), block.dim.x):
            through = atomic.load(distance, src[e]) + weight[e]
            if through < atomic.min(distance, dst[e], through):
                improved = True
        changed = block.any(improved)


@example(bellman_ford)
def bellman_ford_case(rng):
    edges, lengths, distances = adjacency(rng, 60, 4), integers(rng, 20, 60, 60) + 1, np.full((2, 60), FAR, i32)
    np.fill_diagonal(distances, 0)
    wanted = shortest_paths(np.where(edges, lengths, FAR))[:2]
    return Case(
        bellman_ford[2], (*np.array(edges.nonzero(), i32), lengths[edges], distances), expect(distances, wanted)
    )


def find_root(parent, v):
    while (above := atomic.load(parent, v)) != v:
        v = above
    return v


@rt.kernel(block=128)
def connected_components(edges: Array[i32], parent: MutArray[i32]):
    """Lock-free union-find: each edge hooks the larger of its roots under the smaller."""
    for e in grid.stride(len(edges)):
        a, b = edges[e]
        while True:
            a, b = find_root(parent, a), find_root(parent, b)
            if a == b or atomic.compare_exchange(parent, max(a, b), max(a, b), min(a, b)) == max(a, b):
                break


@example(connected_components)
def connected_components_case(rng):
    edges, parent, linked = integers(rng, 300, 280, 2), np.arange(300, dtype=i32), np.zeros((300, 300), bool)
    linked[edges[:, 0], edges[:, 1]] = True
    least = (shortest_paths(np.where(linked | linked.T, 1, FAR)) < FAR).argmax(1)

    def check():
        roots = parent
        for _ in range(9):
            roots = roots[roots]
        np.testing.assert_array_equal(roots, least)

    return Case(connected_components[2], (edges, parent), check)


@rt.kernel(block=128)
def pagerank_step(
    offsets: Array[i32], sources: Array[i32], share: Array[f32], rank: MutArray[f32], change: MutArray[f32], d: float
):
    """Pulls each vertex's rank from its in-edges, and totals how far the ranks moved."""
    v, n = thread.index_1d(), len(rank)
    moved = f32(0)
    if v < n:
        new = (1 - d) / n + d * sum(share[sources[e]] for e in range(offsets[v], offsets[v + 1]))
        moved = abs(new - rank[v])
        rank[v] = new
    moved = block.sum(moved)
    if thread.idx.x == 0:
        atomic.add(change, 0, moved)


@example(pagerank_step)
def pagerank_step_case(rng):
    incoming, (share, rank), change = adjacency(rng, 200, 4), rng.random((2, 200), f32), np.zeros(1, f32)
    wanted = 0.15 / 200 + 0.85 * incoming @ share
    check = expect((rank, change), (wanted, abs(wanted - rank).sum()))
    return Case(pagerank_step.over(200), (*to_csr(incoming)[:2], share, rank, change, 0.85), check)


@rt.kernel(block=(TILE, TILE))
def floyd_warshall_step(dist: MutArray[f32], n: int, k: int):
    """Lets paths pass through vertex k, in place; its own row and column cannot improve."""
    i, j = thread.index_2d()
    if i < n and j < n and i != k and j != k:
        through = dist[i * n + k] + dist[k * n + j]
        if through < dist[i * n + j]:
            dist[i * n + j] = through


@example(floyd_warshall_step)
def floyd_warshall_step_case(rng):
    dist = abs(floats(rng, 37, 37))
    wanted = np.minimum(dist, dist[:, 20, None] + dist[20])
    return Case(floyd_warshall_step.over(dist.shape), (dist.ravel(), 37, 20), expect(dist, wanted))
