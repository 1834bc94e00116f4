"""Values that loops carry through collectives, memory and each other. `kernels.py` says what the names stand for."""

CARRYING = [
    """
    u = t
    $loop
        u = ?{{u;T - 1 - u};block.broadcast(u);warp.shuffle(u, 0);block.min(u);warp.shuffle(u, t // 2)}
    a[B * T + u] = 1
    """,
    """
    u = t
    $loop
        if t == {0;1}:
            s[0] = u
        block.sync()
        u = ?{u;int(s[0]);int(s[0]) + t // 2}
        block.sync()
    a[B * T + u % T] = 1
    """,
    """
    u = int(t < {1;n})
    $loop
        v += {block.count(u > 0);block.sum(u)}
        u = {0;1 - u;u // 2}
    if v == {1;2;n}:
        a[?{i;0;B}] = 1
    """,
    """
    u = ?{{n;B};t;i}
    $loop
        u, v = {v, u + 1;u + v, k;block.broadcast(u), u;u * 2 + 1, u}
    if {u;v} % 2 == 1:
        block.sync()
    """,
    """
    u, v = 3 * i, 0
    while u + v < 3 * i + ?{3;4;n + 2}:
        a[u + v] = 1
        if x[v] > 3:
            u += ?{1;2}
        else:
            v += 1
    """,
    """
    for k in range({3;n}):
        if x[k] > 2:
            a[i * ?{max(n, 3);2;n - 1} + u] = 1
            u += ?{1;2;-1}
    """,
    """
    u = {x[i];int(x[i]);int(x[i]) * h;$narrow(x[i]) - $narrow(3)}
    if ?{0 <= u < n;u < n;0 <= u <= n}:
        v = i * n + u
        a[v + 8] = 1
    ?{pass;a[i * n + u + 8] += 1}
    """,
    """
    u = int(atomic.add(c, 0, 1))
    while u < 3 * T:
        a[u] = 1
        u = ?{int(atomic.add(c, 0, 1));int(atomic.add(c, 0, 1)) - 1;int(atomic.add(c, 1, 1));u + T}
    """,
    """
    for k in range({3;n;12}):
        v = {block.scan(k + 1, inclusive=False);block.scan(max(x[i] - k, 0));int(atomic.sub(c, 0, k)) % 8}
        if x[k] > {3;8}:
            u = v
            break
    a[?{i;u;u + t // 2}] = 1
    """,
    """
    u = ?{{min(max(int(x[i]) - 3, 0), 4);int(x[i]) % 3};min(int(x[i]) - 3, 4)}
    v = block.scan(u, inclusive=?{False;True})
    j = block.sum(u)
    j = block.broadcast(int(atomic.add(c, 0, j)) if t == 0 else 0)
    for k in range(u):
        a[3 * T + j + v + k] = 1
    """,
    """
    u = {n - m;w // 2;n % 2;m + 3}
    if u > 0:
        a[i // u * ?{u;(u - 1);n} + i % u] = 1
    """,
]
