"""Makes host code test, as it runs, what the passes have promised to LLVM.

A broken promise seldom shows on a CPU, which forgives a misaligned vector and wraps where LLVM may assume otherwise.
"""

import ctypes
from contextlib import contextmanager
from unittest import mock

from rutile.codegen import arithmetic
from rutile.codegen.accesses import Accesses
from rutile.codegen.host_thread import HostThread
from rutile.codegen.writer import i64
from rutile.ir import ops
from rutile.ir.types import offset_unit
from rutile.ir.values import Allocation

_BREACHES = _OUTSIDE, _FAR, _MISALIGNED, _WRAPS, _SIGNED = (
    "an access is out of bounds",
    "a 32-bit offset overflows",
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


def _watch_access(accesses, op, address):
    target, code = accesses._target, accesses._code
    indices = [code.cast("sext", index, "i64") for index in accesses._numbers(op.indices)]
    if isinstance(op.array, Allocation):
        for index, extent in zip(indices, accesses._numbers(op.array.shape), strict=True):
            _flag(target, code.compare("uge", index, extent), _OUTSIDE)
    if op.array in target.kernel.compact:
        offset, limit = i64(0), offset_unit(op.array.array_type.element.size) << 31
        for index, stride in zip(indices, accesses._parts(op.array)[1:], strict=True):
            offset = code.binary("add", offset, code.binary("mul", index, stride))
        _flag(target, code.compare("uge", code.binary("add", offset, limit), 2 * limit), _FAR)
    if isinstance(op, ops.VectorAccess):
        # Hidden, or LLVM would conclude from the access itself that the address is aligned.
        bits = code.let("i64", f"load volatile i64, {code.variable(code.cast('ptrtoint', address, 'i64'))}")
        _flag(target, code.compare("ne", code.binary("and", bits, op.size - 1), 0), _MISALIGNED)


def _watch_arithmetic(target, op, a, b):
    code, widening = target.code, "sext" if op.results[0].scalar_type.is_signed else "zext"
    x, y = (code.cast(widening, number, "i128") for number in (a, b))
    if op.kind in ("floordiv", "mod"):
        _flag(target, code.binary("or", code.compare("slt", x, 0), code.compare("sle", y, 0)), _SIGNED)
    else:
        wrapped = code.cast(widening, code.binary(op.kind, a, b), "i128")
        _flag(target, code.compare("ne", code.binary(op.kind, x, y), wrapped), _WRAPS)


@contextmanager
def watched():
    """For what is compiled inside. The disk cache must be off, as the code holds an address of this process."""
    find_address, compute = Accesses._address, arithmetic.binary

    def address(accesses, op, start):
        found = find_address(accesses, op, start)
        if isinstance(accesses._target, HostThread):
            _watch_access(accesses, op, found)
        return found

    def binary(target, op, a, b):
        if op.is_plain and isinstance(target, HostThread):
            _watch_arithmetic(target, op, a, b)
        return compute(target, op, a, b)

    with mock.patch.object(Accesses, "_address", address), mock.patch.object(arithmetic, "binary", binary):
        yield
