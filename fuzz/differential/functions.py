"""Rules for helpers, closures, lambdas and generator functions."""

from fuzz.differential import types
from fuzz.differential.types import Function, Union
from fuzz.differential.writer import EXPRESSIONS, ITERABLES, STATEMENTS, indented, rule


def signature(w, is_generator=False):
    parameters = {w.fresh("p"): w.any_type(1) for _ in range(w.rng.randint(0, 3))}
    rest = w.number_type("bif") if w.chance(0.2) else None
    return Function(parameters, w.any_type(1), w.rng.randint(0, len(parameters)), rest, is_generator)


def _parameter_list(w, function):
    """Defaults are evaluated here, where the function is defined."""
    with w.inside(depth=1 if w.place.can_see else 0):
        texts = [
            name if at < function.required else f"{name}={w.expression(type)}"
            for at, (name, type) in enumerate(function.parameters.items())
        ]
    return texts + ["*rest"] * bool(function.rest)


def definition(w, name, function, owner=None, fuel=25):
    """The text of a `def`, which may assign to some of the variables around it."""
    parameters = ["self"] * bool(owner) + _parameter_list(w, function)
    # A union that a call could change would not stay narrowed.
    outer = [name for name in w.place.assignable if not isinstance(w.place.names[name], Union)]
    shared = w.rng.sample(outer, min(len(outer), w.rng.randint(0, 2)))
    names = function.parameters | ({"self": owner} if owner else {})
    returns, yields = (None, function.result) if function.is_generator else (function.result, None)
    place = {"returns": returns, "yields": yields, "in_loop": False, "nesting": 1, "depth": 2}
    outer_fuel, w.fuel = w.fuel, fuel
    with w.inside(names, assignable=(*shared, *function.parameters), **place):
        body = [f"nonlocal {', '.join(shared)}"] * bool(shared)
        if function.rest:
            body.append(w.block(f"for {(item := w.fresh('v'))} in rest", {item: function.rest}, in_loop=True))
        body += w.statements() if fuel > 10 else []
        body.append(f"{'yield' if yields else 'return'} {w.expression(function.result)}")
        body += w.statements(1) if yields else []
    function.cost, w.fuel = fuel - w.fuel, outer_fuel
    return indented(f"def {name}({', '.join(parameters)})", *body)


def define_helper(w):
    name, function = w.fresh("helper"), signature(w, "generators" in w.features and w.chance(0.5))
    w.definitions.append(definition(w, name, function))
    w.globals[name] = function


def host_closure(w):
    """The text that makes one on the host, and its type."""
    maker, captures, function = w.fresh("make"), {w.fresh("c"): w.any_type() for _ in range(2)}, signature(w)
    with w.inside(captures):
        inner = definition(w, "closure", function)
    w.definitions.append(indented(f"def {maker}({', '.join(captures)})", inner, "return closure"))
    return f"{maker}({', '.join(types.literal(w.rng, type) for type in captures.values())})", function


def call(w, name, function):
    w.fuel -= function.cost // 2
    parameters = list(function.parameters.items())
    split = w.rng.randint(0, len(parameters))
    positional = [w.expression(type) for _, type in parameters[:split]]
    if function.rest and split == len(parameters):
        positional += [w.expression(function.rest) for _ in range(w.rng.randint(0, 2))]
    if positional and w.chance(0.3):
        at = w.rng.randrange(len(positional))
        positional[at : at + 2] = ["*" + types.tuple_of(positional[at : at + 2])]
    named = [pair for at, pair in enumerate(parameters) if at >= split and (at < function.required or w.chance(0.5))]
    w.rng.shuffle(named)
    return f"{name}({', '.join(positional + [f'{key}={w.expression(type)}' for key, type in named])})"


def _callable(w, is_generator, wanted=None):
    found = w.visible(lambda type: isinstance(type, Function) and type.is_generator == is_generator)
    return w.pick(pair for pair in found if wanted in (None, pair[1].result))


@rule(EXPRESSIONS, 12)
def call_for_a_value(w, wanted):
    found = wanted and _callable(w, False, wanted)
    return found and call(w, *found)


@rule(STATEMENTS, 9)
def call_for_a_variable(w):
    if w.fuel <= 0 or not (found := _callable(w, False)):
        return None
    value = call(w, *found)
    return f"{w.declare(found[1].result)} = {value}"


@rule(ITERABLES, 15, "generators")
def call_of_a_generator(w):
    found = _callable(w, True)
    return found and (call(w, *found), found[1].result)


@rule(STATEMENTS, 10, "generators")
def yielding(w):
    if not w.place.yields or w.fuel <= 0:
        return None
    w.fuel -= 8
    if w.chance(0.2) and (found := _callable(w, True, w.place.yields)):
        return f"yield from {call(w, *found)}"
    return f"yield {w.expression(w.place.yields)}"


@rule(STATEMENTS, 7, "closures")
def closure(w):
    if not w.can_nest or w.place.returns is not ...:
        return None
    name, function = w.fresh("closure"), signature(w, "generators" in w.features and w.chance(0.3))
    text = definition(w, name, function)
    w.place.names[name] = function
    return text


@rule(STATEMENTS, 1.5, "closures")
def named_lambda(w):
    function, name = signature(w), w.fresh("closure")
    parameters = _parameter_list(w, function)
    with w.inside(function.parameters):
        body = w.expression(function.result)
    w.place.names[name], function.cost = function, 8
    return f"{name} = lambda {', '.join(parameters)}: {body}"


@rule(EXPRESSIONS, 0.5, "closures")
def lambda_as_an_argument(w, wanted):
    with w.inside({(name := w.fresh("p")): wanted}):
        body = w.expression(wanted)
    return f"repeat(lambda {name}: {body}, {w.expression(wanted)}, {w.rng.randrange(3)})"


REPEAT = """\
def repeat(function, x, times):
    return repeat(function, function(x), times - 1) if times else x
"""
