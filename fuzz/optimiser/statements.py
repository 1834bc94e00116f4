"""The insides of kernels. Statements gather elements in `v` and integers in `u`, and stores write those out.

`$take` starts a statement that adds to `v`. `$k` is the counter of a loop around it, and `@turn` that of a new loop.
`$number` and `$tame` are random integer expressions. `...` stands for more statements.
"""

RULES = {
    "source": "{x;x;y;table}",
    "note": "{u +=;u ^=;u = u * 31 +}",
    "step": "{2;3;4;s}",
    "narrow": "{u8;i8;u16;i16;u32;i32;u32;i32;u64;i64}",
    "part": "{0;1;K - 1;?{K - 1;K;K + 1};$k % K}",
    "offset": "{1;1;2;4;m;m;s;$k;h}",
    "divisor": "{2;3;4;7;-2;-3;m;m;s;s;n;h;(m - 1);len(table);$k + 1}",
    "test": "{i % 2 == 0;i % 4 == 3;i & 4;i > 0;i < n // 2;i == n - 1;i != m;m > 0;h > n;t == 0;t < 3;block.idx.x == 0;"
    "p[i] % 2 == 0;p[i] > 3;x[i] != y[i];x[i] == v;$k == 1;$k > i % 3;u % 3 == 0;$number {<;<=;==;>=} $number}",
    "count": "{2;3;4;K;s;s;i % 4;min(n, 5);len(table);min(max(m, 0), 4);min(h, 3);int(p[i]) % 4;i % 8 - 3}",
    "range": "{range($count);range($count);range(len(table) ?{+ 0;+ 1});range(-1, 2);range(1, $count + 1);"
    "range($count - ?{1;0}, -1, -1);range($count, 0, {-1;-2;-s});range(0, len(table), {2;s;?{s;m}});"
    "range(0, 3 * (m % 7 - 3), m % 7 - 3 or 1);range(h, h + 3);range(h, h - 3, -1);range(0, h, h // 3 or 1);"
    "range(i, min(i + 3, n));range(max(i - 2, 0), i + 1);range(i % 3, 6, s);reversed(range($count));"
    "range(2**31 - 2, 2**31 + 1);range(0, 2**31 - 1, 2**30);range(i, 8, h or 1 if h >= 0 else 1)}",
    "probed": "{q;q;q;q + $k;q - i;$tame}",
    "index": "{$number;$number;$k;i + $offset;i - $offset;i * $step + $k;int(p[i]);u}",
}

PLAIN = [
    *["$take x[i]"] * 3,
    *["$take y[i]"] * 2,
    "v = x[i] $plus y[i]",
    "$take x[i] if $test else y[i]",
    "$take halo[i]\n$take halo[i + 1]\n$take halo[i + ?{2;3}]",
    "$take {table[0];x[0];table[-1];x[-1];table[$k % 4]}",
    "$note int(p[i])",
    "$note i",
]

NEIGHBOURS = [
    "if i ?{>;>=} 0:\n    $take x[i - 1]",
    "if i + @offset $below {len(x);n}:\n    $take x[i + @offset]",
    "if ?{0 <= i - @offset;i - @offset} < len(x):\n    $take x[i - @offset]",
    "$take x[i - 1] if ?{i;i >= 0} else y[i]",
    "$take x[max(i - $offset, ?{0;-1})]",
    "$take x[min(i + $offset, {n;len(x)} - ?{1;0})]",
    "$take x[(i {+;-} $offset) % ?{n;(n + 1)}]",
    "$take x[{n - ?{1;0} - i;len(x) - 1 - i;i // 2;i >> 2;i // s;i & ~3;i % s;i - i % K;?{i & -2;i | 1;i ^ 1}}]",
    "$take halo[i + {1;2;$k % 3;?{i % 3;m;s}}]",
    "if i > 0 ?{and;or} x[i - 1] != x[i]:\n    $note 1",
]

