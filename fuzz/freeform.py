"""Programs that follow no idiom. Each draws its indices from a small pool, so that its accesses often meet."""

_LEAVES = ["t", "t", "i", "B", "k", "j", "u", "v", "n", "m", "1", "2", "3", "-1", "-3", "T", "x[i]", "p[i]", "q[t]"]
_OPERATIONS = [
    *("({} + {})", "({} + {})", "({} - {})", "({} * {})", "({} ^ {})", "({} & {})", "({} | {})"),
    *("min({}, {})", "max({}, {})", "({} // ({} or 2))", "({} % ({} or 3))", "({} if $test else {})"),
    *("({} // $tiny)", "({} % -3)", "({} % T)", "({} >> 1)", "({} << $tiny)", "(-{})", "(~{})", "abs({})"),
    "int($narrow({} * 64))",
]
_UPDATES = ["+= 1", "+= T", "+= G", "-= 1", "+= n", "+= m", "*= 2", "//= 2", "^= 1", "= t", "= i", "= 0", "= k", "+= k"]


class Freeform:
    def __init__(self, rng):
        self._rng, self._depth = rng, 0
        self._places = [self._place() for _ in range(rng.randint(1, 3))]

    def template(self):
        starts = [f"{name} = {self._rng.choice(['t', 'i', '0', 'n'])}" for name in "uv" if self._rng.random() < 0.6]
        return "\n".join([*starts, *self._block(self._rng.randint(2, 4), "")])

    def _number(self, depth):
        if depth == 0:
            leaf = self._rng.choice(_LEAVES)
            return f"int({leaf})" if "[" in leaf else leaf
        return self._rng.choice(_OPERATIONS).format(self._number(depth - 1), self._number(self._rng.randrange(depth)))

    def _place(self):
        """An array, and an index that tells threads apart unless what is added to it undoes that."""
        rng = self._rng
        array, own, span = rng.choice([("s", "t", "T"), ("s", "t", "T"), ("a", "i", "G")])
        extra = self._number(rng.choice([0, 0, 1, 1, 2]))
        forms = [own, own, f"{own} + {extra}", f"{own} + {span} * {extra}", f"{own} * 2 + {extra} % 2"]
        return array, rng.choice([*forms, f"{own} ^ {extra}", f"{span} - 1 - {own}", "u", extra])

    def _block(self, count, counters):
        """`counters` are those of the loops around it."""
        return [line for _ in range(count) for line in self._statement(counters)]

    def _nested(self, head, counters):
        self._depth += 1
        lines = [head, *("    " + line for line in self._block(self._rng.randint(1, 3), counters))]
        self._depth -= 1
        return lines

    def _statement(self, counters):
        rng, may_nest = self._rng, self._depth < 2
        weights = {"access": 5, "sync": 3, "update": 2, "if": 1.5 * may_nest, "loop": 2 * may_nest}
        weights["leave"] = 1 if counters else 0.2
        match rng.choices(list(weights), list(weights.values()))[0]:
            case "access":
                return self._access()
            case "sync":
                return ["$sync"]
            case "update":
                return [f"{rng.choice('uv')} {rng.choice([*_UPDATES, '= ' + self._number(1)])}"]
            case "leave":
                return ["if $agreed:", "    $leave" if counters else "    return"]
            case "if":
                test = rng.choice(["$agreed", "$agreed", "$test", f"{self._number(1)} {{<;==;>=}} {self._number(0)}"])
                lines = self._nested(f"if {test}:", counters)
                return lines + (self._nested("else:", counters) if rng.random() < 0.3 else [])
        lines = self._nested("for j in $range:" if "k" in counters else "$loop", counters + "k")
        return lines + (self._nested("else:", counters) if rng.random() < 0.15 else [])

    def _access(self):
        array, index = self._rng.choice(self._places)
        forms = ["{0}[{1}] = t", "{0}[{1}] += 1", "acc += {0}[{1}]", "acc += {0}[{1}]", "atomic.add({0}, {1}, 1)"]
        form = self._rng.choice(forms)
        if index in ("t", "i"):
            return [form.format(array, index)]
        if self._rng.random() < 0.25:
            return [form.format(array, f"({index}) % len({array})")]
        return [f"at = {index}", f"if 0 <= at < len({array}):", "    " + form.format(array, "at")]
