"""Rules for iterables, and for what consumes them."""

from fuzz.differential import sequences, statements
from fuzz.differential.types import Tuple, View, kind
from fuzz.differential.writer import EXPRESSIONS, ITERABLES, STATEMENTS, rule


def _sequence(w):
    """Something that has a length, and the type of its items."""
    if w.chance(0.5) and (found := sequences.any_view(w)):
        text, view = sequences.subview(w, *found, may_be_empty=found[1].rank == 1)
        return text, View(view.element, 1, view.is_mutable) if view.rank == 2 else view.element
    if w.chance(0.3):
        w.fuel -= 15
        return w.expression(Tuple((item := w.number_type(),) * 2)), item
    return statements.counting(w)


rule(ITERABLES, 4)(_sequence)


def _plain(w):
    """Any iterable but `rt.unroll`, which only a `for` takes."""
    text, item = w.draw(ITERABLES)
    return _plain(w) if text.startswith("rt.unroll") else (text, item)


def _reversible(w):
    text, item = _sequence(w)
    return f"reversed({text})" if w.chance(0.3) else text, item


rule(ITERABLES, 2, "iterators")(_reversible)


@rule(ITERABLES, 2, "iterators")
def enumerated(w):
    text, item = _plain(w)
    start = w.pick(["", f", {w.small(9)}", ", start=-1"])
    return f"enumerate({text}{start})", Tuple((int, item))


@rule(ITERABLES, 2, "iterators")
def zipped(w):
    texts, items = zip(*(_reversible(w) for _ in range(w.rng.randint(2, 3))), strict=True)
    return f"zip({', '.join(texts)})", Tuple(items)


def generator_expression(w, item, clauses=1):
    with w.inside(depth=min(w.place.depth, 2)):
        text = ""
        for _ in range(clauses):
            iterable, source = w.draw(ITERABLES)
            target, names = w.target(source)
            w.place.names |= names
            text += f" for {target} in {iterable}" + (f" if {w.condition()}" if w.chance(0.4) else "")
        return f"({w.expression(item)}{text})"


@rule(ITERABLES, 2, "iterators")
def generated(w):
    item = w.any_type(1)
    return (generator_expression(w, item, w.pick([1, 1, 2])), item) if w.fuel > 0 else None


@rule(EXPRESSIONS, 2, "iterators")
def reduction(w, wanted):
    if wanted is bool:
        return f"{w.pick(['any', 'all'])}({generator_expression(w, w.number_type())})"
    if kind(wanted) not in "if":
        return None
    forms = ["min({}, default={})", "max({}, default={})"]
    forms += ["sum({}, {})"] * 2 * (wanted is not float)  # which Python 3.12 compensates
    forms += ["math.prod({}, start={})"] * (wanted is not int)
    return w.pick(forms).format(generator_expression(w, wanted, w.pick([1, 1, 2])), w.expression(wanted))


def _function(w, result, *parameters):
    names = {w.fresh("p"): type for type in parameters}
    with w.inside(names, depth=2):
        return f"lambda {', '.join(names)}: {w.expression(result) if result else w.condition()}"


def _holds_a_view(type):
    return isinstance(type, View) or (isinstance(type, Tuple) and any(map(_holds_a_view, type.items)))


@rule(ITERABLES, 6, "itertools")
def adapted(w):
    if w.fuel <= 0:
        return None
    w.fuel -= 10
    (text, item), other = _plain(w), w.number_type()
    is_value = not _holds_a_view(item)  # no expression makes a view

    def zipped_with_any():
        second, second_item = _plain(w)
        return f"zip({text}, {second})", Tuple((item, second_item))

    return w.pick(
        [
            lambda: (f"map({_function(w, other, item)}, {text})", other),
            lambda: (f"filter({_function(w, None, item)}, {text})", item),
            lambda: (f"itertools.{w.pick(['takewhile', 'dropwhile'])}({_function(w, None, item)}, {text})", item),
            lambda: (f"itertools.accumulate({text}, {_function(w, item, item, item)})", item) if is_value else None,
            lambda: (f"itertools.islice({text}, {w.small(3)}, {w.small(6)}, {w.pick([1, 2])})", item),
            lambda: (f"itertools.chain({text}, {generator_expression(w, item)})", item) if is_value else None,
            lambda: (f"itertools.pairwise({text})", Tuple((item, item))),
            lambda: (f"zip({text}, itertools.count({w.small(9)}, 2))", Tuple((item, int))),
            zipped_with_any,
        ]
    )()


@rule(EXPRESSIONS, 2, "itertools")
def consumed(w, wanted):
    w.fuel -= 5
    if w.chance(0.5):
        return f"next({generator_expression(w, wanted)}, {w.expression(wanted)})"
    text, item = _plain(w)
    return f"functools.reduce({_function(w, wanted, wanted, item)}, {text}, {w.expression(wanted)})"


@rule(STATEMENTS, 1, "itertools")
def sorting(w):
    type = Tuple((item := w.number_type("i"),) * 3)
    options = w.pick(["", ", reverse=True", ", key=lambda item: item & 3"])
    items = w.expression(type)
    with w.inside({(name := w.fresh("v")): item}):
        value = f"tuple([{w.expression(item)} for {name} in sorted({items}{options})])"
    return f"{w.declare(type)} = {value}"
