"""Rules for tuples, tables, arrays and views."""

from fuzz.differential import statements, types
from fuzz.differential.types import NAMES, Record, Tuple, View, kind, name_of, tuple_of
from fuzz.differential.writer import EXPRESSIONS, STATEMENTS, rule


def _is_uniform(type):
    return isinstance(type, Tuple) and len(set(type.items)) == 1


def define_table(w):
    item = w.any_type(1)
    table = Tuple((item,) * (w.pick([2, 5, 20]) if item in NAMES else 3))
    w.definitions.append(f"{(name := w.fresh('TABLE'))} = {types.literal(w.rng, table)}")
    w.globals[name] = table


def index(w, length):
    """Within a length that is a number or text, unless it is meant to fault."""
    if "faults" in w.features and w.chance(0.08):
        return w.small(f"({length} + 1)")
    if w.chance(0.2):
        return w.pick(["0", "-1"])
    return f"{NAMES[w.number_type('i')]}({w.small(length)})" if w.chance(0.2) else w.small(length)


@rule(EXPRESSIONS, 12)
def display(w, wanted):
    if not isinstance(wanted, Tuple):
        return None
    items, split = wanted.items, w.rng.randrange(len(wanted.items))
    if split and w.chance(0.4):
        halves = w.expression(Tuple(items[:split])), w.expression(Tuple(items[split:]))
        return w.pick(["({} + {})", "(*{}, *{})"]).format(*halves)
    if w.chance(0.2):
        return f"{w.expression(Tuple(items[::-1]))}[::-1]"
    if _is_uniform(wanted) and w.chance(0.3):
        with w.inside({(name := w.fresh("v")): int}):
            return f"tuple({w.expression(items[0])} for {name} in range({len(items)}))"
    return tuple_of([w.expression(item) for item in items])


@rule(EXPRESSIONS, 4, "tuples")
def tuple_item(w, wanted):
    text, type = w.pick(w.visible(lambda type: _is_uniform(type) and type.items[0] == wanted)) or (None, None)
    if not text and w.chance(0.7):
        return None
    type = type or Tuple((wanted,) * 3)
    return f"{text or w.expression(type)}[{index(w, len(type.items))}]"


@rule(EXPRESSIONS, 2, "tuples")
def tuple_comparison(w, wanted):
    if wanted is not bool:
        return None
    pair = Tuple((w.number_type("bi"), w.number_type("i")))  # not floats: a tuple finds a NaN equal to itself
    return f"bool({w.expression(pair)} {w.pick(['==', '!=', '<', '>='])} {w.expression(pair)})"


@rule(STATEMENTS, 2, "tuples")
def unpacking(w):
    items = tuple(w.any_type(1) for _ in range(w.rng.randint(1, 4)))
    value, (target, names) = w.expression(Tuple(items)), w.target(Tuple(items))
    if len(items) > 2 and w.chance(0.4):
        first, middle, last = (w.fresh("v") for _ in range(3))
        target, names = f"{first}, *{middle}, {last}", {first: items[0], last: items[-1], middle: Tuple(items[1:-1])}
        value += f"\n{middle} = tuple({middle})"
    w.place.names |= names
    return f"{target} = {value}"


@rule(STATEMENTS, 2.5, "arrays")
def local_array(w):
    if w.place.nesting:  # there is one array for each call site, where CPython would make a new one each time
        return None
    element = w.pick(type for type in (*w.palette, *w.classes) if types.is_storable(type))
    shape = w.pick([(1,), (4,), (5,), (2, 3), (4, 2)] if element in NAMES else [(3,)])
    row = element in NAMES and w.chance(0.7) and w.expression(Tuple((element,) * shape[-1]))
    name = w.declare(View(element, len(shape), True), assignable=False)
    return f"{name} = thread.local({shape}, {name_of(element)})" + (f"\n{name}[...] = {row}" if row else "")


def any_view(w, wanted=lambda view: True):
    return w.pick(w.visible(lambda type: isinstance(type, View) and wanted(type)))


def _extent(text, axis):
    return f"{text}.shape[{axis}]" if axis else f"len({text})"


def _slice(w, extent, may_be_empty=False):
    if may_be_empty and w.chance(0.6):
        start, stop = (w.pick(["", "-2", "-9", w.small(7), w.small(4)]) for _ in range(2))
        return f"{start}:{stop}:{w.pick(['', '', '-1', '2', f'({w.small(7)} - 3 or 1)'])}"
    text = w.pick([":", "::2", "::-1", "::-2", "-2:", "{}:", ":{} + 1", "{}::-1", "{}::2"])
    return text.format(w.small(extent)) if "{}" in text else text


def subview(w, text, view, may_be_empty=False):
    axes = [_extent(text, axis) for axis in range(view.rank)]
    if view.rank == 2 and w.chance(0.2):
        return f"{text}.T", view
    dropped = w.pick([None, 0, 1]) if view.rank == 2 else None
    items = [index(w, n) if axis == dropped else _slice(w, n, may_be_empty) for axis, n in enumerate(axes)]
    return f"{text}[{', '.join(items)}]", View(view.element, view.rank - (dropped is not None), view.is_mutable)


def element(w, text, view):
    return f"{text}[{w.pick([', ', '][']).join(index(w, _extent(text, axis)) for axis in range(view.rank))}]"


@rule(STATEMENTS, 4, "arrays")
def named_view(w):
    if not (found := any_view(w)):
        return None
    value, view = subview(w, *found)
    if found[1].rank == 1 and w.chance(0.3):
        value = f"{value} if {w.condition()} else {subview(w, *found)[0]}"
    return f"{w.declare(view, assignable=False)} = {value}"


@rule(STATEMENTS, 4, "reshape")
def reshaped(w):
    """The arrays among the inputs hold 12 contiguous numbers for each thread."""
    if not (found := w.pick(pair for pair in w.visible() if pair[0] in ("own", "data"))):
        return None
    (text, view), shape = found, w.pick([(12,), (-1,), (2, 6), (4, -1), (-1, 2), (12, 1)])
    name = w.declare(View(view.element, len(shape), view.is_mutable), assignable=False)
    return f"{name} = {text}.reshape{shape}"


@rule(EXPRESSIONS, 10, "arrays")
def load(w, wanted):
    found = any_view(w, lambda view: view.element == wanted)
    return found and element(w, *found)


@rule(EXPRESSIONS, 2, "arrays")
def size(w, wanted):
    if wanted is not int or not (found := any_view(w)):
        return None
    return w.pick(["len({})", "{}.size", "{}.shape[-1]"]).format(subview(w, *found, may_be_empty=True)[0])


@rule(STATEMENTS, 8, "arrays")
def store(w):
    if not (found := any_view(w, lambda view: view.is_mutable)):
        return None
    type = found[1].element
    if type in NAMES and w.chance(0.2):
        return f"{subview(w, *found, may_be_empty=True)[0]}[...] = {w.expression(type)}"
    target = element(w, *found)
    while isinstance(type, Record) and w.chance(0.6):
        name, type = w.pick(type.fields.items())
        target += f".{name}"
    if type in NAMES and w.chance(0.4):
        return statements.update(w, target, type)
    converts = kind(type) == "f" and "." not in target
    return f"{target} = {w.expression(w.number_type('bif') if converts else type)}"
