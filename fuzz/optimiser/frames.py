"""The outsides of kernels: how a thread finds its indices, and guards them.

Each gives every `...` indices that no other thread has: `i`, and with more axes `col`, `row` and `deep`. At `...` go
statements and then stores; `reads(...)` takes only statements, and `writes(...)` only stores.
"""

from typing import NamedTuple


class Family(NamedTuple):
    weight: float
    rank: int  # of the arrays
    grid_rank: int
    templates: list
    fit: str = "covers"  # the grid covers the arrays and more, covers them "exactly", or is of "any" size
    waits: bool = False


RULES = {
    "length": "{n;n;n;len(out);len(out);len(x);out.shape[0];out.size;min(len(x), len(out))}",
    "height": "{r;O.shape[0];len(A)}",
    "width": "{w;O.shape[1];A.shape[1]}",
    "depth": "{d;U.shape[0];len(V)}",
    "below": "?{<;<=}",
    "beyond": "?{>=;>;==}",
    "inside": "{i $below $length;i $below $length;i $below $length;i $below $length;?{0;-1} <= i $below $length;"
    "$length ?{>;>=} i;not i $beyond $length;i < len(x) ?{and;or} i < len(out);i + 1 <= $length ?{- 0;+ 1};"
    "not (i >= len(x) ?{or;and} i >= len(out));$length - i ?{>;>=} 0;i in range($length ?{+ 0;+ 1});"
    "?{0 <;0 <=} i $below $length - 1;i // 2 < ?{n;(n + 1)} // 2;i <= $length - ?{1;0};i < n ?{and;or} i < h;"
    "{u32;i32;u64}(i) $below $length;max(i, 0) < $length;(i < n) ?{&;|} (i < len(out))}",
    "outside": "{i $beyond $length;i $beyond $length;not i $below $length;i >= len(x) ?{or;and} i >= len(out);"
    "i < 0 or i $beyond $length;i > $length - ?{1;0};i < 1 or i $beyond $length - 1}",
    "in_plane": "{row $below $height and col $below $width;row $below $height and col $below $width;"
    "col < $width ?{and;or} row < $height;0 <= row $below $height and 0 <= col $below $width;"
    "?{0 <;0 <=} row $below $height - 1 and ?{1;0} <= col $below $width - 1;"
    "not (row $beyond $height or col $beyond $width);(row < r) ?{&;|} (col < w);col < w and row * w + col $below n}",
    "in_solid": "{deep $below $depth and row $below r and col $below w;col < U.shape[2] and row < U.shape[1] "
    "?{and;or} deep < $depth;0 < deep $below d - 1 and 0 < row < r - 1 and ?{0 <;0 <=} col < w - 1}",
    "place": "{row, col = thread.index_2d();row, col = thread.index_2d();"
    "col = block.idx.x * block.dim.x + thread.idx.x\nrow = block.idx.y * block.dim.y + thread.idx.y}",
    "flatten": "i = {row * w + col;row * w + col;col + row * O.shape[1];col * r + row}",
    "flatten_solid": "i = {(deep * r + row) * w + col;deep * (r * w) + row * w + col}",
    "neighbour": "{T - ?{1;0} - t;(t + 1) % ?{T;(T + 1)};max(t - 1, ?{0;-1});min(t + 1, T - ?{1;0});t // 2;0;"
    "(t + m) % T;(t + h) % T;t * s % T;int(u8(t * 77)) % T}",
    "tile": "tile = block.shared(?{T;max(T - 1, 1)}, E, fill=0)",
}

