import pytest

from rutile.diagnostics.span import SourceFile, Span
from rutile.ir import ops
from rutile.ir.types import ArrayType, Element, Field, Scalar
from rutile.ir.values import TRUE, Allocation, Const, Parameter, Value
from rutile.ir.verify import InvalidIR, verify

SPAN = Span(SourceFile("a.py", []), 1, 0, 1, 0, "f")
ONE = Const(Scalar.I64, 1)


def kernel(*body):
    return ops.Kernel("f", SPAN, (1, 1, 1), [], [], ops.Region(ops=[*body, ops.Exit(span=SPAN)]))


def add(a, b):
    return ops.Binary(kind="add", operands=[a, b], results=[Value(a.type)], span=SPAN)


def scope(*body, passing=(), results=()):
    op = ops.Scope(results=list(results), span=SPAN)
    op.regions = [ops.Region(ops=[*body, ops.Leave(target=op, operands=list(passing), span=SPAN)])]
    return op


def test_a_value_leaves_its_region_only_as_a_result():
    inner, result = add(ONE, ONE), Value(Scalar.I64)
    verify(kernel(scope(inner, passing=inner.results, results=[result]), add(result, ONE)))
    with pytest.raises(InvalidIR, match="not in scope"):
        verify(kernel(scope(inner), add(inner.results[0], ONE)))


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ([add(ONE, TRUE)], "wrong type"),
        ([add(Const(Scalar.F16, 1.0), Const(Scalar.F16, 1.0))], "wrong type"),
        ([add(Parameter(Scalar.I64, "stranger"), ONE)], "not in scope"),
        ([scope(passing=[ONE])], "wrong type"),
        ([ops.Leave(target=scope(), span=SPAN)], "does not enclose"),
        ([ops.Exit(span=SPAN)], "cannot be reached"),
        ([ops.Scope(regions=[ops.Region()], span=SPAN)], "does not end in a jump"),
    ],
)
def test_broken_ir(body, complaint):
    with pytest.raises(InvalidIR, match=complaint):
        verify(kernel(*body))


def test_the_parts_of_a_vector_store_fill_it_exactly():
    tile = Allocation(ArrayType(Element.packed(Scalar.I32), 1, "shared"), "tile", [Const(Scalar.I64, 4)], SPAN)
    word = Const(Scalar.I32, 0)

    def store(size, *offsets):
        parts, values = tuple(Field(offset, Scalar.I32) for offset in offsets), [word] * len(offsets)
        return ops.VectorStore(operands=[tile, TRUE, word, *values], start=0, size=size, parts=parts, span=SPAN)

    verify(kernel(store(8, 0, 4)))
    for broken in (store(16, 0, 4), store(16, 0, 4, 12), store(8, 0, 0, 4), store(12, 0, 4, 8)):
        with pytest.raises(InvalidIR, match="wrong type"):
            verify(kernel(broken))