_USES = [
    "$note j",
    "$note j",
    "$take @source[j % ?{len(@source);(len(@source) + 1);m;-len(@source)}]",
    "$take @source[min(max(j, ?{0;-1}), len(@source) - ?{1;0})]",
    "$take @source[max(0, ?{min(j, len(@source) - 1);j})]",
    "$take table[j & ?{3;15;-4;m}]",
    "$take table[{abs(j) % 4;j % 8 // 2;(j >> 62) + 2;j % -4 + ?{3;4};j - j // 4 * 4;-(j % -3)}]",
    "if ?{0 <= j;-1 <= j;j} $below len(@source):\n    $take @source[j]",
    "if j < 0 ?{or;and} j $beyond len(@source):\n    $note j\nelse:\n    $take @source[j]",
    "if {u64;u32;?{u64;u8;i32}}(j) < len(@source):\n    $take @source[j]",
    "if j < 0:\n    j {= -j;+= len(x);= 0}\nif j < len(x):\n    $take x[j]",
    "if 0 <= j $below len(far):\n    $take far[j]",
    "if 0 <= j < len(tall):\n    $take tall[j, $part]",
    "$take far[j % len(far)]\n$note j % len(far)",
    "if 0 <= j < tall.size:\n    $take tall.reshape(-1)[j]",
]
ARITHMETIC = [
    *(f"j = int($index)\n{use}" for use in _USES),
    "j, rest = divmod(int($index), int($divisor))\n$note j\n$note rest",
    "$note int((i - {0;m;n;n // 2;h}) {//;%} ($divisor))",
    "$note int((i * {m;h;s;65536;2**24}) {//;%;>>} {2;3;7;s})",
    "$note (i - {0;5;m}) {<<;>>} {1;24;28;31;32;63;s;?{s;m};i % 40}",
    "$take far[{i + ?{abs(h) // 2;h};len(far) - ?{1;0} - i;i * {65536;2**24}}]",
]

NARROW = [
    "$take x[$narrow(i)]",
    "$take probe[bias + int(@narrow(i) {+;-;*} @narrow({5;120;m;h}))]",
    "$take probe[bias + int({i8;u8;u16;u32}({i + 100;i - 5;i * 9;i * 2**24;-i}))]",
    "$take x[@narrow(i) + @narrow({0;?{0;1};m;h;120})]",
    "small = @narrow(i) {+;-;*} @narrow({1;100;127;m;h})\nif ?{0 <= small;small} < len(x):\n    $take x[small]",
    "small = $narrow($index)\n$take table[small % {4;len(table)}]\n$note int(small)",
    "if i + 100 < len(x) + 100:\n    $take x[$narrow(i + 100) - 100]",
    "small = @narrow(i) - @narrow(1)\nif small $below n:\n    $take halo[int(small) + 1]",
    "$note int(@narrow($index) {//;%;>>;*} @narrow({3;s;m;-1}))",
]

LOADED = [
    "$take x[p[i]]",
    "$take x[p[p[i]]]",
    "j = int(p[i])\nif ?{0 <= j;j} $below len(x):\n    $take x[j]",
    "if p[i] < len(y):\n    $take y[p[i]]",
    "$take table[p[i] {% 4;& 3;% len(table)}]",
    "for @turn in range(int(p[i]), min(int(p[i]) + 2, len(x) ?{+ 0;+ 1})):\n    $take x[@turn]",
    "unused = x[{p[i];i + ?{0;1}}]",
]

_ROW = "{starts[i], starts[i + 1];int(starts[i]), int(starts[i + 1]) ?{+ 0;+ 1}}"
GATHERS = [
    *[f"for @turn in range({_ROW}):\n    $take {{x[@turn];y[@turn] $plus x[p[@turn]];x[p[p[@turn]]]}}"] * 2,
    f"for @turn in range({_ROW}{{, 2;, s;, 1}}):\n    {{$note int(p[@turn]) // m;$take x[@turn] if $test else v}}\n"
    "    $take table[p[@turn] % ?{8;9}]",
    f"for @turn in range({_ROW}):\n    {{atomic.add(bins, p[@turn] % ?{{8;9}}, 1);$take table[u % 9]}}\n    $note 1\n"
    "    $take x[@turn]",
    "for @turn in range({0;i % 4;m - 1;i}, min({n;i + 19}, {n;24}), {s;s + 1;3}):\n    $take x[{@turn;p[@turn]}]",
    "for @turn in range(min(n, {5;9;16})):\n    $take {x[p[@turn]];x[@turn] $plus y[i];wide[@turn * K + $part]}",
    "for @turn in range(h, h + 11 * s, s):\n    $take {far[@turn];table[p[@turn % n] % 8]}",
    "atomic.add(bins, {p[i] % 8;p[i] % len(bins);i & 7}, 1)",
]

