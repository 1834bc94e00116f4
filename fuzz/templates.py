"""Expands the templates that kernels are made from.

    {a;b}        one of these
    ?{safe;b;c}  the first, unless this is the place that is perturbed
    $name        an expansion of the rule, which may span lines
    @name        likewise, but the same one throughout the template

The rules say what safe code is made of. Nothing relies on that: the sanitizer alone says what is safe.
"""

import itertools
import re

RULES = {
    # A different number for each thread of a block, below T or nearly.
    "own": "{t;t;t;T - 1 - t;(t + 1) % T;(t + n) % T;(t - m) % T;(t ^ 1);(t * 3) % T;-t % T;~t + T}",
    "other": "{(t + 1) % T;T - 1 - t;(t ^ 1);0;T - 1;t // 2;(t + n) % T;max(t - 1, 0);x[t] % T;(t + k) % T}",
    "uniform": "{n > 1;n % 2 == 0;m < 0;n != m;B == 0;B % 2 == 1;B < n;x[0] > 2;x[B] % 2 == 0;len(z) > 1;"
    "k % 2 == 0;k < 1;k == n - 1;k > 0;grid.dim.x > 1;t < T;t // T == 0;"
    "{block.any(x[i] > 5);block.count(t < n) > 1;block.broadcast(x[i]) > 3;i // T == 0;i - t > 0;w >= T}}",
    "varying": "{t == 0;t > 0;t % 2 == 0;t < n;t < T - 1;t >= T // 2;i < w;x[i] > 2;t == k;t != k;(t + k) % 2 == 0;"
    "t & 2;i % 3 == 1;t < 32;thread.idx.x < 2;thread.idx.y == 0;t + m > 0;n > 2 and t == 1;B == 1 and t == 0}",
    "agreed": "?{$uniform;$varying}",
    "test": "{$uniform;$varying}",
    "count": "{n;n;2;3;m;len(z);x[0] % 4;B + 1;n - 1;min(n, 2);n // 2;x[B] % 3;0;1}",
    "uneven": "{t % 3;x[i] % 3;t // 2 % 4;min(t, 2);n - t % 2;(n + t) // T;int(t == 0)}",
    "turns": "?{$count;$uneven}",
    "range": "{range($turns);range($turns);range(1, $turns + 1);range($turns, 0, -1);range($turns - 1, -1, -1);"
    "range(0, $turns, 2);range(0, 4, max(n, 1));range(2, 2 + 2 * m, m or 1);range(-1, $turns)}",
    # The head of a loop over `k`, whose body follows.
    "loop": "{for k in $range:;for k in $range:;for k in $range:;for k in rt.unroll(range(2)):;"
    "k = -1\nwhile k + 1 < @turns:\n    k += 1;k = @turns\nwhile k > 0:\n    k -= 1;"
    "k = -1\nwhile True:\n    k += 1\n    if k >= @turns:\n        break}",
    # Collectives are kept rare, as each takes longer to compile than all the rest of a kernel.
    "barrier": "{" + "block.sync();" * 15 + "acc += block.{sum(t);any(t > n);broadcast(t);broadcast(t)}}",
    "sync": "?{$barrier;pass;pass;if $uniform:\n    block.sync();if $varying:\n    block.sync();"
    "for _ in range($count):\n    block.sync();atomic.fence();$warp_sync}",
    "leave": "{break;continue;continue;return}",
    "narrow": "{u8;i8;u16;i16;u32;i32}",
    "scope": '?{"device";"block"}',
    "update": "{add;sub;min;max;or_;xor;and_;exchange}",
    "tiny": "{1;2;3}",
    "global": "{a;a;b}",
}

_BREAK = "\v"  # between the lines of an expansion, whose indentation is not known yet
_HOLE = re.compile(r"([$@])([a-z_]+)")
_CHOICE = re.compile(r"(?<!\?)\{")


def choose(template, rng, rules):
    """Settles everything but the places that can be perturbed. Lines may be parted by `\\\\`, until `lay_out`."""
    text, same = template, {}
    while choice := _CHOICE.search(text):
        alternatives, end = _alternatives(text, choice.start())
        text = text[: choice.start()] + rng.choice(alternatives) + text[end:]

    def fill(hole):
        if hole[1] == "$" or hole[0] not in same:
            same[hole[0]] = choose(rules[hole[2]], rng, rules).replace("\n", _BREAK)
        return same[hole[0]]

    return _HOLE.sub(fill, text)


def perturb(text, rng, count):
    """Takes an unsafe alternative at `count` places, and the safe one elsewhere."""
    for _ in range(count):
        if places := [found.start() for found in re.finditer(r"\?\{", text) if not _is_nested(text, found.start())]:
            start = rng.choice(places)
            alternatives, end = _alternatives(text, start + 1)
            text = text[:start] + rng.choice(alternatives[1:]) + text[end:]
    while (start := text.find("?{")) >= 0:
        alternatives, end = _alternatives(text, start + 1)
        text = text[:start] + alternatives[0] + text[end:]
    return text


def _is_nested(text, at):
    return text.count("{", 0, at) > text.count("}", 0, at)


def _alternatives(text, start):
    """Those in the braces that open at `start`, and where they end."""
    depth, cuts = 0, [start]
    for at in range(start, len(text)):
        depth += (text[at] == "{") - (text[at] == "}")
        if depth == 0 or (depth == 1 and text[at] == ";"):
            cuts.append(at)
        if depth == 0:
            return [text[low + 1 : high] for low, high in itertools.pairwise(cuts)], at + 1
    raise ValueError(f"a brace is not closed in {text!r}")


def lay_out(text):
    """Starts the later lines of each rule's expansion where the line that it went into does."""
    lines = text.split("\n")
    return "\n".join(line.replace(_BREAK, "\n" + " " * (len(line) - len(line.lstrip()))) for line in lines)
