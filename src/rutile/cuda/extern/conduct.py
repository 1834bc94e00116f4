"""Reads from a function's PTX what it may do. An instruction that is not listed here may do anything."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rutile.cuda.extern.statements import Statement
from rutile.cuda.uses import Instruction, instructions
from rutile.ir.externs import Conduct, Group

_COMPUTING = re.compile(
    "abs|activemask|addc?|and|bfe|bfi|bfind|bmsk|bra|brev|brx|call|clz|cnot|copysign|cos|cvta?|div|dp[24]a|ex2|fma|fns|"
    "isspacep|lg2|lop3|madc?|mad24|max|min|mov|mul|mul24|neg|not|or|popc|prmt|rcp|rem|ret|rsqrt|sad|selp|setp?|sh[flr]|"
    "sin|slct|sqrt|subc?|szext|tanh|testp|xor"
)
_ACROSS_A_WARP = {"elect", "match", "mma", "movmatrix", "redux", "shfl", "vote"}
_ACROSS_A_WARP_WITH_MEMORY = {"ldmatrix", "stmatrix", "wgmma", "wmma"}
_KEEPING_AN_ADDRESS = {"add", "and", "cvt", "cvta", "mad", "mov", "or", "selp", "sub"}
_INNER_VARIABLE = re.compile(r"(?<![\w.])\.(?:local|shared|const|global)\s[^;=\[]*?([\w$]+)\s*[;=\[]")


def conduct_of(statements: Sequence[Statement]) -> Conduct:
    """Of a function, given all that it reaches."""
    bodies = [each.text.partition("{")[2] for each in statements if each.is_function]
    variables = {each.name for each in statements if not each.is_function}
    waits: set[Group] = set()
    reads, writes = False, not all(each.is_definition for each in statements)
    for body in bodies:
        code = [*instructions(body)]
        own = _addresses_in({*variables, *_INNER_VARIABLE.findall(body)}, code)
        for name, modifiers, _, operands, _ in code:
            spaces = {each.partition("::")[0] for each in modifiers}
            is_private = not spaces.isdisjoint(("param", "local", "const"))
            if name in _ACROSS_A_WARP or (name == "bar" and "warp" in modifiers):
                waits.add("warp")
            elif name in ("bar", "barrier"):
                waits.add("block")
            elif name in ("ld", "ldu") or (name == "st" and is_private):
                reads |= "param" not in spaces
                # An address that was passed as a number may be that of one of the kernel's arrays.
                writes |= not is_private and own.isdisjoint(operands[:1])
            elif not _COMPUTING.fullmatch(name):
                writes = True
                waits.update(["warp"] if name in _ACROSS_A_WARP_WITH_MEMORY else [])
    text = "".join(bodies)
    axes = frozenset(
        axis for axis, letter in enumerate("xyz") if re.search(rf"%(ctaid|clusterid)(?!\.[^{letter}])", text)
    )
    return Conduct("block" if "block" in waits else "warp" if waits else None, reads or writes, writes, axes)


def _addresses_in(variables: set[str], code: Sequence[Instruction]) -> set[str]:
    """The variables, and each register that is only ever set to an address which is made from one of theirs."""
    setters, readers = defaultdict[str, list[Instruction]](list), defaultdict[str, set[str]](set)
    for instruction in code:
        for register in instruction.results:
            setters[register].append(instruction)
        for operand in instruction.operands:
            readers[operand].update(instruction.results)
    own, pending = {*variables, *setters}, [*setters]

    def keeps(instruction: Instruction) -> bool:
        name, _, _, operands, _ = instruction
        holds = own.issuperset(operands[:-1] or operands) if name == "selp" else not own.isdisjoint(operands)
        return name in _KEEPING_AN_ADDRESS and holds

    while pending:
        if (register := pending.pop()) in own and not all(map(keeps, setters[register])):
            own.remove(register)
            pending += readers[register]
    return own