VIEWS = [
    "for item in {x[i : i + 2];halo[i : i + 3];wide[K * i : K * i + K];rows[i];rows[i, ::-1];table[::s]}:\n"
    "    $take item",
    "$take {halo[1:][i];halo[?{2;3} :][i];x[::-1][i];wide[::K][i];wide[1::2][i];x[i:][0];x[: i + 1][-1];x[m:][i // 2]}",
    "$take {rows[i][$part];rows[i, $part];rows.T[$part, i];rows[:, $part][i];rows.reshape(-1)[K * i + $part]}",
    "$take wide.reshape({-1;n}, K)[i, $part]",
    "piece = {x[i : i + s];wide[i * K :][:K];halo[i:][1:3]}\nfor @turn in range(?{len(piece);3}):\n"
    "    $take piece[@turn]",
    "for left, right in zip(rows[i], table):\n    $take left $plus right",
    "chosen = x if $test else {y;halo;table}\nif i $below len({chosen;chosen;x}):\n    $take chosen[i]",
    "for @turn in {range(K);rt.unroll(range(K));range(K - 1, -1, -1)}:\n"
    "    $take {wide[K * i + @turn];rows[i, @turn];wide[@turn * n + i]}",
]

RECORDS = [
    "$take items[i].a",
    "$take items[i].b\n$take items[i].a\n$note int(items[i].c)",
    "item = items[{i;i;n - 1 - i;p[i];i + ?{0;1}}]\n$take item.a $plus item.b\n$note int(item.c)",
]

LOOPS = [
    *["for @turn in $range:\n    ..."] * 3,
    "for @turn in $range:\n    $take @source[@turn]",
    "for @turn in $range:\n    if 0 <= i + @turn $below len(x):\n        $take x[i + @turn]",
    "for @turn in $range:\n    $note @turn {+ i;// 2;% 3;* i;// s}",
    "for @turn in $range:\n    if $test:\n        {break;continue}\n    ...",
    "for @turn in $range:\n    if $test:\n        break\n    ...\nelse:\n    ...",
    "@turn = 0\nfor @turn in range(len(table)):\n    if table[@turn] == x[i]:\n        break\n"
    "$take table[@turn ?{+ 0;+ 1}]",
    "@turn = 0\nwhile @turn $below {len(table);min(s, 4)}:\n    ...\n    $take table[@turn]\n    @turn += {1;2;s}",
    "@turn = len(table)\nwhile @turn ?{>;>=} 0:\n    @turn -= 1\n    $take table[@turn]",
    "@turn = 0\nwhile @turn < len(table):\n    @turn += 1\n    if $test:\n        continue\n"
    "    $take table[@turn - ?{1;0}]",
    "@turn = 1\nwhile @turn $below {len(table);i;n}:\n    $take {table[@turn];x[?{i - @turn;i + @turn}]}\n"
    "    @turn {*= 2;<<= 1}",
    "@turn = {i;len(table) - ?{1;0};abs(h)}\nwhile @turn > 0:\n    {$take x[@turn];$note @turn}\n"
    "    @turn {//= 2;>>= 3;//= s + 1}",
    "@turn = 1\nfor _ in range({3;33;s}):\n    @turn *= {2;3;s;m}\n$note @turn\n$take table[@turn % 4]",
    "@turn = {0;i;h}\nfor _ in range($count):\n    if $test:\n        @turn += {1;s;m;2**30}\n$note @turn\n"
    "if @turn < len(x):\n    $take x[@turn]",
    "@turn = K * i\nfor _ in range(K):\n    $take wide[@turn]\n    @turn += ?{1;2}",
    "low, high = 0, len(@source)\nwhile low < high:\n    middle = (low + high) {// 2;>> 1}\n"
    "    if (@source[middle] == v) != (middle < i):\n        low = middle + 1\n    else:\n        high = middle\n"
    "$take @source[?{max(low - 1, 0);low;low - 1}]",
    "low, high = 0, len(far) - ?{1;0}\nwhile low <= high:\n    middle = (low + high) // 2\n    v = far[middle]\n"
    "    if middle < h + i:\n        low = middle + 1\n    else:\n        high = middle - 1\n$note low",
]

