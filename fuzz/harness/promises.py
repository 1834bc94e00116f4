"""Makes host code test, as it runs, what the passes have promised to LLVM.

A broken promise seldom shows on a CPU, which forgives a misaligned vector and wraps where LLVM may assume otherwise.
"""

import ctypes
from contextlib import contextmanager
from unittest import mock

from rutile.codegen import arithmetic
from rutile.codegen.accesses import Accesses
from rutile.codegen.host_thread import HostThread
from rutile.ir import ops
from rutile.ir.values import Allocation

_BREACHES = _OUTSIDE, _MISALIGNED, _WRAPS, _SIGNED = (
    "an access is out of bounds",
    "a vector is misaligned",
    "plain arithmetic wraps",
    "a plain division has a negative operand, or divides by 0",
)
_flags = (ctypes.c_uint8 * len(_BREACHES))()


def broken():
    """One that has been broken since the last call, if any."""
    found = next((breach for breach, flag in zip(_BREACHES, _flags, strict=True) if flag), None)
    _flags[:] = bytes(len(_flags))
    return found


def _flag(target, condition, breach):
    address = ctypes.addressof(_flags) + _BREACHES.index(breach)
    with target.code.when(condition, expect=False):
        target.code.do(f"store volatile i8 1, ptr inttoptr (i64 {address} to ptr)")


@contextmanager
def watched():
    """For what is compiled inside. The disk cache must be off, as the code holds an address of this process."""
    find_address, compute = Accesses._address, arithmetic.binary

    def address(accesses, op, start):
        target, code, found = accesses._target, accesses._code, find_address(accesses, op, start)
        if not isinstance(target, HostThread):
            return found
        for pair in zip(op.indices, op.array.shape, strict=True) if isinstance(op.array, Allocation) else ():
            index, extent = (code.cast("sext", number, "i64") for number in accesses._numbers(pair))
            _flag(target, code.compare("uge", index, extent), _OUTSIDE)
        if isinstance(op, ops.VectorAccess):
            # Hidden, or LLVM would conclude from the access itself that the address is aligned.
            bits = code.let("i64", f"load volatile i64, {code.variable(code.cast('ptrtoint', found, 'i64'))}")
            _flag(target, code.compare("ne", code.binary("and", bits, op.size - 1), 0), _MISALIGNED)
        return found

    def binary(target, op, a, b):
        code, is_signed = target.code, op.results[0].scalar_type.is_signed
        if op.is_plain and isinstance(target, HostThread):
            x, y = (code.cast("sext" if is_signed else "zext", number, "i128") for number in (a, b))
            if op.kind in ("floordiv", "mod"):
                _flag(target, code.binary("or", code.compare("slt", x, 0), code.compare("sle", y, 0)), _SIGNED)
            else:
                wrapped = code.cast("sext" if is_signed else "zext", code.binary(op.kind, a, b), "i128")
                _flag(target, code.compare("ne", code.binary(op.kind, x, y), wrapped), _WRAPS)
        return compute(target, op, a, b)

    with mock.patch.object(Accesses, "_address", address), mock.patch.object(arithmetic, "binary", binary):
        yield