GUARDED = [
    *["i = $own\nif $inside:\n    ..."] * 6,
    *["i = $own\nif $outside:\n    return\n..."] * 3,
    "i = $own\nok = $inside\nif ?{ok;not ok}:\n    ...",
    "i = $own\nok = ?{False;True}\nif $inside:\n    ok = True\nif ok:\n    ...",
    "i = $own\ndone = $outside\nif done:\n    pass\nelse:\n    ...",
    "i = $own\nif i < len(x):\n    if i $below len(out):\n        ...",
    "i = $own\nassert {len(x) >= len(out);n <= len(out);len(x) == n}\nif $inside:\n    ...",
    "i = $own\nif i < n:\n    if i >= len(x):\n        raise ValueError\n    ...",
    "i = $own {-;+} {m;m;1;4;h}\nif ?{0 <= i;-1 <= i;i} $below $length:\n    ...",
    "i = $length - ?{1;0} - $own\nif i ?{>=;>= -1 +;!=} 0:\n    ...",
    "i = $own\nif i < n // 2:\n    ...\nelif i $below $length:\n    ...",
    "i = $own\nreads(...)\nif $inside:\n    writes(...)",
    "i = min($own, n - ?{1;0})\nreads(...)\ni = $own\nif $inside:\n    writes(...)",
    "i = $own * {2;s}\nif $inside:\n    ...",
    "for part in range({2;4}):\n    i = $own * 4 + part\n    if $inside:\n        ...",
    "for part in {range(2);rt.unroll(range(2))}:\n"
    "    i = (block.idx.x * 2 + part) * T + t\n    if $inside:\n        ...",
    "first = $own * @step\nfor i in range(first, ?{min(first + @step, $length);first + @step}):\n    ...",
]

BARE = ["i = $own\n...", "i = $own\n...", "i = $own\nassert $inside\n..."]

STRIDING = [
    *["for i in $striding:\n    ..."] * 4,
    "for i in range($own, $length ?{+ 0;+ 1}, grid.dim.x * T):\n    ...",
    "i = $own\nwhile i $below $length:\n    ...\n    i += grid.dim.x * T",
    "i = $own\nwhile True:\n    if i $beyond $length:\n        break\n    ...\n    i += grid.dim.x * T",
    "for i in range($length - ?{1;0} - $own, ?{-1;-2}, -grid.dim.x * T):\n    ...",
    "for i in $striding:\n    if $test:\n        {continue;continue;break;return}\n    ...",
    "for base in range(0, $length, grid.dim.x * T):\n    i = base + $own\n    if $inside:\n        ...",
    "for part in range(rt.cdiv(n, grid.dim.x * T)):\n"
    "    i = part * grid.dim.x * T + $own\n    if $inside:\n        ...",
    "count = 0\nfor i in $striding:\n    count += 1\n    reads(...)\n    u += count\n    writes(...)",
]

PLANES = [
    *["$place\nif $in_plane:\n    $flatten\n    ..."] * 4,
    "$place\nif row $beyond $height ?{or;and} col $beyond $width:\n    return\n$flatten\n...",
    "$place\nif row $below $height:\n    if col $below $width:\n        $flatten\n        ...",
    "$place\n$flatten\nok = $in_plane\nif ok:\n    ...",
    "$place\nrow, col = row - {0;1;m}, col - {0;1;m}\nif 0 <= row < r and ?{0;-1} <= col < w:\n    $flatten\n    ...",
]

BARE_PLANES = ["$place\n$flatten\n...", "$place\nassert $in_plane\n$flatten\n..."]

STRIDING_PLANES = [
    "$place\nfor row in range(row, $height, grid.dim.y * block.dim.y):\n"
    "    for col in range(thread.index_2d()[1], $width ?{+ 0;+ 1}, grid.dim.x * block.dim.x):\n"
    "        $flatten\n        ..."
]

FOLDED = [
    "i = $own\nif $inside:\n    row, col = {divmod(i, w);i // w, i % w;i // w, i - i // w * w}\n    ...",
    "i = $own\nrow, col = divmod(i, $width)\nif row $below $height:\n    ...",
    "i = $own\nif i $below O.size:\n    col, row = divmod(i, $height)\n    ...",
    "for i in $striding:\n    row, col = divmod(i, $width)\n    ...",
    "row = $own\nif row $below $height:\n    for col in range($width ?{+ 0;+ 1}):\n        $flatten\n        ...",
    "col = $own\nif col $below $width:\n    for row in range($height):\n        $flatten\n        ...",
    "row = block.idx.x\nif row $below $height:\n    for col in range(t, $width, T):\n        $flatten\n        ...",
]