BRANCHES = [
    *["if $test:\n    ..."] * 2,
    *["if $test:\n    ...\nelse:\n    ..."] * 2,
    "if $test {and;or} $test:\n    ...\nelif not ($test):\n    ...",
    "assert {i < len(y);m != 0;s > 0;h < 2**31;i + m >= 0}\n...",
]

OWNED = [
    "io[i] $plus= {v;x[i];y[i]}",
    "$take io[i]",
    "io[i] = v\n$take x[i]",
    "{rout[i, $part];wout[K * i + $part]} $plus= v",
    "$take {rout[i, $part];wout[K * i + $part];made[i].a}",
    "made[i].{a;b} = v",
    "if $test:\n    io[i] = v\n    return",
]
"""Stores and loads of what a thread owns, which may stand in any loop or branch."""

_PROBE = "$take probe[bias + @probed]"
PROBING = [
    *[_PROBE] * 4,
    *["q = $tame"] * 3,
    "q {+=;+=;-=} {1;2;s;m;i;$k;t % 3}",
    "q {*= 2;//= 2;//= s;%= 7;%= n + 1;&= 12;|= 3;^= 1;>>= 1;= -q;= min(q, $tame);= max(q, $tame)}",
    "q, u = u % 64, q",
    "q = int({i8;u8;i8;u8;i16;u32;i32}({q;i;q * 9;q + 120;-q}) {+;-;*} {1;3;100;t})",
    "q = {q + h - h;(q + h) // 2 - h // 2;q * h // max(h, 1);min(q + h, 9);max(q - h, -9)}",
]
"""`q` is any small integer. A launch moves `bias` and the end of `probe` up to the bounds that were derived for it."""

_HOLDS = "{q;q;q;i;$k;$tame} {<;<;<=;>;>=;==;!=} {0;1;8;n;i;m;s;$tame}"
_TAME_RANGE = (
    "{$range;$range;range(q, q + {3;s});range(q % 5);range(min(q, 6));range(max(q, -2), 3);range(q, q - 7, -2)}"
)
AROUND_PROBES = [
    *[f"if {_HOLDS}:\n    ..."] * 2,
    f"if {_HOLDS}:\n    ...\nelse:\n    ...",
    f"if {{not ;;}}({_HOLDS} {{and;or;and not}} {_HOLDS}):\n    ...\nelse:\n    ...",
    f"ok = {_HOLDS}\n...\nif {{ok;not ok;ok and {_HOLDS};ok != (q > 1)}}:\n    {_PROBE}",
    f"if {_HOLDS}:\n    {{return;q = 0;q = $tame}}\n{_PROBE}",
    f"if $tame <= q < $tame:\n    {_PROBE}",
    *[f"for @turn in {_TAME_RANGE}:\n    ...\n{{pass;{_PROBE}}}"] * 2,
    f"for @turn in {_TAME_RANGE}:\n    {_PROBE}\n    q {{+=;-=}} {{1;2;s;m}}\n{{pass;{_PROBE}}}",
    f"for @turn in {_TAME_RANGE}:\n    if {_HOLDS}:\n        {{break;continue;q += 1}}\n    ...\n{_PROBE}",
    f"@turn = {{0;q % 8;t % 4}}\nwhile @turn {{<;<=}} {{8;s;min(q, 9)}}:\n    ...\n"
    f"    @turn += {{1;s}}\nq += @turn\n{_PROBE}",
    f"while q {{>;>=}} {{1;s;i + 1}}:\n    {_PROBE}\n    q {{//= 2;>>= 2;= q // 3 - 1}}\n{_PROBE}",
    f"q = max(q, 1)\nwhile q < {{16;n;i}}:\n    q {{*= 2;+= q + s;<<= 2}}\n    {_PROBE}\n{_PROBE}",
]

