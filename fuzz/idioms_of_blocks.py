"""Safe uses of barriers, with the places where one change breaks them. `kernels.py` says what the names stand for."""

BARRIERS = [
    """
    s[$own] = t
    $sync
    acc += s[$other]
    """,
    """
    $loop
        s[@own] = k
        $sync
        acc += s[$other]
        $sync
    """,
    """
    $loop
        $sync
        s[$own] = k
        $sync
        acc += s[$other]
    ?{block.sync();pass}
    s[$own] = 1
    """,
    """
    s[$own] = t
    ?{block.sync();pass}
    $loop
        block.sync()
    acc += s[$other]
    """,
    """
    s[$own] = t
    for k in range(?{max(n, 1);n;m;len(z);x[0] % 2;1, n;2, 2}):
        block.sync()
    acc += s[$other]
    """,
    """
    s[$own] = t
    if @uniform:
        block.sync()
    if ?{@uniform;$uniform;not (@uniform);True}:
        acc += s[$other]
    """,
    """
    s[$own] = t
    if $agreed:
        $sync
        acc += s[$other]
    else:
        $sync
        acc += s[$other]
    """,
    """
    if $agreed:
        return
    s[$own] = t
    block.sync()
    acc += s[$other]
    """,
    """
    $loop
        s[$own] = k
        block.sync()
        ?{pass;acc += s[$other]}
        if $agreed:
            $leave
        acc += s[$other]
        block.sync()
    s[$own] = 2
    """,
    """
    $loop
        block.sync()
        if $varying:
            ?{continue;break;return}
        s[@own] += 1
    block.sync()
    acc += s[$other]
    """,
    """
    for k in $range:
        s[@own] = k
        if $agreed:
            ?{block.sync();pass}
            break
    else:
        $sync
    acc += s[$other]
    """,
    """
    for j in range($turns):
        s[@own] = j
        ?{block.sync();pass}
        $loop
            acc += s[$other] if k {>;>=} 0 else 0
            block.sync()
        ?{block.sync();pass}
    """,
    """
    for j in range($count):
        for k in range($turns):
            block.sync()
            s[(t + k + j) % T] = k
            if $agreed:
                $leave
            ?{pass;acc += s[t]}
    """,
    """
    for k in range(2):
        if ?{k == n % 2;k == t % 2;k == int(t < n)}:
            block.sync()
    """,
    """
    u = ?{n;t;x[i]}
    $loop
        if u > 1:
            block.sync()
        u = ?{u - 1;u + t;t;x[t]}
    """,
    """
    if $agreed:
        u = 1
    if u == 1:
        block.sync()
    """,
    """
    for k in range(3):
        if $agreed:
            break
    for _ in range(k):
        block.sync()
    """,
    """
    assert {n >= 0;t < T;w != 7;x[i] < 99;n < 3 or m < 9}
    if ?{t < T;t < w;t <= n}:
        $barrier
    """,
]

BUFFERING = [
    """
    for k in range($count):
        s[?{k % 2;k % 1;k // 2 % 2;k * 2 % 2;(k & 1);n % 2} * T + t] = k
        $sync
        acc += s[?{k % 2;(k + 1) % 2;0} * T + $other]
    """,
    """
    $loop
        s[u * T + t] = k
        block.sync()
        acc += s[u * T + $other]
        if ?{False;$uniform}:
            continue
        u = ?{{1 - u;u ^ 1;(u + 1) % 2;(u + 1) % 3;int(not u)};u;u | 1;(u + 2) % 2;(u + n) % 2}
    """,
    """
    source, target = s, ?{r;s}
    $loop
        target[t] = source[$other]
        $sync
        source, target = ?{target, source;target, target;source, source}
    acc += {s;r;source}[$other]
    """,
    """
    for k in range($count):
        target = s if k % 2 ?{== 0;>= 0;== t % 2} else r
        target[t] = k
        block.sync()
        acc += target[$other]
    """,
    """
    for k in range(0, 2 * n, ?{1;2;max(m, 1)}):
        s[k % 2 * T + t] = k
        if ?{True;k != 1;k < n}:
            block.sync()
        acc += s[k % 2 * T + $other]
    """,
    """
    s[t] = t
    block.sync()
    u = {T // 2;T // 2;n;min(w, T) // 2}
    while u > 0:
        if t ?{<;<=} u:
            s[t] += s[t + ?{u;1;u - 1;u // 2}]
        $sync
        u {//= 2;>>= 1}
    acc += s[0]
    """,
    """
    u = 1
    while u < {T;T;min(w, T);n}:
        v = int(s[t - u]) if t >= u else 0
        $sync
        s[t] += v
        $sync
        u {*= 2;<<= 1;+= u}
    """,
    """
    u = 1
    while u < T:
        if t % (?{2 * u;u;2}) == 0:
            s[t] += s[t + u]
        $sync
        u *= 2
    """,
    """
    for k in range({2;n % 3}):
        j = t ^ (?{1 << k;k + 1;1 << t % 2})
        if j ?{>;!=;>=} t:
            s[t], s[j] = s[j], s[t]
        $sync
    """,
    """
    $loop
        if t % 2 == ?{k % 2;k % 2 or t == 1;t % 2}:
            s[t], s[t + 1] = s[t + 1], s[t]
        $sync
    """,
    """
    for j in range(t, {2 * T;T + n;w % (3 * T)}, ?{T;T - 1;T // 2;max(n, 1)}):
        s[j] = j
        ?{pass;block.sync()}
    $sync
    acc += s[$other + {0;T}]
    """,
]

