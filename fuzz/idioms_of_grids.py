"""Safe ways to share out arrays, with the places where one change breaks them. `kernels.py` says what the names are."""

ARITHMETIC = [
    "a[?{i;t;B;B + t;B * (T - 1) + t;t * grid.dim.x;B * n + t}] {=;+=} 1",
    "a[?{i;i + 1}] = {a;b;x}[?{i;i + 1;0;G - 1 - i;i ^ 1}]",
    "b[i] = a[{i;i + 1;G - 1 - i;0}] + x[{i;i + 1}]",
    "a[2 * i] = a[2 * i + ?{1;2;n;2 * n + 1;m + 2}]",
    "a[i + G] = a[?{i;i + 1;i + n;G - i}]",
    "a[G + (i - {1;3;n}) ?{* 1;// 2;% 3;>> 1;& -2;| 1;* m % G} + 8] = 1",
    "a[64 + ?{i - 3;abs(i - 3);max(i - 3, -1);min(i - 3, m);(i - 3) * (i - 3) % 64;-(3 - i) // 2}] = 1",
    "a[(i - {2;n;G}) % ?{G;(G - 1 or 1);T;max(w, 1)}] = 1",
    "a[G + (i - 2) % ?{-G;-T;(1 - G or 1);(m or 1)}] = 1",
    "a[i ^ ?{{1;3;n};t;i >> 1 << 1;i & 1;(i >> 1)}] = 1",
    "a[(i << ?{{1;2;n % 3};m;t % 2;64}) + {0;1}] = 1",
    "a[i // @tiny * ?{@tiny;2;n} + i % ?{@tiny;2}] = 1",
    "a[i % (n + 1) * ?{G;T;2} + i // ?{(n + 1);(n + 2)}] = 1",
    "a[(i & ?{3;1;2}) * G + (i >> ?{2;3})] = 1",
    "a[(i << 1 | ?{{0;1;t & 1};2;t & 3;n})] = 1",
    "a[128 + int({u8;i8}(i * ?{{1;3;5};64;128;32;w}))] = 1",
    "a[int(u8(i) {+ u8(250);- u8(3);* u8(3)}) ?{+ 0;// 2;& 254}] = 1",
    "a[int(u8(i) << u8(?{1;6;7;n + 3}))] = 1",
    """
    j = int($narrow(i * ?{1;h;2**14;2**30;2**7}))
    if 0 <= j < len(a):
        a[j] = 1
    """,
    """
    j = i * ?{2;h;2**62;2**63 - 1;h * h} + {0;n}
    if 0 <= j < len(a):
        a[j] = 1
    """,
    """
    if ?{i + 1 < 2;i + h < 1 + h;u32(i) - u32(1) > u32(2);i8(i * 64) == 0;u64(i - 2) > 9;i * h == 0}:
        a[0] = 1
    """,
    """
    if i ?{<;<=} n:
        a[i] = 1
    else:
        a[i + ?{0;-1;m;1} + 0 * n + (i == 0) * ?{0;2}] = 2
    """,
    """
    if i % 2 == 0:
        a[i // 2] = 1
    else:
        a[?{G - 1;G // 2;G - 2} - i // 2] = 2
    """,
    "a[i if $varying else ?{{i;i + G};G - i;0;i + 1}] = 1",
    "a[int(f32(i) * ?{2.0;0.5;0.9})] = 1",
]

STRIDES = [
    """
    if t ?{<;<=} w:
        a[8 * T + B * ?{w;T;n;(w - 1)} + t] = 1
    """,
    """
    for j in range(?{n;n + 1;3}):
        a[4 * G + i * {n;n;(n + 1);m} + j] = 1
    """,
    """
    row, column = i // 3, i % 3
    if column < n:
        a[4 * G + row * {m;n;(m + 2)} + column] = {1;a[4 * G + row * n + column]}
    """,
    """
    row, column = thread.index_2d()
    if column ?{<;<=} @width:
        a[(row * ?{@width;(@width - 1);W;m} + column) ?{+ 8 * G;% T}] = 1
    """,
    "g[?{thread.index_2d();thread.idx.y, thread.idx.x;B, thread.idx.x;i // 2, i % 2;i // 2, i % 1}] = 1",
    "g[B, t] = g[?{B, t;t, B;B, t + 1;B + 1, t;-1, t}]",
    "g[i, n] = g.T[?{n, i;i, n;n, 0;m + 2, i + 1}]",
    """
    row = g[?{i;t;i // 2}]
    row[{0;-1;n}] = row[{1;-2;t}]
    """,
    """
    column = g[{:, i;1:, i;::2, i;::-1, i}]
    column[{0;1;-1}] = ?{1;g[0, 0];g[1, t];g[-1, 1]}
    """,
    """
    part = a[i * ?{2;1;n} : i * 2 + 2 + 4 * G]
    part[0] = part[?{1;2}]
    """,
    "a[::2][i] = a[?{1::2;2::2;1::3;::1;n::2}][{i;i + 1;0}]",
    "a[: 2 * G][::-1][i] = a[?{i;i + 1;i + G;2 * G - 1}]",
    "a[-G - 2 + len(a) + i] = a[?{-2;-3;-1 - T + len(a);-4}]",
    """
    if i == 1:
        a[-1] = 1
    a[len(a) - 1 - i - ?{1;0;n}] = 2
    """,
    """
    target = a if $test else b
    target[i] = ?{1;a[i + 1];b[0]}
    """,
    """
    source, target = a, b
    for k in range($count):
        target[i] = source[?{i;i + 1;i ^ 1}]
        ?{pass;block.sync()}
        source, target = target, source
    """,
    """
    a[i] = 1
    block.sync()
    acc += a[?{B * T + $other;(i + 1) % G;0;t;i + 1}]
    """,
]