IN_PLANES = [
    *["$take A[row, col]"] * 3,
    "$take {B[row, col];A[row][col];A.T[col, row];flipped[col, row];x[row * w + col];"
    "A.reshape(-1)[i];A[::-1][row, col]}",
    "$take {A[row, 0];A[0, col];x[col];y[row];A[-1, col];x.reshape(r, w)[row, col];A[row // 2, col // 2]}",
    "if ?{0 <;0 <=} col $below w - 1:\n    $take A[row, col - 1]\n    $take A[row, col + 1]",
    "if row > 0 ?{and;or} row + 1 < r:\n    $take A[row - 1, col] $plus A[row + 1, col]",
    "$take A[max(row - 1, ?{0;-1}), min(col + $offset, w - ?{1;0})]",
    "$take A[(row + $offset) % r, (col - $offset) % ?{w;r}]",
    "for down in range(-1, 2):\n    for right in {range(-1, 2);(-1, 1)}:\n"
    "        if 0 <= row + down $below r and ?{0;-1} <= col + right < w:\n            $take A[row + down, col + right]",
    "for down in range({len(weights);3}):\n    for right in range(weights.shape[1]):\n"
    "        if 0 <= row + down - 1 < r and ?{0;-1} <= col + right - 1 $below w:\n"
    "            $take A[row + down - 1, col + right - 1] $plus weights[down, right]",
    "for down in range(len(weights)):\n    for right in range(weights.shape[1]):\n"
    "        $take A[min(row + down, r - 1), min(max(col + right - 1, 0), w - ?{1;0})] $plus weights[down, right]",
    "if row + 2 < r and col + 2 $below w:\n    for down in range(3):\n        for right in range(weights.shape[1]):\n"
    "            $take A[row + down, col + right] $plus weights[down, right]",
    "for @turn in range(min({w;len(square)}, 16)):\n    $take A[row, @turn] $plus square[@turn, col]",
    "for @turn in range(min(?{w;r}, 4)):\n    $take A[row, @turn] $plus B[@turn % r, col]",
]

IN_SOLIDS = [
    *["$take V[deep, row, col]"] * 2,
    "$take {V[deep][row][col];V[deep, row][col];V.reshape(-1)[i];V[0, row, col];V.T[col, row, deep]}",
    "if deep + 1 $below d:\n    $take V[deep + 1, row, col]",
    "$take V[deep, max(row - 1, 0), min(col + 1, w - ?{1;0})]",
]

_ONE_OF_A_FEW = "wout[K * i + {0;1;K - 1;(m & 1);(m & 1)}]"
_CHURN = "for _ in range(12):\n    v = v $times v $plus E(3)\n"  # enough work that LLVM vectorises across threads
_INTERLEAVED = (
    f"{{wout[K * i] = v;wout[K * i + (m & 1)] = wout[K * i] $plus v}}\nv = {_ONE_OF_A_FEW}\n{_CHURN}"
    f"{_ONE_OF_A_FEW} = v\n{{pass;pass;wout[K * i + (m & 1)] = E(5)\nwout[K * i + 1] = E(7)}}"
)
STORES = [
    *["out[i] = v"] * 6,
    *[_INTERLEAVED] * 2,
    "io[i] $plus= v",
    "io[i] = io[i] $plus v\nout[i] = io[i]",
    "out[i] = v\nio[i] = x[i]",
    *["if $test:\n    out[i] = v"] * 3,
    "if $test:\n    out[i] = v\nelse:\n    {io[i] = v;out[i] = y[i]}",
    "out[i] = y[i]\n$take x[i]\nout[i] = v",
    "out[{n - 1 - i;len(out) - ?{1;0} - i}] = v",
    "if i + @offset $below len(out):\n    out[i + @offset] = v",
    "{wout[K * i + $part];wout[::K][i];rout[i, $part];out[::-1][i];out[i:][0];out[$narrow(i)]} = v",
    "{wout[K * i : K * i + K];rout[i];rout[i, :];rout[i, 1:];wout.reshape(-1, K)[i]} = v",
    "for part in {range(K);rt.unroll(range(K))}:\n    {rout[i, part] = rows[i, part];wout[K * i + part] = "
    "wide[K * i + part];wout[part * n + i] = x[i]} $plus v",
    "made[i] = {items[i];items[i]._replace(a=v);items[i]._replace(b=v, c=items[i].c + 1)}",
    "made[i].{a;b} = v\nmade[i].{a;b} $plus= x[i]",
    "made[i].b = v\nmade[i].a = items[i].b\nmade[i].c = i",
]
PLANE_STORES = [
    *["O[row, col] = v"] * 4,
    "O[row, col] $plus= v",
    "{O[row][col];O.T[col, row];turned[col, row];O[r - 1 - row, col];O[row, w - ?{1;0} - col];O[row, ::-1][col]} = v",
]
SOLID_STORES = ["U[deep, row, col] = v", "U[deep][row, col] $plus= v"]

