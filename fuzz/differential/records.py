"""Rules for records, enums and unions."""

from fuzz.differential import functions, statements, types
from fuzz.differential.types import Enum, Function, Record, Union, kind, name_of
from fuzz.differential.writer import EXPRESSIONS, STATEMENTS, indented, rule

_OPERATORS = {"add": "{self} + {0}", "mul": "{self} * {0}", "rsub": "{0} - {self}", "matmul": "{self} @ {0}"}
_UNARY = {"neg": "(-{self})", "abs": "abs({self})", "invert": "(~{self})"}


def define_record(w):
    is_storable, name = w.chance(0.6), w.fresh("Record")
    storable = [type for type in (*w.palette, *w.classes) if types.is_storable(type)]
    fields = {w.fresh("m"): w.pick(storable) if is_storable else w.any_type(1) for _ in range(w.rng.randint(1, 3))}
    is_named_tuple = w.chance(0.4)
    record = Record(name, fields, is_named_tuple, is_named_tuple or w.chance(0.5))
    body = [f"{field}: {name_of(type)!r}" for field, type in fields.items()]
    body[-1] += f" = {types.literal(w.rng, last)}" if (last := [*fields.values()][-1]) in types.NAMES else ""
    w.classes.append(record)
    styles = [w.pick(["method", "property", "call"]), *w.rng.sample([*_UNARY, *_OPERATORS], 2)]
    body += [_method(w, record, style) for style in styles]
    with w.inside({"self": record}, depth=1):
        body.append(indented("def common(self)", f"return {w.expression(w.palette[0])}"))
    options = f"frozen={w.chance(0.5)}, order={record.is_ordered}, slots={w.chance(0.3)}"
    header = f"class {name}(NamedTuple)" if is_named_tuple else f"@dataclass({options})\nclass {name}"
    w.definitions.append(indented(header, *body))


def _method(w, record, style):
    if style in _OPERATORS:
        # A NumPy number on the left would make an array of the record.
        other = w.pick([int, float]) if style == "rsub" else w.pick([record, w.number_type()])
        name, use, parameters, result = f"__{style}__", f"({_OPERATORS[style]})", [other], record
    elif style in _UNARY:
        name, use, parameters, result = f"__{style}__", _UNARY[style], [], record
    elif style == "call":
        name, use, parameters, result = "__call__", "{self}({0})", [w.number_type()], w.number_type()
    else:
        name, parameters, result = w.fresh(style), [w.any_type(1)] * (style == "method"), w.number_type()
        use = f"{{self}}.{name}" + "({0})" * len(parameters)
    function = Function({w.fresh("p"): type for type in parameters}, result, len(parameters))
    text = functions.definition(w, name, function, record, fuel=w.pick([8, 8, 15]))
    record.methods[use] = function
    return "@property\n" * (style == "property") + text


def define_enum(w):
    base = w.pick(["Enum", "IntEnum", "IntFlag"])
    values = (0, 1, 2, 8) if base == "IntFlag" else (0, *w.rng.sample(range(1, 9), 2), -3)
    enum = Enum(w.fresh("Enum"), base, tuple("ABCD"), values)
    members = [f"{member} = {value}" for member, value in zip(enum.members, values, strict=True)]
    w.definitions.append(indented(f"class {enum.name}(enum.{base})", *members))
    w.classes.append(enum)


def _classes(w, cls):
    return [type for type in w.classes if isinstance(type, cls)]


@rule(EXPRESSIONS, 12)
def construction(w, wanted):
    if not isinstance(wanted, Record):
        return None
    if w.chance(0.25):
        name, type = w.pick(wanted.fields.items())
        text = "{}._replace({}={})" if wanted.is_named_tuple else "replace({}, {}={})"
        return text.format(w.expression(wanted), name, w.expression(type))
    has_default = [*wanted.fields.values()][-1] in types.NAMES
    return functions.call(w, wanted.name, Function(wanted.fields, wanted, len(wanted.fields) - has_default))


@rule(STATEMENTS, 4, "records")
def augmented_record(w):
    name, record = statements.variable(w, lambda type: isinstance(type, Record)) or (None, None)
    for symbol in "+*@" if record else "":
        if function := record.methods.get(f"({{self}} {symbol} {{0}})"):
            return f"{name} {symbol}= {w.expression(*function.parameters.values())}"
    return None


@rule(EXPRESSIONS, 12, "records")
def method(w, wanted):
    uses = [(record, *pair) for record in _classes(w, Record) for pair in record.methods.items()]
    if not (found := w.pick(use for use in uses if use[2].result == wanted)):
        return None
    record, use, function = found
    w.fuel -= function.cost // 2
    return use.format(*map(w.expression, function.parameters.values()), self=w.expression(record))


@rule(EXPRESSIONS, 5, "records")
def field(w, wanted):
    fields = [(record, name) for record in _classes(w, Record) for name in record.fields]
    found = w.pick((record, name) for record, name in fields if record.fields[name] == wanted)
    return found and f"{w.expression(found[0])}.{found[1]}"


