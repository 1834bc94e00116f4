"""How a block combines its threads' values, through slots in shared memory.

Each function has two barriers. A slot is written before the first and read between them, or written between them and
read after the second. So one of the two always parts a read from the next call's write. A result that all threads
share is loaded from one slot, which the prover sees.
"""

import operator
from typing import Any

from rutile.ir.ops import Effect
from rutile.language import across_warp
from rutile.language.combining import add
from rutile.language.declare import intrinsic
from rutile.language.lanes import from_below, lane, thread_count, thread_rank, warp_count, warp_index
from rutile.language.numbers import i32, u32
from rutile.language.primitives import allocate, barrier, check, gathered, is_constant, map_words


def broadcast(v: Any, source: int) -> Any:
    source = operator.index(source)
    exists = 0 <= source < thread_count()
    check(exists, IndexError, "cannot broadcast from thread {} in a block of {}", source, thread_count())
    chosen = source if exists else 0
    if is_constant(source):
        barrier("block")
    else:
        # All follow thread 0's choice, so that there is exactly one writer even after a check has failed.
        choice = _slots(1, chosen)
        if thread_rank() == 0:
            _put(choice, 0, chosen)
        barrier("block")
        chosen = gathered("taken", "block", _get(choice, 0, chosen), chosen, 0)
        message = "this thread broadcasts from thread {}, but thread 0 from thread {}"
        check(source == chosen, ValueError, message, source, chosen)
    return gathered("taken", "block", _publish(v, chosen), v, chosen)


def fold(v: Any, op: Any) -> Any:
    total = across_warp.fold_into_first(v, op)
    partials = _slots(warp_count(), total)
    if lane() == 0:
        _put(partials, warp_index(), total)
    barrier("block")
    first = total
    if warp_count() > 1 and thread_rank() == 0:  # with at most 32 values, a chain is as quick as shuffles
        for warp in range(1, warp_count()):
            total = op(total, _get(partials, warp, first))
    return _publish(total, 0)


def sweep(v: Any, op: Any, inclusive: bool) -> Any:
    within = across_warp.sweep(v, op, True)
    swept = within if inclusive else from_below(within, 1)
    if warp_count() == 1:
        barrier("block")
        return swept
    partials = _slots(warp_count(), within)
    if lane() == 31:
        _put(partials, warp_index(), within)
    barrier("block")
    if warp_index() > 0:
        carry = _get(partials, 0, within)
        for warp in range(1, warp_count() - 1):
            partial = _get(partials, warp, within)
            if warp < warp_index():
                carry = op(carry, partial)
        swept = op(carry, swept) if inclusive or lane() > 0 else carry
    barrier("block")
    return swept


@intrinsic(
    "{ .reg .pred p; setp.ne.u32 p, $1, 0; bar.red.popc.u32 $0, 0, p; }",
    effects=Effect.CONVERGENT | Effect.READS | Effect.WRITES,
)
def count(flag: i32) -> i32:
    """How many threads pass 1; the others pass 0."""
    return i32(fold(flag, add))


def _publish(v: Any, source: int) -> Any:
    """Gives every thread the source's `v`. It must follow a barrier."""
    slot = _slots(1, v)
    if thread_rank() == source:
        _put(slot, 0, v)
    barrier("block")
    return _get(slot, 0, v)


def _slots(count: int, like: Any) -> Any:
    """Room for so many values of one type, as rows of words."""
    return allocate("shared", (count, _each_word(lambda _, word: word, like)[1]), u32)


def _put(slots: Any, slot: int, v: Any) -> None:
    def store(position: int, word: u32) -> u32:
        slots[slot, position] = word
        return word

    _each_word(store, v)


def _get(slots: Any, slot: int, like: Any) -> Any:
    return _each_word(lambda position, _: slots[slot, position], like)[0]


def _each_word(function: Any, v: Any) -> tuple[Any, int]:
    """`map_words` with each word's position, and how many there are."""
    seen = 0

    def visit(word: u32) -> Any:
        nonlocal seen
        seen += 1
        return function(seen - 1, word)

    return map_words(visit, v), seen