FLAGS = [
    """
    if t == ?{0;t;t // 2 * 2}:
        s[0] = {n;x[B];1}
    $sync
    if s[?{0;t;t % 2}] > 0:
        ?{pass;s[0] = 0;atomic.store(s, 0, 0)}
        block.sync()
    """,
    """
    if t == 0:
        s[0] = n
    block.sync()
    while s[0] > 0:
        $sync
        if t == 0:
            s[0] -= 1
        $sync
    """,
    """
    for k in range(3):
        if $varying:
            atomic.{add;or_;max}(s, 0, 1)
        $sync
        u = int({s[0];atomic.load(s, 0)})
        $sync
        if u > {0;1;2}:
            break
    """,
    """
    u = int(?{x[0];atomic.add(c, 0, 1);atomic.load(c, 0);atomic.exchange(s, 0, 1);a[i]})
    atomic.add(c, 0, 1)
    if u {> 0;% 2 == 0}:
        block.sync()
    """,
    """
    mine = thread.local(2, i32)
    mine[?{0;t % 2}] = ?{n;t}
    if mine[0] > 0:
        block.sync()
    """,
    """
    u = int(?{{block.sum(t);block.max(x[i]);block.broadcast(t, n % T);block.min(t)};block.scan(1);$warp_value})
    if u {% 2 == 0;> 1;> 33}:
        $barrier
    """,
    """
    u = block.scan(?{1;t % 2;x[i] % 2;m;1 - 2 * (t % 2)}, inclusive={True;False})
    s[(u + T) % len(s)] = t
    """,
    """
    if t == ?{block.broadcast(x[i] % T);x[i] % T;block.scan(1) - 1;block.max(t);block.min(x[i]) % T}:
        s[0] = t
    """,
    """
    if ?{t == 0;thread.idx.x == 0;t <= 1;t * (t - 1) == 0;t % (T - 1) == 0;t < n;u8(t * 128) == 0}:
        s[1] = t
    elif t == 1:
        s[?{2;1;n}] = t
    """,
]

# These need whole warps.
WARPS = [
    """
    s[t] = t
    ?{warp.sync();pass;acc += warp.shuffle_xor(t, 1);acc += warp.any(t > 3)}
    acc += s[?{{t ^ 1;t ^ 31;t // 32 * 32;t - t % 32 + (t + 1) % 32};(t + 1) % T;T - 1 - t;t ^ 32;0}]
    """,
    """
    if ?{{t < 32;t // 32 == 1;warp.index() == 0;t >= 32;$uniform};t < 16;t <= 32;t % 32 == 0;thread.idx.y == 0;t < w}:
        {warp.sync();acc += warp.shuffle(t, 0);acc += warp.sum(t);acc += warp.any(t > n)}
    """,
    """
    if t < ?{32;T}:
        for k in rt.unroll((16, 4)):
            v = int(s[t + k])
            ?{warp.sync();pass}
            s[t] = v
            ?{warp.sync();pass}
    """,
    """
    if warp.lane() ?{== 0;< 2;% 16 == 0}:
        s[?{warp.index();0;t // 64;thread.idx.y}] = t
    ?{block.sync();warp.sync()}
    acc += s[?{t // 32;0}]
    """,
    """
    for k in range(?{{warp.index() + 1;n % 3;t // 32};t // 16 % 2 + 1;t // 33}):
        s[t] = k
        ?{warp.sync();block.sync();pass}
        acc += s[t ^ 2]
        ?{warp.sync();pass}
    """,
    """
    u = int(?{{warp.shuffle(x[i], 0);warp.sum(t);warp.ballot(x[i] > 3)};warp.shuffle_xor(t, 1);warp.shuffle(t, t)})
    if u % 3 == 0:
        ?{warp.sync();block.sync()}
    """,
    """
    s[?{warp.shuffle_xor(t, 1);warp.shuffle_down(t, 1);warp.shuffle(t, 0);warp.shuffle(t, t // 2);warp.lane()}] = t
    """,
    """
    if warp.lane() == 0:
        u = int(atomic.add(c, 0, ?{32;31;16}))
    a[warp.shuffle(u, ?{0;1;t}) + ?{warp.lane();t}] = t
    """,
    """
    s[t] = t
    if t < 32:
        warp.sync()
    if ?{t < 32;True;t > 30}:
        acc += s[t ^ 1]
    """,
    """
    a[?{t // 32 * 32 + B * T;B * T;t // 32 * 32} + warp.scan(?{1;t % 2})] = t
    """,
]