LOOPS = [
    """
    for j in {grid.stride(2 * G + n);range(i, 3 * G, ?{G;T;G - 1 or 1;max(w, 1)});range(2 * G + i, -1, ?{-G;-T;-1})}:
        a[?{j;j // 2;j + t}] += 1
    """,
    """
    j = i
    while j < {2 * G;G + n}:
        a[j] = 1
        j += ?{G;T;G + t % 2;max(n, 1)}
    """,
    """
    u = i * ?{4;3;n}
    for k in range({4;min(n, 4);x[i] % 5}):
        a[u + 8] = k
        if $test:
            {continue;pass;break}
        u += ?{1;2;m;k}
    """,
    """
    u = i
    $loop
        if ?{False;$varying;$uniform}:
            continue
        a[u] = 1
        u += ?{G;G - t;T}
        ?{pass;a[u - 1] = 2}
    a[u + ?{0;1;G}] = 3
    """,
    """
    u = t
    for k in range($count):
        block.sync()
        s[u % T] = k
        if ?{$uniform;$varying}:
            {u += 1;continue}
        u += {1;n;2}
    """,
    """
    u, v = i, i + ?{G;1;T}
    for k in range({$count;$uneven}):
        u, v = v, ?{u;u + 1;v}
    a[u] = 1
    """,
    """
    u = ?{2 * i + 1;i + 1;i}
    for k in range({3;n % 4}):
        a[u] = 1
        u {*= 2;<<= 1}
    """,
    """
    for k in range(i * 2, i * 2 + ?{2;3;n}):
        if $test:
            {break;pass}
    a[k ?{+ 0;+ t % 2;// 2 * 2;// 4}] = 1
    """,
    """
    u = ?{i;0;t}
    for k in range($count):
        u = i + k * G
    a[u % len(a)] = 1
    """,
    """
    for j in range(2):
        for k in range(?{2;3;n}):
            a[(i * 2 + j) * 2 + k] = 1
    """,
    """
    u = 4 * i
    for j in range(2):
        for k in range(?{2;n;j + 2}):
            a[u] = 1
            u += 1
        ?{pass;u += 1;u = 4 * i + 3}
    """,
    """
    for j in range(4 * i + 3, 4 * i - ?{1;2;n}, {-1;-2;-max(n, 1)}):
        a[j + 8] = 1
    """,
    """
    for j in range(3 * i, 3 * i + ?{3;4 * m}, m or 1):
        a[j + 16] = 1
    """,
    """
    small = {u8;i8}(i)
    for k in range(?{1;3;n}):
        a[128 + int(small)] = 1
        small += {127;128 - G % 128;85}
    """,
]

INDIRECT = [
    "a[?{p[i];x[i];q[i];p[t];p[i // 2];p[i] // 2;p[i] + i;p[x[i]];b[i];p[p[i] % G];p[i] * m % G;u8(p[i] * 64)}] = 1",
    "a[p[i]] = a[?{p[i];i;p[i + 1];p[i + G // 2] + 0}]",
    """
    for j in range(2):
        a[p[i] * ?{2;1;n} + j] = 1
    """,
    """
    for j in range(@starts[i], @starts[i + ?{1;2}] + ?{0;1}):
        a[j] += 1
    """,
    """
    for j in range(q[B] + t, q[B + ?{1;2}], ?{T;1}):
        a[j] = 1
    """,
    """
    if q[i] ?{{<;!=};<=;==} q[i + 1]:
        a[q[i + {0;1}]] = 1
    """,
    "a[q[i] ?{+ i;- i + G;+ t;+ i // 2}] = 1",
    """
    b[i] = ?{i;0;t}
    a[b[i]] = 1
    """,
    """
    s[t] = ?{i;B}
    block.sync()
    a[s[?{t;0;t // 2}]] = 1
    """,
    "a[{b;x}[?{0;i;B}] + i] = 1",
    """
    if t == 0:
        s[0] = 0
    for k in range(2):
        block.sync()
        u = int(s[0])
        block.sync()
        if t == 0:
            s[0] = 1
        r[u + t] = 1
        ?{pass;block.sync()}
    ?{pass;r[s[0] + t + T] = r[u + t + 1]}
    """,
]

