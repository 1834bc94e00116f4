"""What is known of a Rust kernel. The prover never sees one, so what is proved rests on rustc and the contract."""

from collections.abc import Sequence

from rutile.compiler.ledger import Row
from rutile.compiler.ledger_rows import lines_of
from rutile.ir import analysis, ops
from rutile.rust.instances import Instance
from rutile.rust.places import Place, Sources


def rows_of(instance: Instance, kernel: ops.Kernel, preconditions: Sequence[str]) -> dict[str, Row]:
    places = [Sources({}).span(Place(path, line, 0, "")) for path, line in instance.code.unsafe_places]
    unsafe = [f"`unsafe` on {lines_of(places, kernel)}"] * bool(places)
    arrays = [leaf for leaf in instance.leaves if not (leaf.scalar or leaf.is_raw)]
    enums = [leaf.name for leaf in arrays if any(part.kind == "enum" for part in leaf.element.parts())]
    unsafe += [f"nothing checks that the enums in `{name}` are valid" for name in enums]
    written = ", ".join(array.name for array in kernel.arrays if array in analysis.writes(kernel))
    shared = ["it uses shared memory"] * bool(analysis.allocations(kernel, "shared"))
    checks = [op.span for op in kernel.body.walk() if isinstance(op, ops.Check) and op.failure.kind is IndexError]

    def row(status: str, grounds: list[str], doubts: list[str], *details: str) -> Row:
        return (
            Row("assumed", "\n".join([*doubts, *details])) if doubts else Row(status, "\n".join([*grounds, *details]))
        )

    return {
        "ownership": row("proved", ["by rustc"], unsafe, f"writes {written}" if written else "writes no argument"),
        "races": row(
            "proved", ["by rustc"], unsafe + shared, *(f"the launch checks this: {each}" for each in preconditions)
        ),
        "barriers": Row("assumed", "nothing checks that all of a Rust kernel's threads reach the same ones"),
        "bounds": row("checked at run time", [], unsafe, *[f"checked on {lines_of(checks, kernel)}"] * bool(checks)),
    }
