"""Rules for assignments and control flow."""

from fuzz.differential import numbers
from fuzz.differential.types import NAMES, kind
from fuzz.differential.writer import ITERABLES, STATEMENTS, indented, rule

ERRORS = ("ValueError", "KeyError", "RuntimeError")


def variable(w, wanted=lambda type: True):
    """One that may be assigned, and its type."""
    return w.pick((name, w.place.names[name]) for name in w.place.assignable if wanted(w.place.names[name]))


@rule(STATEMENTS, 5)
def declaration(w):
    value = w.expression(type := w.any_type())
    return f"{w.declare(type)} = {value}"


@rule(STATEMENTS, 8)
def observation(w):
    if w.place.can_see:
        type = w.number_type()
        return f"see({w.expression(type)}, {NAMES[type]})"
    return None


@rule(STATEMENTS, 6)
def assignment(w):
    found = variable(w)
    return found and f"{found[0]} = {w.expression(found[1])}"


def update(w, target, type):
    """An augmented assignment that keeps the target's type."""
    symbols = {"b": "&|^", "i": "+-^|" if type is int else "+-*^&"}.get(kind(type), "+-*")
    form = numbers.Form(f"{{a}} {(symbol := w.pick(symbols))} {{b}}", ("bifc", "bifc"))
    other = w.pick(other for other in (type, *w.palette) if numbers.result_type(form, (type, other)) is type)
    return f"{target} {symbol}= {numbers.operand(w, other, [type])}"


@rule(STATEMENTS, 8)
def augmented_assignment(w):
    found = variable(w, lambda type: type in NAMES)
    return found and update(w, *found)


@rule(STATEMENTS, 2)
def simultaneous_assignment(w):
    if not (found := variable(w)):
        return None
    (first, type), (second, _) = found, variable(w, lambda type: type == found[1])
    return w.pick(["{0}, {1} = {1}, {0}", "{0}, {1} = {2}, {0}", "{0} = {1} = {2}"]).format(
        first, second, w.expression(type)
    )


@rule(STATEMENTS, 1.5)
def assignment_in_an_expression(w):
    if not (found := variable(w, lambda type: kind(type) in "bif")):
        return None
    name, type = found
    test = w.pick(["{0} < ({0} := {1})", "{2} and ({0} := {1})", "{2} or ({0} := {1}) != {0}"])
    value = test.format(name, w.expression(type), w.condition())
    return f"{w.declare(bool)} = bool({value})"


@rule(STATEMENTS, 7)
def branches(w):
    if not w.can_nest:
        return None
    arms = [w.block(f"{'elif' if at else 'if'} {w.condition()}") for at in range(w.pick([1, 1, 2, 3]))]
    return "\n".join([*arms, w.block("else")] if w.chance(0.5) else arms)


def _loop(w, header, names=(), first=()):
    with w.inside(names, in_loop=True):
        jump = [leave_a_turn(w)] if w.chance(0.5) else []
    loop = w.block(header, names, [*first, *jump], in_loop=True)
    return f"{loop}\n{w.block('else')}" if w.chance(0.35) else loop


@rule(STATEMENTS, 6)
def for_loop(w):
    if not w.can_nest:
        return None
    iterable, item = w.draw(ITERABLES)
    target, names = w.target(item)
    return _loop(w, f"for {target} in {iterable}", names)


@rule(STATEMENTS, 3)
def while_loop(w):
    if not w.can_nest:
        return None
    start = w.small(6)
    turns = w.declare(int, assignable=False)
    if w.chance(0.3):
        header, first = "while True", [f"{turns} -= 1", indented(f"if {turns} < 0", "break")]
    else:
        header, first = f"while {turns} > 0" + f" and {w.condition()}" * w.chance(0.4), [f"{turns} -= 1"]
    return f"{turns} = {start}\n" + _loop(w, header, first=first)


@rule(STATEMENTS, 1)
def accumulation(w):
    """A total that starts as Python's number takes the type of what is added to it."""
    if not w.can_nest:
        return None
    type, total, turn = w.number_type("if"), w.fresh("v"), w.fresh("v")
    header = f"for {turn} in range({w.small(5)})"
    with w.inside({turn: int}):
        step = w.pick(["{0} += {1}", "{0} = {0} * 3 - {1}"]).format(total, w.expression(type))
    start = w.pick(["0", "1", "0.5"] if kind(type) == "f" else ["0", "1"])
    return "\n".join([f"{total} = {start}", indented(header, step), f"{w.declare(type)} = {NAMES[type]}({total})"])


@rule(STATEMENTS, 0.5)
def variable_after_its_loop(w):
    if not w.can_nest:
        return None
    name = w.fresh("v")
    loop = w.block(f"for {name} in range({w.small(4)} + 1)", {name: int}, in_loop=True)
    w.place.names[name] = int
    return loop


@rule(STATEMENTS, 10)
def leave_a_turn(w):
    if not w.place.in_loop:
        return None
    test, first = w.condition(), w.chance(0.7) and (augmented_assignment(w) or assignment(w))
    return indented(f"if {test}", *filter(None, [first]), w.pick(["break", "continue"]))


@rule(STATEMENTS, 4)
def early_return(w):
    if w.place.returns is ... or not w.place.nesting:
        return None
    return indented(f"if {w.condition()}", f"return {w.expression(w.place.returns)}" if w.place.returns else "return")


@rule(STATEMENTS, 3, "faults")
def failure(w):
    rare = f"{w.small(7)} == 3 and {w.condition()}"
    return w.pick([f"assert not ({rare})", indented(f"if {rare}", f"raise {w.pick(ERRORS)}('planned')")])


@rule(ITERABLES, 5)
def counting(w):
    bounds = w.pick(
        [
            lambda: [w.small(5)],
            lambda: [f"{w.small(5)} - 2", w.small(6)],
            lambda: [w.small(9), f"{w.small(9)} - 3", w.pick(["-1", "-2", "2", f"({w.small(7)} - 3 or 2)"])],
            lambda: [f"{NAMES[w.number_type('i')]}({w.small(5)})"],
        ]
    )
    return f"range({', '.join(bounds())})", int


@rule(ITERABLES, 0.5)
def unrolled(w):
    w.fuel -= 20
    return f"rt.unroll(range({w.rng.randrange(3)}))", int
