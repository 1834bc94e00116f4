"""What a Rust kernel asks of a launch. All that depends on its numbers becomes a `Proof`, which is plain data."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rutile.diagnostics.errors import CompileError, LaunchError
from rutile.diagnostics.render import render
from rutile.ir.ops import Dim3
from rutile.ir.types import LARGEST_GRID
from rutile.prove.proof import Proof, Step
from rutile.rust.instances import Instance

_UNBOUNDED = 2**256
# For each comparison, the factor of `left - right` and the offset, of each sum that must not be negative.
_SLACKS: dict[type[ast.cmpop], list[tuple[int, int]]] = {
    ast.GtE: [(1, 0)],
    ast.Gt: [(1, -1)],
    ast.LtE: [(-1, 0)],
    ast.Lt: [(-1, -1)],
    ast.Eq: [(1, 0), (-1, 0)],
}


def refusal(instance: Instance, message: str, help: str | None = None) -> LaunchError:
    return LaunchError(render(f"`{instance.name}` {message}", instance.span, help=help))


def check_block(instance: Instance, block: Dim3, shared_bytes: int) -> None:
    contract = instance.contract
    if (exact := contract.get("block")) and tuple(exact) != block:
        raise refusal(instance, f"has a launch contract for blocks of {tuple(exact)}, but this launch's are {block}")
    if instance.most_threads and math.prod(block) > instance.most_threads:
        help = f"choose a smaller block. From Python, that is `.options(block={instance.most_threads})`"
        raise refusal(instance, f"has launch bounds of {instance.most_threads} threads, but the block is {block}", help)
    if max(block[_axes(instance) :], default=1) > 1:
        raise refusal(instance, f"{_why_axes(instance)}, but the block is {block}")
    least, most = contract.get("dynamic_shared") or (0, shared_bytes)
    if not least <= shared_bytes <= most:
        wanted = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        message = f"has a launch contract for {wanted} bytes of dynamic shared memory, but is given {shared_bytes:,}"
        raise refusal(instance, message)


def _axes(instance: Instance) -> int:
    return min(instance.index_axes, instance.contract.get("domain") or 3)


def _why_axes(instance: Instance) -> str:
    axes = _axes(instance)
    if axes == instance.contract.get("domain"):
        return f"has a launch contract for {axes}-D launches"
    return f"writes by an index that is unique only in a {axes}-D launch"


class Conditions:
    def __init__(self, instance: Instance, block: Dim3) -> None:
        self._instance = instance
        self._steps: list[Step] = []
        self._names: dict[int, str] = {}  # of the numbers that it reads, by their positions
        self._ranges: list[tuple[str, tuple[int, int, int]]] = []  # each with what it says
        self._slacks: dict[str, list[int]] = {}
        for axis, (letter, size, most) in enumerate(zip("xyz", block, LARGEST_GRID, strict=True)):
            self._names[axis] = f"grid.dim.{letter}"
            if axis >= _axes(instance):
                self._ranges.append((_why_axes(instance), (axis, 0, 1)))
            elif instance.contract.get("coordinates_u32") and (fitting := 2**32 // size) < most:
                self._ranges.append(
                    (f"has 32-bit coordinates, for {fitting:,} blocks along {letter}", (axis, 0, fitting))
                )

    def limit(self, position: int, name: str, low: int, high: int) -> None:
        self._names[position] = name
        wanted = f"{low}" if low == high else f"at most {high:,}"
        self._ranges.append((f"requires `{name}` to be {wanted}", (position, low, high)))

    def one_of(self, position: int, name: str, variants: Sequence[tuple[str, int]]) -> None:
        given = self._given(position, name)
        zero = self._step("product", None, [self._sum(-value, {given: 1}) for _, value in variants])
        listed = ", ".join(f"{variant} ({value})" for variant, value in variants)
        self._slacks[f"requires `{name}` to be one of {listed}"] = [zero, self._sum(0, {zero: -1})]

    def non_zero(self, position: int, name: str) -> None:
        self._slacks[f"requires `{name}` not to be 0"] = self._not_zero(self._given(position, name))

    def require(self, text: str, terms: Mapping[str, Mapping[int, str]]) -> None:
        """`terms` has, for `n` and for `a.len()`, the numbers whose product it is, each with its name."""
        spelled: dict[str, str] = {}

        def term(node: ast.expr) -> int:
            match node:
                case ast.Constant(value=int(number)):
                    return self._sum(number, {})
                case ast.Name(id=name) if spelled[name] in terms:
                    return self._step("product", None, [self._given(*each) for each in terms[spelled[name]].items()])
                case ast.BinOp(op=ast.Mult()):
                    return self._step("product", None, [term(node.left), term(node.right)])
                case ast.BinOp(op=ast.Add() | ast.Sub()):
                    return self._sum(
                        0, {term(node.left): 1, term(node.right): 1 if isinstance(node.op, ast.Add) else -1}
                    )
            raise SyntaxError

        def placeholder(found: re.Match[str]) -> str:
            spelled[name := f"v{len(spelled)}"] = re.sub(r"\s|^r#", "", found[0])
            return name

        try:
            tree = ast.parse(
                re.sub(r"(?:r#)?\b(?!\d)\w+(\s*\.\s*len\s*\(\s*\))?", placeholder, text).strip(), mode="eval"
            ).body
            if not isinstance(tree, ast.Compare) or len(tree.ops) > 1:
                raise SyntaxError
            difference = self._sum(0, {term(tree.left): 1, term(tree.comparators[0]): -1})
        except SyntaxError:
            raise CompileError(
                f"a launch cannot check `{text}`",
                span=self._instance.span,
                help="compare sums and products of integers, integer parameters and the lengths of slices",
            ) from None
        if isinstance(tree.ops[0], ast.NotEq):
            slacks = self._not_zero(difference)
        else:
            slacks = [self._sum(offset, {difference: factor}) for factor, offset in _SLACKS[type(tree.ops[0])]]
        self._slacks[f"requires `{text}`"] = slacks

    def _not_zero(self, step: int) -> list[int]:
        return [self._sum(-1, {self._step("product", None, [step, step]): 1})]

    def _step(self, op: str, data: Any, operands: Sequence[int]) -> int:
        self._steps.append(Step(op, data, operands, -_UNBOUNDED, _UNBOUNDED))
        return len(self._steps) - 1

    def _sum(self, offset: int, factors: Mapping[int, int]) -> int:
        return self._step("sum", (offset, [*factors.values()]), [*factors])

    def _given(self, position: int, name: str) -> int:
        self._names[position] = name
        return self._step("given", position, [])

    def proof(self, only: str | None = None) -> Proof:
        ranges = [each for words, each in self._ranges if only in (None, words)]
        slacks = [slack for words, each in self._slacks.items() if only in (None, words) for slack in each]
        read = {*(at for at, _, _ in ranges), *(step.data for step in self._steps if step.op == "given")}
        words = [f"it {each}" for each in (*dict(self._ranges), *self._slacks)]
        return Proof(sorted(read), ranges, self._steps, slacks, (), (), False, (), words)

    def explain(self, numbers: Sequence[Any]) -> LaunchError:
        """`numbers` may be only the grid, if that is to blame."""
        for words, (at, low, high) in self._ranges:
            if at < len(numbers) and not low <= numbers[at] <= high:
                return refusal(self._instance, f"{words}, but `{self._names[at]}` is {numbers[at]}")
        words = next(each for each in self._slacks if not self.proof(each).cover(numbers))
        read = sorted(self._positions(self._slacks[words]))
        return refusal(
            self._instance, f"{words}, but " + ", ".join(f"`{self._names[at]}` is {numbers[at]}" for at in read)
        )

    def _positions(self, steps: Sequence[int]) -> set[int]:
        found = (self._steps[at] for at in steps)
        return {at for step in found for at in ([step.data] if step.op == "given" else self._positions(step.operands))}
