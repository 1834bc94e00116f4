"""Bugs to plant in the compiler, to show that the fuzzer would catch their like. Each takes a `setattr`."""

from rutile.codegen import arithmetic
from rutile.frontend import branches, merge, narrowing
from rutile.ir import ops
from rutile.ir.builder import Builder
from rutile.language import numbers


def remainders_are_unsigned(patch):
    divide = arithmetic._floor_divide

    def wrong(code, scalar, a, b):
        return divide(code, scalar, a, b)[0], divide(code, numbers.U64.part, a, b)[1]

    patch(arithmetic, "_floor_divide", wrong)


def nan_is_not_unequal(patch):
    compare = arithmetic.compare

    def ordered(target, op, a, b):
        is_affected = op.kind == "ne" and op.operands[0].scalar_type.is_float
        return target.code.let("i1", f"fcmp one {a}, {b.name}") if is_affected else compare(target, op, a, b)

    patch(arithmetic, "compare", ordered)


def floats_are_not_weak(patch):
    promote = numbers.promote

    def strong(a, b):
        return numbers.F64 if {a, b} == {numbers.PY_FLOAT, numbers.F32} else promote(a, b)

    patch(numbers, "promote", strong)


def continue_forgets_assignments(patch):
    jump = branches.Junction.jump

    def forgetful(self, kind, *args):
        jump(self, kind, *args)
        if kind is ops.Continue and isinstance(self.target, ops.For) and len(self.edges) > 1:  # a `while` would hang
            self.edges[0].region.ops[-1].operands = list(ops.carried(self.target))

    patch(branches.Junction, "jump", forgetful)


def tuples_are_indexed_from_the_end(patch):
    select = merge.select
    patch(merge, "select", lambda builder, index, choices: select(builder, index, choices[::-1]))


def narrowing_outlives_its_branch(patch):
    patch(branches, "common", lambda paths: paths[0] if paths else narrowing.NOTHING)


def tuple_indices_are_unchecked(patch):
    check = Builder.check

    def lenient(self, condition, failure, *args):
        return None if "tuple" in str(failure.message) else check(self, condition, failure, *args)

    patch(Builder, "check", lenient)


PLANTS = {
    plant.__name__: plant
    for plant in (
        remainders_are_unsigned,
        nan_is_not_unequal,
        floats_are_not_weak,
        continue_forgets_assignments,
        tuples_are_indexed_from_the_end,
        narrowing_outlives_its_branch,
        tuple_indices_are_unchecked,
    )
}
