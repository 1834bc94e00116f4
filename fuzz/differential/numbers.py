"""Rules for numbers. Each form's text keeps clear of Rutile's documented departures, and CPython gives its type."""

import functools
import itertools
import math
import operator
from typing import NamedTuple

import numpy as np

from fuzz.differential import oracle, types
from fuzz.differential.types import NAMES, kind
from fuzz.differential.writer import EXPRESSIONS, rule

GUARDS = """\
def tame(x, low):
    return x if low < x < 120 else type(x)(2.5)

def not_nan(x):
    return x if x == x else type(x)(-1)
"""


class Form(NamedTuple):
    text: str  # of the operands `a`, `b` and `c`, whose types are named `A`, `B` and `C`
    kinds: tuple[str, ...]  # that each operand may have
    applies: object = lambda *operands: True


def _forms(kinds, *texts, applies=lambda *operands: True):
    return [Form(text, tuple(kinds.split()), applies) for text in texts]


def _can_overflow(*operands):
    return all(type in (int, bool) for type in operands)


def _is_strong(*operands):
    return any(type in types.STRONG for type in operands)


def _are_alike(*operands):
    return len(set(operands)) == 1


def _are_doubles(*operands):
    return all(type in (float, np.float64) for type in operands)


_DIVISIONS = [f"{{a}} {symbol} ({{b}} or {{B}}(3))" for symbol in ("/", "//", "%")]

OPERATORS = [
    *_forms("bifc bifc", "{a} + {b}", "{a} - {b}", applies=lambda a, b: not kind(a) == kind(b) == "b") * 4,
    *_forms("bifc bifc", "{a} * {b}", applies=lambda *operands: not _can_overflow(*operands)) * 3,
    *_forms("bi bi", "{a} * ({b} % 16 - 8)", "({a} % 16 - 8) ** ({b} & 7)", "{a} << ({b} & 7)", applies=_can_overflow),
    *_forms("bi bi", "{a} >> ({b} & 127)", "{a} // ({b} | 1)", "{a} % ({b} | 1)", applies=_can_overflow),
    *_forms("bi", "(10**10) ** ({a} & 1)", applies=_can_overflow),
    *_forms("bif bif", *_DIVISIONS, "divmod({a}, {b} or {B}(3))[1]"),
    *_forms("f bif", "{a} / {b}", "{a} // {b}", "{a} % {b}", applies=lambda a, _: _is_strong(a)),
    *_forms("bi bi", "{a} & {b}", "{a} | {b}", "{a} ^ {b}", "operator.xor({a}, {b})"),
    *_forms("i i", "{a} << {b}", "{a} >> {b}", "{a} << ({b} & 7)", "{a} >> ({b} & 15)", applies=_is_strong),
    *_forms("i i", "{a} ** ({b} & 7)", applies=lambda a, b: _is_strong(a) and np.result_type(a(1), b(1)).kind in "iu"),
    *_forms("bif bif", *(f"{{a}} {symbol} {{b}}" for symbol in ("<", "<=", ">", ">="))),
    *_forms("bifc bifc", "{a} == {b}", "{a} != {b}"),
    *_forms("bif bif", "min({a}, {b})", "max({a}, {b})", "{a} and {b}", "{a} or {b}", applies=_are_alike),
    *_forms("bif bif bif", "max({a}, {b}, {c})", "{a} and {b} or {c}", applies=_are_alike),
    *_forms("bif bif bif", "{a} in ({b}, {c})", applies=lambda a, *_: kind(a) != "f"),  # `in` finds a NaN by identity
    *_forms("ifc", "-{a}", "+{a}", "{a}.real", "{a}.imag", "{a}.conjugate()"),
    *_forms("if", "abs({a})"),
    *_forms("i", "~{a}"),
    *_forms("bifc", "not {a}"),
    *_forms("f f", "complex({a}, {b})"),
]

MATH = [
    *_forms("f", "math.isnan({a})", "math.isinf({a})", "math.isfinite({a})"),
    *_forms("f", *(f"{name}(tame({{a}}, -120))" for name in ("math.floor", "math.ceil", "math.trunc", "round"))),
    *_forms("f", "math.sqrt(abs({a}))", "math.fabs({a})", "math.modf({a})[0]", applies=_are_doubles),
    *_forms("f", "math.frexp({a})[0]", "math.frexp({a})[1]", "math.ldexp(tame({a}, -120), -3)", applies=_are_doubles),
    *_forms("f f", "math.copysign({a}, not_nan({b}))", "math.nextafter({a}, {b})", applies=_are_doubles),
    *_forms("f f", "math.fmod(tame({a}, -120), {b} or {B}(3))", applies=_are_doubles),
    *_forms("i", "math.isqrt({a} & 127)", "math.factorial({a} & 15)"),
    *_forms("i i", "math.gcd({a} >> 3, {b} >> 3)", "math.lcm({a} & 63, {b} & 63)"),
]

