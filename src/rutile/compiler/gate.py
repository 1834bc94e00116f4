"""Puts a gate before a kernel, so that another which ran ahead of it on the stream can cancel it.

The gated kernel takes one more array, the verdict, which nothing writes while it runs. So either every thread passes
the gate, or every thread reports the fault and exits, having touched nothing else.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rutile.compiler.program import Program
from rutile.ir import ops
from rutile.ir.builder import Builder
from rutile.ir.types import ArrayType, Element, Promise, Scalar
from rutile.ir.values import TRUE, Allocation, Const, Parameter, Value
from rutile.ir.verify import verify

VERDICT_WORDS = 5
"""A code, which is 0 if all is well, and the numbers for its message. Each is an i64."""


def broken_promise_code(position: int) -> int:
    return 2 * position + 1


def beyond_limit_code(position: int) -> int:
    return 2 * position + 2


def broken_promise(name: str, promise: Promise) -> str:
    """A template over a position, its entry, a later position and its entry."""
    return f"`{name}` is declared `{promise.title()}`, but {name}[{{}}] is {{}} and {name}[{{}}] is {{}}"


def beyond_limit(name: str) -> str:
    """A template over a position, its entry and the limit."""
    return (
        f"{name}[{{0}}] is {{1}}, but the entries of `{name}` must be from -{{2}} to {{2}}: "
        "larger ones could overflow the kernel's index arithmetic"
    )


def gated(program: Program, positions: Sequence[int], users_block: ops.Dim3) -> Program:
    """The program with a gate that can report on the arrays at these positions."""
    kernel, builder = program.kernel, Builder(program.kernel.span)
    type = ArrayType(Element.packed(Scalar.I64), 1, "global")
    verdict = Allocation(type, "verdict", [Parameter(Scalar.I64, "verdict.shape[0]")], kernel.span, borrowed=True)

    def word(at: int) -> Value:
        return builder.define(ops.Load(operands=[verdict, TRUE, Const(Scalar.I64, at)], span=builder.span), Scalar.I64)

    def report(expected: int, message: str, types: Sequence[Scalar]) -> None:
        values = [builder.convert(word(at), type) for at, type in enumerate(types, 1)]
        failure = ops.Failure(ValueError, message, "the launch was cancelled, and changed nothing")
        builder.check(builder.compare("ne", code, Const(Scalar.I64, expected)), failure, values)

    code = word(0)
    with _exit_after(builder, builder.compare("ne", code, Const(Scalar.I64, 0))):
        for position in positions:
            array = kernel.arrays[position]
            builder.span, entry = array.span, [Scalar.I64, array.array_type.element.fields[0].type]
            if array.promise:
                report(broken_promise_code(position), broken_promise(array.name, array.promise), entry * 2)
            report(beyond_limit_code(position), beyond_limit(array.name), [*entry, Scalar.U64])
    if kernel.block != users_block:  # a real thread may then be none of the user's, so it blames their first
        for op in builder.region.walk():
            if isinstance(op, ops.Check):
                op.operands, op.names_thread = [*op.operands, *[Const(Scalar.I64, 0)] * 4], True
    body = ops.Region(ops=[*builder.region.ops, *kernel.body.ops])
    kernel = replace(kernel, arrays=[*kernel.arrays, verdict], body=body)
    verify(kernel)
    return replace(program, kernel=kernel)


@contextmanager
def _exit_after(builder: Builder, condition: Value) -> Iterator[None]:
    """If the condition holds, the thread runs what is built inside, and exits."""
    branch = builder.append(ops.If(operands=[condition], regions=[ops.Region(), ops.Region()], span=builder.span))
    branch.regions[1].ops.append(ops.Leave(target=branch, span=builder.span))
    with builder.inside(branch.regions[0]):
        yield
        builder.append(ops.Exit(failed=True, span=builder.span))
