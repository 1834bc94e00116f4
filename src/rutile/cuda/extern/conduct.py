"""Reads from a function's PTX what it may do. An instruction that is not listed here may do anything."""

import re
from collections.abc import Sequence

from rutile.cuda.extern.statements import Statement
from rutile.ir.externs import Conduct, Group

_COMPUTING = re.compile(
    "abs|activemask|addc?|and|bfe|bfi|bfind|bmsk|bra|brev|brx|call|clz|cnot|copysign|cos|cvta?|div|dp[24]a|ex2|fma|fns|"
    "isspacep|lg2|lop3|madc?|mad24|max|min|mov|mul|mul24|neg|not|or|popc|prmt|rcp|rem|ret|rsqrt|sad|selp|setp?|sh[flr]|"
    "sin|slct|sqrt|subc?|szext|tanh|testp|xor"
)
_ACROSS_A_WARP = {"elect", "match", "mma", "movmatrix", "redux", "shfl", "vote"}
_ACROSS_A_WARP_WITH_MEMORY = {"ldmatrix", "stmatrix", "wgmma", "wmma"}
_OPCODE = re.compile(r"(?:[\s{}]|[\w$]+\s*:(?!:))*+(?:@!?[\w$%]+\s+)?([a-z][\w.:]*)")


def conduct_of(statements: Sequence[Statement]) -> Conduct:
    """Of a function, given all that it reaches."""
    code = ";".join(each.text.partition("{")[2] for each in statements if each.is_function)
    waits: set[Group] = set()
    reads, writes = False, ".callprototype" in code or not all(each.is_definition for each in statements)
    for opcode in {found[1] for found in map(_OPCODE.match, code.split(";")) if found}:
        name, *modifiers = opcode.replace("::", ".").split(".")
        if name in _ACROSS_A_WARP or opcode.startswith("bar.warp"):
            waits.add("warp")
        elif name in ("bar", "barrier"):
            waits.add("block")
            writes |= "cluster" in modifiers
        elif name in ("ld", "ldu") or (name == "st" and not {"param", "local"}.isdisjoint(modifiers)):
            reads |= "param" not in modifiers
        elif not _COMPUTING.fullmatch(name):
            writes = True
            waits.update(["warp"] if name in _ACROSS_A_WARP_WITH_MEMORY else [])
    axes = frozenset(
        axis for axis, letter in enumerate("xyz") if re.search(rf"%(ctaid|clusterid)(?!\.[^{letter}])", code)
    )
    return Conduct("block" if "block" in waits else "warp" if waits else None, reads or writes, writes, axes)