NUMPY = [
    *_forms("if", "np.abs({a})", "np.negative({a})", "np.square({a})", "np.sign({a})", "np.logical_not({a})"),
    *_forms("f", *(f"np.{name}({{a}})" for name in ("floor", "ceil", "trunc", "rint", "sqrt", "isnan", "isfinite"))),
    *_forms("f", "np.signbit(not_nan({a}))", "np.reciprocal({a})", "np.fabs({a})"),
    *_forms("if if", "np.add({a}, {b})", "np.subtract({a}, {b})", "np.multiply({a}, {b})", "np.less({a}, {b})"),
    # Which of two zeros these give depends on the processor.
    *_forms("if if", *(f"np.{name}({{a}}, {{b}}) + 0" for name in ("minimum", "maximum", "fmin", "fmax"))),
    *_forms("if if", "np.fmod({a}, {b} or {B}(3))", "np.mod({a}, {b} or {B}(3))", "np.logical_xor({a}, {b})"),
    *_forms("f f", "np.copysign({a}, not_nan({b}))"),
    *_forms("if if if", "np.clip({a}, {b}, {c}) + 0", applies=_are_alike),
]

BITS = [
    *_forms("i", "bits.popcount({a})", "bits.leading_zeros({a})", "bits.reverse({a})", applies=_is_strong),
    *_forms("i i", "bits.mul_high({a}, {b})", applies=lambda a, b: _is_strong(a) and a is b),
    *(
        form
        for width in (16, 32, 64)
        for form in (
            Form(f"bits.bitcast(not_nan(f{width}({{a}})), u{width})", ("f",)),
            Form(f"bits.bitcast(i{width}({{a}}), f{width})", ("i",), _is_strong),
        )
    ),
]

_NAMESPACE = {name: cls for cls, name in NAMES.items()} | {"np": np, "math": math, "operator": operator}
_NAMESPACE |= {"bits": oracle.Bits, "tame": lambda x, low: x, "not_nan": lambda x: x}


def _filled(form, operands, texts):
    names = dict(zip("ABC", map(NAMES.get, operands), strict=False))
    return "(" + form.text.format(**names, **dict(zip("abc", texts, strict=False))) + ")"


@functools.cache
def result_type(form, operands):
    """None if the form does not take such operands."""
    if all(kind(type) in kinds for type, kinds in zip(operands, form.kinds, strict=True)) and form.applies(*operands):
        try:
            with np.errstate(all="ignore"):
                return type(eval(_filled(form, operands, [f"{NAMES[type]}(1)" for type in operands]), _NAMESPACE))
        except (TypeError, AttributeError):
            pass
    return None


def operand(w, type, others):
    """An `int` is made to fit the NumPy integers that it meets, or NumPy would raise."""
    if type is not int or not any(kind(other) == "i" and other not in (int, np.int64) for other in others):
        return w.expression(type)
    return f"({w.rng.randrange(9)})" if w.chance(0.6) else w.small(100)


def apply(forms, w, wanted):
    if kind(wanted) == "-":
        return None
    form, candidates = w.pick(forms), dict.fromkeys([wanted, *w.palette, w.number_type()])
    combinations = itertools.product(candidates, repeat=len(form.kinds))
    operands = w.pick(operands for operands in combinations if result_type(form, operands) is wanted)
    if not operands:
        return None
    is_exact = kind(wanted) == "b" and not form.text.startswith("np.")
    return _filled(form, operands, [operand(w, type, () if is_exact else operands) for type in operands])


rule(EXPRESSIONS, 40)(functools.partial(apply, OPERATORS))
rule(EXPRESSIONS, 10, "math")(functools.partial(apply, MATH))
rule(EXPRESSIONS, 10, "numpy")(functools.partial(apply, NUMPY))
rule(EXPRESSIONS, 10, "bits")(functools.partial(apply, BITS))


@rule(EXPRESSIONS, 4)
def conversion(w, wanted):
    source = w.number_type()
    return w.converted(w.expression(source), source, wanted) if kind(wanted) != "-" else None


@rule(EXPRESSIONS, 1, "numpy")
def through_fp8(w, wanted):
    if kind(wanted) != "f":
        return None
    return f"{NAMES[wanted]}(rt.{w.pick(['f8e4m3', 'f8e5m2'])}({w.expression(w.number_type('f'))}))"


@rule(EXPRESSIONS, 3)
def conditional(w, wanted):
    return f"({w.expression(wanted)} if {w.condition()} else {w.expression(wanted)})"


@rule(EXPRESSIONS, 3)
def truth(w, wanted):
    return f"bool({w.condition()})" if wanted is bool else None


@rule(EXPRESSIONS, 1)
def merged_integers(w, wanted):
    """Integers of two types widen to hold both where branches meet."""
    first, second = w.number_type("bi"), w.number_type("bi")
    if kind(wanted) not in "if" or np.uint64 in (first, second):
        return None
    either = f"i64({w.expression(first)} if {w.condition()} else {w.expression(second)})"
    return w.converted(either, np.int64, wanted)


@rule(EXPRESSIONS, 0.3, "faults")
def may_fault(w, wanted):
    text = w.pick(["({} // {})", "({} % {})", "(({} & 7) << ({} - 1))", "math.isqrt(({} & 7) + {} - 1)"])
    return text.format(w.expression(int), w.small(9)) if wanted is int else None
