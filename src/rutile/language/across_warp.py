"""How a warp combines its lanes' values. A result that all share comes last from lane 0, which the prover sees."""

import operator
from typing import Any

import numpy as np

from rutile.ir.ops import Effect
from rutile.language.combining import BOOLS, add, has_own_sum, is_always
from rutile.language.declare import intrinsic
from rutile.language.helpers import unroll
from rutile.language.lanes import from_above, from_below, from_lane, lane, lane_count, most_lanes, thread_count
from rutile.language.numbers import i8, i16, i32, of_class, u8, u16, u32
from rutile.language.primitives import map_words
from rutile.language.reflection import evaluated

_DISTANCES = (1, 2, 4, 8, 16)
_FITS_A_WORD = (*BOOLS, i8, i16, i32, u8, u16, u32)


def fold(v: Any, op: Any) -> Any:
    return _redux(v, op) if _has_instruction(v, op) else _shared_ladder(v, op)


def fold_into_first(v: Any, op: Any) -> Any:
    """As `fold`, but only lane 0 is sure to get the result."""
    return _redux(v, op) if _has_instruction(v, op) else _ladder(v, op)


def sweep(v: Any, op: Any, inclusive: bool) -> Any:
    for distance in unroll(_DISTANCES):
        if distance < most_lanes():
            earlier = from_below(v, distance)
            if lane() >= distance:
                v = op(earlier, v)
    return v if inclusive else from_below(v, 1)


def match(v: Any) -> u32:
    mask = u32(0xFFFFFFFF)

    def narrow(word: u32) -> u32:
        nonlocal mask
        mask &= _match(word)
        return word

    if is_always(v, tuple | list):
        for item in v:
            mask &= match(item)
        return mask if v else ballot(u32(1))
    if not is_always(v, object) or not evaluated(_is_number_class, type(v)):
        return _equal_lanes(v)
    if isinstance(v, (complex, np.complexfloating)):  # each part has its own zero
        return match((v.real, v.imag))
    map_words(narrow, type(v)(0) if v == 0 else v)  # -0.0 equals 0.0
    return mask if v == v else u32(1 << lane())


def _is_number_class(cls: type) -> bool:
    return of_class(cls) is not None


def _is_builtin(op: Any) -> bool:
    return op is add or op is min or op is max


def _ladder(v: Any, op: Any) -> Any:
    """Each step doubles the run of lanes that `v` covers. A user's `op` sees only neighbouring runs, in order."""
    needs_no_guard = _is_builtin(op) and thread_count() % 32 == 0 and not has_own_sum(v)
    for distance in unroll(_DISTANCES):
        if distance < most_lanes():
            later = from_above(v, distance)
            if needs_no_guard or lane() + distance < lane_count():
                v = op(v, later)
    return v


def _shared_ladder(v: Any, op: Any) -> Any:
    return from_lane(_ladder(v, op), 0)


def _equal_lanes(v: Any) -> u32:
    mask = 1 << lane()
    for source in range(most_lanes()):
        other = from_lane(v, source)
        if source < lane_count() and other == v:
            mask |= 1 << source
    return u32(mask)


def _has_instruction(v: Any, op: Any) -> bool:
    return _is_builtin(op) and is_always(v, _FITS_A_WORD)


def _redux(v: Any, op: Any) -> Any:
    if op is add:
        return type(v)(_sum(u32(v)))
    if type(v) is u32:
        return _unsigned_min(v) if op is min else _unsigned_max(v)
    return type(v)(_min(i32(v)) if op is min else _max(i32(v)))


@intrinsic("{ .reg .pred p; setp.ne.u32 p, $1, 0; vote.sync.ballot.b32 $0, p, -1; }", effects=Effect.CONVERGENT)
def ballot(flag: u32) -> u32:
    return u32(_shared_ladder(u32(1 << lane() if flag else 0), operator.or_))


@intrinsic("match.any.sync.b32 $0, $1, -1;", effects=Effect.CONVERGENT)
def _match(word: u32) -> u32:
    return _equal_lanes(word)


@intrinsic("redux.sync.add.u32 $0, $1, -1;", effects=Effect.CONVERGENT)
def _sum(v: u32) -> u32:
    return u32(_shared_ladder(v, add))


@intrinsic("redux.sync.min.s32 $0, $1, -1;", effects=Effect.CONVERGENT)
def _min(v: i32) -> i32:
    return i32(_shared_ladder(v, min))


@intrinsic("redux.sync.max.s32 $0, $1, -1;", effects=Effect.CONVERGENT)
def _max(v: i32) -> i32:
    return i32(_shared_ladder(v, max))


@intrinsic("redux.sync.min.u32 $0, $1, -1;", effects=Effect.CONVERGENT)
def _unsigned_min(v: u32) -> u32:
    return u32(_shared_ladder(v, min))


@intrinsic("redux.sync.max.u32 $0, $1, -1;", effects=Effect.CONVERGENT)
def _unsigned_max(v: u32) -> u32:
    return u32(_shared_ladder(v, max))