_LEAVES = ["i", "i", "i", "i", "$k", "$k", "t", "int(n)", "m", "m", "s", "h", "len(x)", "block.idx.x", "int(p[i])"]
_LITERALS = ["1", "2", "3", "4", "8", "-1", "-5", "255", "65536", "2**24", "(2**31 - 1)", "2**31", "-(2**31)", "2**32"]
_OPERATIONS = [
    *("({} + {})", "({} + {})", "({} - {})", "({} - {})", "({} * {})", "({} * {})", "({} ^ {})", "({} & {})"),
    *("({} | {})", "min({}, {})", "max({}, {})", "({} // ({} or 2))", "({} % ({} or 3))", "({} // int($divisor))"),
    *("({} % int($divisor))", "({} >> {{1;5;31;s}})", "({} << {{1;2;23;31;s}})", "(-{})", "(~{})", "abs({})"),
    *("({} if i % 3 else {})", "int({} < {})", "int($narrow({}))", "rt.cdiv({}, {{4;s}})"),
]


def number(rng, depth, is_tame=False):
    """A tame one is small, unless a launch makes a scalar large."""
    if depth == 0:
        leaves, literals = ([*_LEAVES, *["q"] * 5], _LITERALS[:7]) if is_tame else (_LEAVES, _LITERALS)
        return rng.choice(leaves if rng.random() < 0.75 else literals)
    operands = number(rng, depth - 1, is_tame), number(rng, rng.randrange(depth), is_tame)
    return rng.choice([form for form in _OPERATIONS if not (is_tame and "<<" in form)]).format(*operands)


def run_of_accesses(rng, width, may_store):
    """Neighbouring elements, in or out of order, with repeats and gaps. A launch may make the two arrays one."""
    source, target = rng.choice([("wide[K * i + {}]", "wout[K * i + {}]"), ("rows[i, {}]", "rout[i, {}]")])
    if not may_store and rng.random() < 0.3:
        source = rng.choice(["halo[i + {}]", "table[{}]", "wide[2 * i + {}]", "wide[K * (i // 2) + 1 + {}]"])
    forms = [[f"$take {source}"]]
    if may_store:
        store, load = f"{target} = v $plus E({{0}})", f"$take {target}"
        forms = [[store], [f"{target} = {source}"], [f"$take {source}", store], [f"{target} $plus= v"], [load], *forms]
    lines = []
    for form in rng.choices(forms, k=rng.randint(1, 1 + 2 * may_store)):
        parts = list(range(width))
        if rng.random() < 0.4:
            parts = rng.choice([parts[::-1], rng.sample(parts, width), rng.choices(parts, k=width), parts[1:]])
        lines += [line.replace("{}", "{0}").format(part) for part in parts for line in form]
    if rng.random() < 0.4:
        intruders = [f"$take {source}", f"if $test:\n    $take {source}", "$note i // m"]
        intruders += [f"{target} = y[i]", f"$take {target}", f"if $test:\n    {target} = v"] * may_store
        lines.insert(rng.randrange(len(lines)), rng.choice(intruders).format("$part", "$part"))
    return "\n".join(lines)
