"""What must hold of a launch, to and from the manifest: for a proof, for a variant's code, and for shared memory."""

from collections.abc import Iterable, Sequence
from typing import Any

from rutile.compiler.program import Merged
from rutile.compiler.shared_memory import SharedArray
from rutile.ir import formulas
from rutile.optimize.launch_test import LaunchTest, Register, Sum
from rutile.optimize.layouts import Layout
from rutile.prove.proof import Proof, Step
from rutile.prove.tickets import TicketCheck
from rutile.runtime.saving.messages import Data, read_place, write_place


def _require_below(count: int, positions: Iterable[int]) -> None:
    if any(position >= count for position in positions):
        raise ValueError("a condition refers to what does not exist")


def write_case(merged: Merged, tickets: Sequence[TicketCheck]) -> Data:
    """What a proof and a variant must agree on."""
    checks = [[ticket.position, ticket.is_rising, ticket.from_zero] for ticket in tickets]
    return {"merged": [list(pair) for pair in merged], "tickets": checks}


def read_case(data: Data) -> tuple[Merged, tuple[TicketCheck, ...]]:
    return tuple((a, b) for a, b in data["merged"]), tuple(TicketCheck(*ticket) for ticket in data["tickets"])


def write_proof(proof: Proof) -> Data:
    return {
        "reads": list(proof.positions),
        "ranges": [list(each) for each in proof.ranges],
        "slack_terms": [*map(_write_term, proof.slack_steps)],
        "slacks": list(proof.slacks),
        "fit_terms": [*map(_write_term, proof.fit_steps)],
        "fits": [list(each) for each in proof.fits],
        "limits_entries": proof.limits_entries,
        "in_words": list(proof.preconditions),
    }


def read_proof(data: Data, number_count: int) -> Proof:
    _require_below(number_count, data["reads"])
    _require_below(len(data["slack_terms"]), data["slacks"])
    _require_below(len(data["fit_terms"]), (at for at, _, _ in data["fits"]))
    given = (term["position"] for term in data["slack_terms"] + data["fit_terms"] if term["is"] == "given")
    if not {*given, *(at for at, _, _ in data["ranges"])} <= set(data["reads"]):
        raise ValueError("a proof rests on a number that it does not read")
    return Proof(
        positions=data["reads"],
        ranges=data["ranges"],
        slack_steps=[_read_term(*each) for each in enumerate(data["slack_terms"])],
        slacks=data["slacks"],
        fit_steps=[_read_term(*each) for each in enumerate(data["fit_terms"])],
        fits=data["fits"],
        limits_entries=data["limits_entries"],
        tickets=read_case(data)[1],
        preconditions=data["in_words"],
    )


def in_words(proofs: Sequence[Proof]) -> list[str]:
    """The preconditions of each proof, unless another asks less."""

    def demands(proof: Proof) -> set[object]:
        """The axes of one block share a clause."""
        axes = [at for at, low, high in proof.ranges if at < 3 and low == high == 1]
        return {*axes, *proof.preconditions[bool(axes) :]}

    every = [(proof, demands(proof)) for proof in proofs]
    widest = (proof for proof, own in every if not any(other < own for _, other in every))
    return list(dict.fromkeys(" and ".join(proof.preconditions) for proof in widest))


def _write_term(step: Step) -> Data:
    term = {"is": step.op, "operands": list(step.operands), "range": [step.low, step.high]}
    match step.op:
        case "given":
            term["position"] = step.data
        case "sum":
            term |= {"offset": step.data[0], "factors": list(step.data[1])}
        case "wrap":
            term["type"] = step.data.lower()
        case "lookup":
            term["entries"] = list(map(int, step.data))
    return term


def _read_term(at: int, term: Data) -> Step:
    _require_below(at, term["operands"])
    data: Any = term.get("position", term.get("entries"))
    if term["is"] == "sum":
        data = term["offset"], term["factors"]
    elif term["is"] == "wrap":
        data = term["type"].upper()
    return Step(term["is"], data, term["operands"], *term["range"])


