"""Bugs to plant in the passes, to show that the fuzzer would catch their like. Each takes a `setattr`."""

from rutile.ir import ops
from rutile.optimize import batching, bounds, narrowing
from rutile.optimize.coarsening.assumptions import Assumptions
from rutile.optimize.coarsening.control import Control
from rutile.optimize.coarsening.memory import Memory
from rutile.optimize.launch_test import LaunchTest
from rutile.optimize.ranges import forms
from rutile.optimize.ranges.walk import Walk
from rutile.optimize.vectors.places import Place, Places
from rutile.runtime import plan
from rutile.runtime.shortcuts import exact, flexible


def launch_tests_allow_one_more(patch):
    holds = LaunchTest.holds

    def lenient(self, numbers):
        return holds(self._replace(slacks=tuple((*slack, (1, ())) for slack in self.slacks)), numbers)

    patch(LaunchTest, "holds", lenient)


def less_or_equal_is_less(patch):
    compared = forms.compared
    patch(forms, "compared", lambda kind, a, b: compared({"le": "lt", "ge": "gt"}.get(kind, kind), a, b))


def nothing_wraps(patch):
    patch(forms.Forms, "_wrapped", lambda self, number, type: number)


def guesses_about_loops_hold(patch):
    patch(Walk, "_test_guesses", lambda *_: None)


def the_ledger_forgets_checks(patch):
    patch(bounds, "_is_of_bounds", lambda op: False)


def every_dividend_is_natural(patch):
    visited = narrowing._Measuring.visited

    def careless(self, op):
        visited(self, op)
        is_division = isinstance(op, ops.Binary) and op.kind in ("floordiv", "mod")
        if is_division and self.reasoner.shows(self.meanings.number(op.operands[1]) - 1):
            self.plain_divisions.append(op)

    patch(narrowing._Measuring, "visited", careless)


def every_scalar_fits_32_bits(patch):
    patch(narrowing._Measuring, "_measure_parameter", lambda self, parameter: self.small.add(parameter))


def every_array_is_compact(patch):
    layout_of = plan._layout_of
    patch(plan, "_layout_of", lambda *array: layout_of(*array)._replace(is_compact=True))


def every_vector_is_aligned(patch):
    patch(Places, "is_aligned", lambda *_: True)


def accesses_never_overlap(patch):
    patch(Place, "may_overlap", lambda *_: False)


def groups_always_agree(patch):
    patch(Assumptions, "test", lambda self: self._terms.true)


def groups_blame_their_first_lane(patch):
    check = Control.check

    def hasty(self, op, condition, values):
        check(self, op, condition, [lanes[:1] * len(lanes) for lanes in values])

    patch(Control, "check", hasty)


def groups_store_without_masks(patch):
    store = Memory.store
    patch(Memory, "store", lambda self, op, elements, values, mask: store(self, op, elements, values, True))


def batches_skip_their_checks(patch):
    patch(batching._Batches, "_give_up_unless", lambda *_: None)


def shortcuts_ignore_scalars(patch):
    patch(exact, "require_covered", lambda *_, widens: None)


def shortcuts_ignore_addresses(patch):
    patch(exact, "_conditions", lambda arrays: [])


def shortcuts_take_any_shape(patch):
    patch(flexible, "require_covered", lambda *_, widens: None)


PLANTS = {
    plant.__name__: plant
    for plant in (
        launch_tests_allow_one_more,
        less_or_equal_is_less,
        nothing_wraps,
        guesses_about_loops_hold,
        the_ledger_forgets_checks,
        every_dividend_is_natural,
        every_scalar_fits_32_bits,
        every_array_is_compact,
        every_vector_is_aligned,
        accesses_never_overlap,
        groups_always_agree,
        groups_blame_their_first_lane,
        groups_store_without_masks,
        batches_skip_their_checks,
        shortcuts_ignore_scalars,
        shortcuts_ignore_addresses,
        shortcuts_take_any_shape,
    )
}
