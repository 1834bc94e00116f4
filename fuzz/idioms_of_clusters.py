"""Cluster barriers and distributed shared memory. `kernels.py` says what the names stand for."""

RULES = {
    # A different rank for each block of a cluster, and any rank.
    "partner": "?{{R;(R + 1) % C;C - 1 - R;(R + n) % C;(R - 1) % C};0;R // 2;x[B] % C}",
    "any_rank": "{R;(R + 1) % C;0;C - 1;(R + k) % C;x[i] % C;t % C}",
    "by_cluster": "{n > 1;m < 0;K == 0;K % 2 == 1;K < n;x[K] > 3;k % 2 == 0;k < 1;R < C;y[0, 0] > 0}",
    "by_rank": "{R == 0;B == 0;B % 2 == 1;R < n;x[B] > 3;block.any(x[i] > 6);y[R, 0] > 0;t == 0}",
    "laps": "?{{n;2;3;C;m;K + 1;x[K] % 3};R + 1;B + 1;x[B] % 3}",
    "lap": "{for k in range($laps):;for k in range($laps, 0, -1):;k = -1\nwhile k + 1 < @laps:\n    k += 1}",
    "meet": "?{cluster.sync();block.sync();block.sync();pass;if $by_cluster:\n    cluster.sync();"
    "if $by_rank:\n    cluster.sync();for _ in range($count):\n    cluster.sync();atomic.fence()}",
    "captain": "?{{R == 0 and t == 0;R == C - 1 and t == T - 1};t == 0;R == 0}",
    "near": '?{{"cluster";"device"};"block"}',
    # Where the cluster's part of a global array starts, and a different place in it for each of its threads.
    "base": "?{K * C * T;0;K * T}",
    "member": "{R * T + t;(R + 1) % C * T + t;C * T - 1 - R * T - t}",
}

CLUSTERS = [
    """
    y[$partner, $own] = i
    $meet
    {acc += y[$any_rank, $other];y[$partner, $own] = 2;atomic.add(y, ($any_rank, $other), 1)}
    """,
    """
    $lap
        u = y[$any_rank, $other]
        $meet
        y[$partner, $own] = u + i
        $meet
    """,
    """
    $lap
        y[$partner, k % ?{2;1} * T + $own] = i + k
        $meet
        acc += y[$any_rank, ?{k;(k + 1)} % 2 * T + $other]
    """,
    """
    y[R, $own] = i
    $sync
    acc += y[?{R;0;(R + 1) % C}, $other]
    """,
    """
    mine, theirs = y[?{R;0}], y[(R + 1) % C]
    $lap
        mine[t] = theirs[T + t] + i
        $meet
        mine, theirs = {mine, theirs;theirs, mine}
    """,
    """
    y.reshape(-1)[?{R * T + t;R * T + t // 2;t}] = i
    $meet
    acc += y.T[$other, $any_rank]
    """,
    """
    for j in range(4):
        y[$partner, ?{4;2} * t + j] = i + j
    $meet
    for j in range(4):
        acc += y[$any_rank, 4 * t + j] * j
    """,
    """
    a[$base + $member] = 1
    $meet
    acc += a[?{K;(K + 1)} * C * T + $any_rank * T + $other]
    """,
    """
    atomic.$update(y, ($any_rank, $other), 1, scope=$near)
    $meet
    acc += y[$any_rank, t]
    """,
    """
    atomic.add(a, ?{K;0;K // 2}, 1, scope=?{"cluster";"block"})
    $meet
    acc += a[K]
    """,
    """
    u = int(atomic.add(y, (?{0;R}, 0), 1, scope=$near))
    a[$base + u] = 1
    """,
    """
    u = int(atomic.add(y, (?{0;R}, 0), 1))
    y[1, 1 + u] = 1
    $meet
    y[1, int(y[?{0;1}, 0]) + 1 + R * T + t - ?{0;1}] = 2
    """,
    """
    if $captain:
        y[0, 1] = {n;K + 1;x[i] % 4;R}
    $meet
    a[int(y[?{0;R}, 1]) % 2 * G + ?{i;R * T + t}] = 1
    if y[?{0;R}, 1] > 1:
        cluster.sync()
    """,
    """
    if t == 0:
        y[R, 1] = ?{B;R;K} * T
    $meet
    a[int(y[$partner, 1]) + t] = 1
    """,
    """
    atomic.add(y, ($any_rank, 1), int(K == 0))
    $meet
    a[sum(int(y[j, 1]) for j in rt.unroll(range(C))) + ?{2 * K * C * T + i;i}] = 1
    """,
    """
    $lap
        y[R, t] = x[i + k]
        $meet
        u = block.{sum;max}(y[?{{0;t % C};R}, t])
        $meet
        if u % 3 == 0:
            $leave
    """,
    """
    if t == 0:
        y[R, 1] = ?{B;R;K}
    $meet
    if t < C and ?{R == 0;R < 2}:
        a[y[?{t;t // 2;0}, 1]] = 1
    """,
    """
    if $captain:
        b[K] = ?{K;0} * C * T
    $meet
    a[int(b[?{K;0}]) + $member] = 1
    """,
    """
    for k in range(4):
        if $captain:
            y[0, 0] = 0
        $meet
        if x[i] > 4 + k:
            atomic.or_(y, (?{0;R}, 0), 1)
        $meet
        u = y[?{0;R}, 0]
        $meet
        if u == 0:
            break
    """,
    """
    $lap
        if ?{$by_cluster;$by_rank}:
            y[$partner, t + 1] = k
            $meet
        if ?{$by_cluster;$by_rank}:
            $leave
        acc += y[$any_rank, $other + 1]
        $meet
    """,
    """
    for j in range(?{K;B}, n + 1, grid.dim.x * grid.dim.y // C):
        y[$partner, t] = j
        $meet
        a[j * C * T + ?{R * T + t;t}] = y[R, $other]
        $meet
    """,
]
