"""Grid barriers, ballots, tables, records and reshaped views. `kernels.py` says what the names stand for."""

RULES = {
    # A different number below G for each thread of the grid, and any such number.
    "spread": "{i;i;G - 1 - i;(i + 1) % G;(i + n) % G;(i + T) % G}",
    "far": "{(i + T) % G;G - 1 - i;0;G - 1;i // 2;(i + k) % G;x[i] % G}",
    "everywhere": "{n > 1;m < 0;n != m;x[0] > 2;len(z) > 1;k % 2 == 0;k < 1;k > 0;grid.dim.x > 1;i < G;b[0] > 3}",
    "by_block": "{B == 0;B % 2 == 1;B < n;x[B] > 3;block.any(x[i] > 6);block.broadcast(x[i]) > 3;i < T;b[B] > 3}",
    "rounds": "?{{n;n;2;3;m;len(z);x[0] % 4;n - 1};B + 1;x[B] % 3;(n + i) // G}",
    "round": "{for k in range($rounds):;for k in range($rounds):;for k in range($rounds, 0, -1):;"
    "k = -1\nwhile k + 1 < @rounds:\n    k += 1}",
    "gather": "?{grid.sync();block.sync();block.sync();pass;if $everywhere:\n    grid.sync();"
    "if $by_block:\n    grid.sync();for _ in range($count):\n    grid.sync();atomic.fence()}",
    "first": "?{{i == 0;B == 0 and t == 0;i == G - 1};t == 0;B == 0}",
}

GRID_BARRIERS = [
    """
    a[$spread] = 1
    $gather
    {acc += a[$far];a[$spread] = 2;atomic.add(a, $far, 1)}
    """,
    """
    s[$own] = 1
    {$gather;$sync}
    a[i] = s[$other]
    $gather
    acc += a[$far]
    """,
    """
    $round
        u = a[$far]
        $gather
        a[$spread] = u
        $gather
    """,
    """
    u, v = a, b
    $round
        for j in range(i, 2 * G + n, G):
            v[j] = u[{j + 1;j // 2;2 * G - j + n}]
        $gather
        u, v = ?{v, u;v, v}
    """,
    """
    $round
        a[k % ?{2;1} * G + $spread] = 1
        $gather
        acc += a[?{k;(k + 1)} % 2 * G + $far]
    """,
    """
    $round
        if ?{$everywhere;$by_block}:
            a[$spread] = 1
            $gather
        if ?{$everywhere;$by_block}:
            ?{grid.sync();pass}
            $leave
        acc += a[$far]
        $gather
    """,
    """
    u = 2 * G
    while u > 1:
        v = (u + 1) // 2
        for j in range(i, u - ?{v;v + 1}, G):
            a[j] += a[j + ?{v;1}]
        $gather
        u = v
    """,
    """
    for k in range(4):
        if $first:
            c[0] = 0
        $gather
        if x[i] > 4 + k:
            atomic.{add;or_;max}(c, 0, 1)
        $gather
        u = {c[?{0;B}];atomic.load(c, 0)}
        $gather
        if u == 0:
            break
    """,
    """
    for k in range(4):
        if $first:
            c[(k + 1) % ?{3;2}] = 0
        if x[i] > 4 + k:
            atomic.add(c, k % 3, 1)
        $gather
        if c[k % 3] == 0:
            break
    """,
    """
    if $first:
        b[0] = {n;B + 1;x[i] % 4;t}
    $gather
    a[{int(b[0]) + ?{i;t};int(b[0]) * ?{0;B} + G - i}] = 1
    if b[0] > 1:
        grid.sync()
    """,
    """
    if t == 0:
        b[B] = B * ?{T;1}
    $gather
    if b[?{0;B}] == 0:
        grid.sync()
    a[?{i;int(b[0]) + t;int(b[B]) + t}] = 1
    """,
    """
    $round
        if $first:
            c[0] = ?{0;k}
        $gather
        u = int(atomic.add(c, 0, 1))
        a[u] = 1
        $gather
        if i < c[0]:
            ?{acc += a[i];a[i // 2] = 2}
        $gather
    """,
    """
    u = int(atomic.add(c, 0, 1))
    $gather
    v = int(c[0])
    a[u] = 1
    a[v + i - ?{0;1}] = 2
    """,
    """
    $round
        a[i] = x[i + k]
        $gather
        u = block.{sum;max;min}({int;f32}(a[?{t;i;t + B}]))
        v = block.scan(int(x[?{t;i}]))
        $gather
        if {u;block.broadcast(v, T - 1)} % 3 == 0:
            $leave
    """,
]