ATOMICS = [
    """
    atomic.$update(a, {x[i];0;t}, 1, scope=$scope)
    ?{acc += atomic.load(a, 0);acc += a[0];a[i] = 0;a[i + 8 + T] = 0}
    """,
    """
    atomic.add({s;g[B]}, x[i] % 2, 1, scope="block")
    $sync
    acc += {s;g[B]}[t % 2]
    """,
    'atomic.add(a, ?{B;0;B + t % 2;t}, 1, scope="block")',
    """
    if $test:
        a[?{atomic.add(c, 0, 1);atomic.add(c, t % 2, 1);atomic.add(c, B, 1);atomic.add(c, 0, 0);$not_a_ticket}] = 1
    """,
    """
    u = {2;n;x[i] % 3;t % 3}
    j = int(atomic.add(c, 0, ?{u;1;u - 1;m}, scope=$scope))
    for k in range(u ?{+ 0;+ 1}):
        a[(j + k) ?{+ 4 * G;% G}] = 1
    """,
    """
    for k in range($count):
        a[G + atomic.add(c, 0, 1)] = 1
        ?{pass;atomic.sub(c, 0, 1);atomic.store(c, 0, 0);atomic.add(c, 0, m);atomic.min(c, 0, 1);atomic.add(c, 1, -1)}
    """,
    """
    a[atomic.add(c, 0, 1)] = 1
    {a;b}[atomic.add(c, ?{0;1;n % 2}, 1) + ?{0;1}] = 2
    ?{pass;acc += a[0];a[i] = 3}
    """,
    """
    j = int(atomic.add(c, 0, ?{1;64;2**30;h;128}))
    if 0 <= j < len(a):
        a[j] = 1
    """,
    """
    if t == 0:
        u = int(atomic.add(c, 0, ?{T;T - 1;n}))
    a[block.broadcast(u, ?{0;1}) + ?{t;t + t % 2;2 * t}] = 1
    """,
    """
    v = {x[i] % 3;int($varying)}
    j, total = block.scan(v, inclusive=?{False;True}), block.sum(?{v;v // 2;1})
    if t == @leader:
        u = int(atomic.add(c, 0, total))
    u = block.broadcast(u, ?{@leader;1})
    for k in range(?{v;1}):
        a[u + j + k] = 1
    """,
    """
    for k in range({1;2;n % 3}):
        if t == 0:
            s[0] = ?{atomic.add(c, 0, T);atomic.add(c, 0, 1);atomic.load(c, 0);atomic.add(c, B, T)}
        $sync
        a[s[0] + t] = 1
        $sync
    """,
    """
    for k in range({1;2;n % 3}):
        r[atomic.add(s, 0, 1) % (3 * T)] = 1
        $sync
        if t == 0:
            {s[0] = 0;atomic.store(s, 0, 0)}
        $sync
    """,
    """
    ?{r;a}[atomic.add(s, 0, 1)] = 1
    ?{pass;atomic.exchange(s, 0, 0)}
    """,
    """
    j = int(x[i]) % 4
    if atomic.compare_exchange(c, ?{j;j + t % 2;B}, 0, ?{{1;i + 1};0;i;t % 2}) ?{== 0;!= 0;<= 1}:
        a[?{j;j // 2;0}] = 1
        ?{pass;atomic.store(c, j, 0);atomic.sub(c, j, 1);atomic.compare_exchange(c, j, 1, 0)}
    """,
    """
    j = int(x[i]) % 4
    if atomic.{exchange;or_;max;add}(?{c;s}, j, ?{1;0;t % 2;m}) == ?{0;1;n}:
        a[j] = 1
    ?{pass;acc += a[j];atomic.and_(c, j, 0);atomic.xor(c, j, 1)}
    """,
    """
    a[i] = 1
    atomic.fence()
    if atomic.add(c, 0, 1) == G - 1:
        {acc += ?{b;a}[0];b[0] = 1}
    """,
]

RULES = {
    "width": "{w;n;W * grid.dim.x}",
    "leader": "{0;0;T - 1}",
    "starts": "?{q;x;p}",
    "not_a_ticket": "{atomic.max(c, 0, t);atomic.exchange(c, 0, t // 2);atomic.load(c, 0);atomic.xor(c, 0, 1);"
    "atomic.add(c, 0, 1) // 2;atomic.add(c, 0, t % 2);atomic.add(s, 0, 1)}",
}