def write_test(test: LaunchTest) -> Data:
    def polynomial(terms: Sum) -> list[object]:
        return [[factor, list(registers)] for factor, registers in terms]

    registers = [each if isinstance(each, int) else [each[0], *map(polynomial, each[1:])] for each in test.registers]
    return {"registers": registers, "slacks": [*map(polynomial, test.slacks)]}


def read_test(data: Data, number_count: int) -> LaunchTest:
    registers: list[Register] = []

    def polynomial(terms: list[Any]) -> Sum:
        _require_below(len(registers), (register for _, product in terms for register in product))
        return tuple((factor, tuple(product)) for factor, product in terms)

    for each in data["registers"]:
        registers.append(each if isinstance(each, int) else (each[0], polynomial(each[1]), polynomial(each[2])))
    test = LaunchTest(tuple(registers), tuple(map(polynomial, data["slacks"])))
    _require_below(number_count, test.inputs)
    return test


def write_layout(layout: Layout) -> Data:
    return {
        "dense": layout.is_dense,
        "alignment": layout.alignment,
        "compact": layout.is_compact,
        "row": layout.short_row,
        "flat_alignment": layout.flat_alignment,
    }


def read_layout(data: Data) -> Layout:
    return Layout(
        is_dense=data["dense"],
        alignment=data["alignment"],
        is_compact=data["compact"],
        short_row=data["row"],
        flat_alignment=data["flat_alignment"],
    )


def meets(actual: Layout, needed: Layout) -> bool:
    """An alignment leaves out the strides of contiguous axes, so two compare only if they leave out the same."""
    same_axes = actual.is_dense == needed.is_dense
    same_rows = same_axes and actual.short_row == needed.short_row
    return (
        actual.is_dense >= needed.is_dense
        and actual.is_compact >= needed.is_compact
        and needed.short_row in (0, actual.short_row)
        and (needed.alignment == 1 or (same_axes and actual.alignment % needed.alignment == 0))
        and (needed.flat_alignment == 1 or (same_rows and actual.flat_alignment % needed.flat_alignment == 0))
    )


def write_shared(array: SharedArray) -> Data:
    return {
        "name": array.name,
        "place": write_place(array.span),
        "item_size": array.item_size,
        "shape": list(array.shape),
        "formulas": [[*map(_write_step, formula)] for formula in array.formulas],
    }


def read_shared(data: Data, number_count: int) -> SharedArray:
    found = tuple(tuple(map(_read_step, formula)) for formula in data["formulas"])
    _require_below(number_count, (at for formula in found for at in formulas.inputs(formula)))
    if bool(found) != (None in data["shape"]):
        raise ValueError("a shared array's formulas do not match its shape")
    return SharedArray(data["name"], read_place(data["place"]), data["item_size"], tuple(data["shape"]), found)


_DETAILS = {"input": "position", "jump": "to", "binary": "operator", "compare": "operator", "math": "operator"}


def _write_step(step: formulas.Step) -> Data:
    def literal(number: object) -> object:
        return number.hex() if isinstance(number, float) else number

    data: Data = {"is": step.action.replace(" ", "_"), "operands": list(step.operands)}
    if step.type:
        data |= {"result": step.result, "type": step.type.lower()}
    if step.action in _DETAILS:
        data[_DETAILS[step.action]] = step.detail
    elif step.action == "constant":
        data["value"] = literal(step.detail)
    elif step.action == "table":
        data["entries"] = [*map(literal, step.detail)]
    elif step.action == "bitcast":
        data["source"] = step.detail.lower()
    return data


def _read_step(data: Data) -> formulas.Step:
    def literal(written: object) -> object:
        return float.fromhex(written) if isinstance(written, str) else written

    action = data["is"]
    detail: Any = data[_DETAILS[action]] if action in _DETAILS else literal(data.get("value"))
    if action == "table":
        detail = tuple(map(literal, data["entries"]))
    elif action == "bitcast":
        detail = data["source"].upper()
    result, type = data.get("result", -1), data.get("type", "").upper()
    return formulas.Step(action.replace("_", " "), tuple(data["operands"]), detail, result, type)
