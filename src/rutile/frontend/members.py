"""Members of enums: finding one by its value, and the operators of flags."""

import enum
import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

from rutile.diagnostics.errors import CompileError
from rutile.frontend import arithmetic, protocols
from rutile.frontend.casts import cast, code_of, known_integer, machine
from rutile.frontend.context import Context
from rutile.frontend.narrowing import Facts
from rutile.frontend.unions import dispatch, switch
from rutile.frontend.values import Constant, Member, Number, Tuple, Value, enum_class, host_object, number
from rutile.ir import values as ir
from rutile.language import enums
from rutile.language.numbers import PY_BOOL, PY_INT, U64, Kind
from rutile.language.prelude import members as prelude


def of_code(cls: Any, code: Value) -> Value:
    """The member that an `int` stands for, which is known to be a member's."""
    known = known_integer(code)
    if known is None:
        return Member(cls, code)
    try:
        return Constant(cls(known) if enums.is_held_as_value(cls) else enums.members(cls)[known])
    except ValueError:  # its check has failed, which matters only if this line is reached
        return Constant(enums.members(cls)[0])


def each(cx: Context, member: Value, function: Callable[[Value], Value]) -> Value:
    """`function` of the member as a constant, compiled once for each member that it may be."""
    if not isinstance(member, Member):
        return function(member)
    if issubclass(member.python_class, enum.Flag):
        raise CompileError(f"this needs {member} that is a constant", help="test its flags with `in`, or use `.value`")
    by_code = enums.by_code(member.python_class)
    return switch(cx, member.code, possible_codes(member, cx.facts), lambda code: function(Constant(by_code[code])))


def possible_codes(member: Member, facts: Facts) -> list[int]:
    """Those that tests have not ruled out, for an enum that is not of flags. Where none is left, any will do."""
    codes = list(enums.by_code(member.python_class))
    ruled_out = facts.get(member.code.machine[0], ()) if isinstance(member.code, Number) else ()
    return [code for code in codes if code not in ruled_out] or codes[:1]


def are_same(cx: Context, a: Value, b: Value) -> Value:
    """Whether two members of one enum are the same. A test against a constant is remembered, as for a union."""
    member, other = (a, b) if isinstance(a, Member) else (b, a)
    code, wanted = (machine(cx.builder, code_of(side), PY_INT) for side in (member, other))
    known = known_integer(code_of(other))
    if known is None or flag_class(member) or not isinstance(member, Member) or isinstance(code, ir.Const):
        return number(PY_BOOL, cx.builder.compare("eq", code, wanted))
    possible = possible_codes(member, cx.facts)
    if known not in possible or len(possible) == 1:
        return Constant(known in possible)
    is_it = cx.builder.compare("eq", code, wanted)
    others = frozenset(enums.by_code(member.python_class)) - {known}
    cx.implications[is_it] = {code: frozenset([known])}, {code: others}
    return number(PY_BOOL, is_it)


def construct(cx: Context, cls: Any, value: Value, /) -> Value:
    """`cls(value)`."""
    return dispatch(cx, value, lambda one: _with_value(cx, cls, one))


def _with_value(cx: Context, cls: Any, value: Value) -> Value:
    if enum_class(value) is cls:
        return value
    if isinstance(value, Constant):
        try:
            return Constant(cls(value.object))
        except (ValueError, TypeError):
            pass
    missing = protocols.owner_of(cls.__mro__, "_missing_")
    if not enums.members(cls) or (missing and missing.__module__ != "enum"):
        raise CompileError(f"a kernel cannot look up a `{cls.__name__}` by its value", help="name the member")
    invalid = "is not a valid " + cls.__name__.replace("{", "{{").replace("}", "}}")
    type = value.number_type
    is_integer = type and type.kind <= Kind.INTEGER and enums.is_held_as_value(cls)
    if issubclass(cls, enum.Flag):
        if not is_integer or cls._boundary_ is enum.EJECT:
            raise CompileError(f"a kernel cannot make a `{cls.__name__}` from {value}", help="combine members with `|`")
        return _flag(cx, cls, cast(cx.builder, value, PY_INT), Constant("{} " + invalid))
    if not is_integer or type is None or type is U64:
        members = Tuple(tuple(map(Constant, enums.members(cls))))
        return cx.call(prelude.search, members, value, Constant(f"the value {invalid}"))
    code = cast(cx.builder, value, PY_INT)
    cx.call(prelude.check_value, value if type.kind is Kind.INTEGER else code, _runs(cls), Constant("{} " + invalid))
    return of_code(cls, code)


def _runs(cls: Any) -> Value:
    values = sorted(member.value for member in enums.members(cls))
    runs = [[value for _, value in run] for _, run in itertools.groupby(enumerate(values), lambda x: x[1] - x[0])]
    return Tuple(tuple(Tuple((Constant(run[0]), Constant(run[-1]))) for run in runs))


def _mask(members: Any) -> Constant:
    return Constant(functools.reduce(operator.or_, (member.value for member in members), 0))


def _flag(cx: Context, cls: Any, value: Value, message: Value) -> Value:
    manner = (Constant(cls._boundary_ is boundary) for boundary in (enum.KEEP, enum.CONFORM))
    return of_code(cls, cx.call(prelude.flag_value, value, _mask(enums.members(cls)), *manner, message))


def flag_class(value: Value) -> Any:
    cls = enum_class(value)
    return cls if cls and issubclass(cls, enum.Flag) else None


def combine_flags(cx: Context, op: arithmetic.Operator, a: Value, b: Value) -> Value | None:
    """`a | b`, `a & b` or `a ^ b`; None unless that gives a flag."""
    cls = flag_class(a) or (flag_class(b) if not enum_class(a) and a.number_type is PY_INT else None)
    if not cls or op not in (arithmetic.AND, arithmetic.OR, arithmetic.XOR):
        return None
    if enum_class(a) is enum_class(b):
        return of_code(cls, arithmetic.binary(cx, op, code_of(a), code_of(b)))
    if not all(side.number_type in (PY_INT, PY_BOOL) for side in (a, b)):
        return None
    return construct(cx, cls, arithmetic.binary(cx, op, *(cast(cx.builder, side, PY_INT) for side in (a, b))))


def invert_flag(cx: Context, flag: Value) -> Value:
    cls = flag_class(flag)
    if isinstance(flag, Constant):
        return Constant(~host_object(flag))
    inverted = arithmetic.unary(cx, "~", code_of(flag))
    if cls._boundary_ in (enum.KEEP, enum.EJECT):
        return construct(cx, cls, inverted)
    return of_code(cls, arithmetic.binary(cx, arithmetic.AND, inverted, _mask(cls)))