SOLIDS = [
    *["deep, row, col = thread.index_3d()\nif $in_solid:\n    $flatten_solid\n    ..."] * 2,
    "deep, row, col = thread.index_3d()\n"
    "if deep $beyond d or row >= r or col $beyond w:\n    return\n$flatten_solid\n...",
]

FOLDED_SOLIDS = ["i = $own\nif $inside:\n    deep, row, col = i // (r * w), i // w % r, i % ?{w;(w + 1)}\n    ..."]

_BEFORE = "$tile\ni = $own\nif $inside:\n    reads(...)\n"
_AFTER = "\nif $inside:\n    writes(...)"
WAITING = [
    *[_BEFORE + "tile[t] = v\nblock.sync()\n$take tile[$neighbour]" + _AFTER] * 2,
    _BEFORE + "tile[t] = v\nblock.sync()\nif $inside:\n    $take tile[$neighbour]\n    ...",
    _BEFORE + "tile[t] = v\nblock.sync()\nhalf = T // 2\nwhile half > 0:\n    if t < half:\n"
    "        tile[t] $plus= tile[t + ?{half;2 * half}]\n    block.sync()\n    half //= 2\nv = tile[0]" + _AFTER,
    _BEFORE + "for base in range(0, {len(table);min(n, 2 * T)}, T):\n"
    "    tile[t] = @source[base + t] if base + t $below len(@source) else E(0)\n    block.sync()\n"
    "    for part in range(min(T, 4)):\n        $take tile[{part;T - ?{1;0} - part}]\n    block.sync()" + _AFTER,
    _BEFORE + "u += {block.sum(u);block.count(u > 0);block.broadcast(u);$across_warp}\nif $inside:\n    ...",
    _BEFORE + "j = block.broadcast({i;i + m;u})\nif ?{0 <= j < len(x);j < len(x);True}:\n    $take x[j]" + _AFTER,
    "i = $own\nif $inside:\n    reads(...)\n    io[i] = v\nblock.sync()\nj = block.idx.x * T + $neighbour\n"
    "if j $below $length:\n    $take io[j]\nif i < n:\n    out[i] = v",
]

BARE_WAITING = [
    "$tile\ni = $own\nreads(...)\ntile[t] = v\nblock.sync()\n$take tile[$neighbour]\n...",
    "$tile\ni = $own\ntile[t] = x[i]\n$take y[i]\nblock.sync()\n$take halo[i + {1;2;m}]\n$take tile[$neighbour]\n...",
    "i = $own\n$take x[i]\nj = int(p[i])\n$take y[j]\nu = $across_warp\n$take table[u % ?{len(table);9}]\n...",
]

WAITING_PLANES = [
    "tile = block.shared((block.dim.y, block.dim.x + {0;1}), E, fill=0)\n$place\n$flatten\nif $in_plane:\n"
    "    reads(...)\ntile[thread.idx.y, thread.idx.x] = v\nblock.sync()\n"
    "$take tile[{thread.idx.x % block.dim.y;?{0;thread.idx.x}}, {thread.idx.y % block.dim.x;thread.idx.x // 2}]\n"
    "if $in_plane:\n    writes(...)"
]

FAMILIES = [
    Family(34, 1, 1, GUARDED),
    Family(7, 1, 1, BARE, "exactly"),
    Family(14, 1, 1, STRIDING, "any"),
    Family(14, 2, 2, PLANES),
    Family(2, 2, 2, BARE_PLANES, "exactly"),
    Family(1, 2, 2, STRIDING_PLANES, "any"),
    Family(7, 2, 1, FOLDED),
    Family(4, 3, 3, SOLIDS),
    Family(1, 3, 1, FOLDED_SOLIDS),
    Family(8, 1, 1, WAITING, waits=True),
    Family(4, 1, 1, BARE_WAITING, "exactly", waits=True),
    Family(2, 2, 2, WAITING_PLANES, waits=True),
]