TABLES = [
    "a[B * 8 + ?{(5, 2, 7, 0, 3, 6, 1, 4);(5, 2, 7, 5, 3, 6, 1, 4)}[?{t;t // 2;x[i]} % 8] + t // 8 * 8 * G] = 1",
    "a[?{4;3;1} * i + (2, 0, 3, 3, 0, 1, 3, 0)[{x[i];i % 8;(i + n) % 8}]] = 1",
    """
    for k in range({4;n % 5}):
        u, v = ((0, 0), (0, 1), (1, ?{0;2}), (?{1;2}, 1))[k]
        g[2 * B + u, 2 * t + v] = 1
    """,
    """
    for k in range(3):
        a[i * 6 + ((0, 1, 2), (5, 4, ?{3;6;7}), (2, 2, 2))[{i % 3;k;x[i] % 3}][{k;2;t % 3}]] = 1
    """,
    """
    if (0, 1, 1, 0, ?{1;2}, 0, 0, 1)[{t % 8;x[i]}] < 2:
        block.sync()
    """,
    """
    if i < 8:
        u, v = ((1, 0.5), (3, 1.5), (0, 2.5), (?{2;3}, 0.5), (7, 0.0), (6, 0.0), (4, 1.0), (-1, 9.0))[i]
        a[u + 1] = v
    """,
    """
    k = 0
    while (u := (4, 2, 1, 0)[k]) > 0:
        if t < u:
            s[t] += s[t + ?{u;1}]
        $sync
        k += 1
    """,
]

STRUCTURES = [
    "o[i].left = o[$far].?{right;left}",
    """
    o[$spread] = 1, 2
    $gather
    o[i].right = o[$far].?{left;right}
    """,
    """
    if $first:
        o[0].left, o[0].right = n, ?{0;t}
    $gather
    a[int(o[0].{left;right}) + ?{i;t}] = 1
    """,
    """
    a[atomic.add(o["left"], 0, 1)] = 1
    a[atomic.add(o[?{"left";"right"}], ?{0;B}, 1)] = 2
    """,
    """
    for k in range(o[?{0;t}].right % 3):
        o[i].?{left;right} = k
        $sync
    """,
    "g.reshape(-1)[?{$spread;i // 2;i * m + G}] = g[?{G + 4;0}, 0]",
    "a[: 4 * G].reshape({2, -1;-1, 2 * G})[{0;1;t % 2}, ?{i;t;i // 2}] = a[?{4 * G;2 * G} + t]",
    "g[:4, :G].T.reshape({-1;4 * G})[4 * i + ?{{1;3};4 * t}] = g[?{0;1}, $far]",
]

BALLOTS = [
    """
    j, lane = {x[i] > 2;t % 3 > 0;i < w}, warp.lane()
    v = warp.ballot(?{j;not j;x[i] > 4})
    u = int(atomic.add(c, 0, bits.popcount(?{v;v & 0xFFFF;v >> 1}))) if lane == 0 else 0
    u = warp.shuffle(u, 0)
    if j:
        a[u + bits.popcount(v & ?{(1 << lane) - 1;1 << lane;(1 << lane // 2) - 1;(1 << t % 16) - 1})] = 1
    """,
    """
    v = warp.ballot(x[i] > 1)
    for k in range({2;n}):
        j = x[i] > k
        u = warp.ballot(j)
        if j:
            a[(k * G + i) // 32 * 32 + bits.popcount(?{u;v} & (?{2;3} << warp.lane()) - 1) - 1] = 1
        v = u
    """,
]