@rule(EXPRESSIONS, 4, "records")
def record_comparison(w, wanted):
    exact = (record for record in _classes(w, Record) if all(kind(type) in "bi" for type in record.fields.values()))
    if wanted is not bool or not (record := w.pick(exact)):
        return None
    symbol = w.pick(["==", "!=", *["<", ">="] * record.is_ordered])
    return f"bool({w.expression(record)} {symbol} {w.expression(record)})"


@rule(EXPRESSIONS, 5, "records")
def named_tuple_as_a_tuple(w, wanted):
    record = w.pick(record for record in _classes(w, Record) if record.is_named_tuple)
    if not record or wanted not in (items := list(record.fields.values())):
        return None
    return w.pick(["{}[{}]", "(*{},)[{}]", "tuple({})[{}]"]).format(w.expression(record), items.index(wanted))


@rule(EXPRESSIONS, 10, "enums")
def member(w, wanted):
    if not isinstance(wanted, Enum):
        return None
    if wanted.base == "IntFlag":
        return w.pick(["({} | {})", "({} & {})", "({} ^ {})", "({} & ~{})"]).format(*map(w.expression, [wanted] * 2))
    if "faults" in w.features and w.chance(0.2):
        return f"{wanted.name}({w.small(9)})"
    return f"{wanted.name}({wanted.values}[{w.small(4)}])"


@rule(EXPRESSIONS, 6, "enums")
def number_from_members(w, wanted):
    if wanted not in (int, bool) or not (enum := w.pick(_classes(w, Enum))):
        return None
    forms = {
        "Enum": (["{}.value"], ["({} == {})", "({} is {})", "({} is not {})", "({} in ({}, {}))"]),
        "IntEnum": (["{}.value", "int({})", "({} + {})", "({} * 3)"], ["({} < {})", "({} == 0)", "bool({})"]),
        "IntFlag": (["{}.value", "int({})", "({} + 1)"], ["({} in {})", "({} == {})", "(not {})"]),
    }
    text = w.pick(forms[enum.base][wanted is bool])
    return text.format(*(w.expression(enum) for _ in range(text.count("{}"))))


@rule(EXPRESSIONS, 12)
def option(w, wanted):
    if not isinstance(wanted, Union):
        return None
    first, second = (w.expression(type) if type else "None" for type in w.rng.sample(wanted.options, 2))
    return f"({first} if {w.condition()} else {second})"


@rule(EXPRESSIONS, 4, "unions")
def method_of_either(w, wanted):
    records = _classes(w, Record)
    return f"{w.expression(Union(tuple(records)))}.common()" if len(records) > 1 and wanted is w.palette[0] else None


@rule(EXPRESSIONS, 1, "unions")
def value_or_default(w, wanted):
    if not (isinstance(wanted, Record) or kind(wanted) != "-"):
        return None
    return f"({w.expression(Union((wanted, None)))} or {w.expression(wanted)})"


@rule(STATEMENTS, 1.5, "unions")
def loop_until_none(w):
    if not w.can_nest:
        return None
    type, name, turns = w.pick([w.number_type(), *w.classes]), w.fresh("v"), w.fresh("v")
    start = f"{name}, {turns} = {w.expression(Union((type, None)))}, {w.small(4)}"
    with w.inside({name: type}):
        loop = w.block(f"while {name} is not None", in_loop=False)
        step = f"{name}, {turns} = {w.expression(type)} if {turns} else None, {turns} - 1"
    return f"{start}\n{loop}\n    {step}"


@rule(STATEMENTS, 4, "unions")
def optional_variable(w):
    value = w.expression(type := Union((w.pick([w.number_type(), *w.classes]), None)))
    return f"{w.declare(type)} = {value}"


def _narrowing(w):
    """A variable, a test of it, and its types where that holds and where it does not."""
    if not (found := w.pick(pair for pair in w.place.names.items() if isinstance(pair[1], Union))):
        return None
    name, union = found
    chosen = w.pick(union.options)
    others = tuple(option for option in union.options if option is not chosen)
    arms = [{name: chosen}, {name: Union(others) if len(others) > 1 else others[0]}]
    test = f"isinstance({name}, {name_of(chosen)})" if chosen else f"{name} is None"
    if w.chance(0.5):
        return name, f"not {test}" if chosen else f"{name} is not None", *arms[::-1]
    return name, test, *arms


@rule(EXPRESSIONS, 6, "unions")
def narrowed_expression(w, wanted):
    if not (found := _narrowing(w)):
        return None
    _, test, if_true, if_false = found
    with w.inside(if_true):
        first = w.expression(wanted)
    with w.inside(if_false):
        second = w.expression(wanted)
    return f"({first} if {test} else {second})"


@rule(STATEMENTS, 14, "unions")
def narrowed_branches(w):
    if not w.can_nest or not (found := _narrowing(w)):
        return None
    name, test, if_true, if_false = found
    others = tuple(other for other in w.place.assignable if other != name)
    if w.place.in_loop and w.chance(0.3):
        w.place.names |= if_false
        w.place.assignable = others
        return indented(f"if {test}", w.pick(["break", "continue"]))
    if w.chance(0.3):
        with w.inside(if_true):
            return w.block(f"if {test} and {w.condition()}", assignable=others)
    return w.block(f"if {test}", if_true, assignable=others) + "\n" + w.block("else", if_false, assignable=others)
