"""Calls of LLVM's intrinsics, of the C library, and of what a GPU does not have."""

import re

from rutile.diagnostics.errors import CompileError
from rutile.ir import ops
from rutile.ir.types import Scalar
from rutile.rust.code import MISSING, PANIC, path_of
from rutile.rust.llvm_text import Argument, Call
from rutile.rust.translating.emitter import Emitter

FLOATS = {"float": Scalar.F32, "double": Scalar.F64}

_MATH = re.compile(
    "a?(?:sin|cos|tan)h?|atan2|cbrt|erfc?|exp(?:10|2|m1)?|fdim|fma|fmod|hypot|ldexp|[lt]gamma|log(?:10|1p|2)?"
    "|nextafter|pow|remainder|sqrt"
)
# Those that every target compiles by itself. LLVM aborts the process on one that it cannot.
_PORTABLE = re.compile(
    r"@llvm\.(?:mem(?:cpy|move|set)|abs|[su](?:max|min|cmp)|ctpop|ctlz|cttz|bswap|bitreverse|fsh[lr]|ptrmask"
    r"|[su](?:add|sub|mul)\.with\.overflow|[su](?:add|sub|shl)\.sat|fpto[su]i\.sat(?!\.i128)|is\.fpclass"
    r"|fabs|copysign|floor|ceil|trunc|rint|nearbyint|round|roundeven|fmuladd|(?:min|max)(?:num|imum|imumnum)"
    r"|vector\.reduce\.(?:add|mul|and|x?or|[su]max|[su]min)|(?:sqrt|fma)(?=\.f16))\."
)
_DROPPED = "@llvm.lifetime.", "@llvm.experimental.noalias.", "@llvm.sideeffect", "@llvm.prefetch"
_SPIN_HINTS = "@llvm.x86.sse2.pause", "@llvm.aarch64.isb"

_MEMCMP = """define internal i32 @rutile_memcmp(ptr %a, ptr %b, i64 %size) nounwind {
entry:
  br label %next
next:
  %at = phi i64 [0, %entry], [%following, %compare]
  %is_over = icmp eq i64 %at, %size
  br i1 %is_over, label %done, label %compare
compare:
  %a_place = getelementptr i8, ptr %a, i64 %at
  %b_place = getelementptr i8, ptr %b, i64 %at
  %a_byte = load i8, ptr %a_place
  %b_byte = load i8, ptr %b_place
  %order = call i32 @llvm.ucmp.i32.i8(i8 %a_byte, i8 %b_byte)
  %following = add i64 %at, 1
  %is_same = icmp eq i32 %order, 0
  br i1 %is_same, label %next, label %done
done:
  %result = phi i32 [0, %next], [%order, %compare]
  ret i32 %result
}"""

# By repeated squaring, which rounds as the host's Rust does.
_POWI = """define internal TYPE @rutile_powi_TYPE(TYPE %base, i32 %exponent) nounwind {
entry:
  %count = call i32 @llvm.abs.i32(i32 %exponent, i1 false)
  br label %square
square:
  %bits = phi i32 [%count, %entry], [%higher, %square]
  %power = phi TYPE [%base, %entry], [%squared, %square]
  %before = phi TYPE [1.0, %entry], [%product, %square]
  %is_set = trunc i32 %bits to i1
  %larger = fmul TYPE %before, %power
  %product = select i1 %is_set, TYPE %larger, TYPE %before
  %squared = fmul TYPE %power, %power
  %higher = lshr i32 %bits, 1
  %is_over = icmp eq i32 %higher, 0
  br i1 %is_over, label %done, label %square
done:
  %is_negative = icmp slt i32 %exponent, 0
  %inverse = fdiv TYPE 1.0, %product
  %result = select i1 %is_negative, TYPE %inverse, TYPE %product
  ret TYPE %result
}"""


def translate(emit: Emitter, call: Call) -> None:
    """The call is not of a primitive, nor of a function that the kernel defines."""
    callee = call.callee
    if callee.startswith(MISSING):
        raise unsupported(emit, callee)
    name = callee.split(".")[1] if callee.startswith("@llvm.") else callee[1:]
    if call.type == "float" and not _MATH.fullmatch(name):
        name = name.removesuffix("f")
    if _MATH.fullmatch(name) and call.type in FLOATS:
        math(emit, call.result, name, call.arguments)
    elif name == "powi" and call.type in FLOATS:
        emit.definitions[_POWI.replace("TYPE", call.type)] = None
        emit.do(call._replace(callee=f"@rutile_powi_{call.type}").text)
    elif name in ("memcmp", "bcmp"):
        emit.definitions[_MEMCMP] = None
        emit.do(call._replace(callee="@rutile_memcmp").text)
    elif _PORTABLE.match(callee):
        emit.do(call.text)
    elif not callee.startswith((*_DROPPED, *_SPIN_HINTS)):  # a loop that spins is found without a hint
        raise unsupported(emit, callee)


def math(emit: Emitter, result: str, name: str, arguments: list[Argument]) -> None:
    operands = [emit.take(each, FLOATS.get(each.type, Scalar.I32)) for each in arguments]
    op = ops.Math(name=name, operands=operands, span=emit.span)
    emit.name(result, arguments[0].type, emit.define(op, operands[0].type))


def unaddressable(emit: Emitter, symbol: str) -> CompileError:
    """For the address of what the kernel does not define."""
    if symbol.startswith(MISSING):
        return unsupported(emit, symbol)
    path = path_of(symbol) if symbol.startswith(PANIC) else symbol[1:]
    return emit.refusal(f"a kernel cannot have a pointer to `{path}`", "call it from a closure")


def unsupported(emit: Emitter, symbol: str) -> CompileError:
    path = path_of(symbol) if symbol.startswith(MISSING) else symbol[1:]
    if re.search(r"(?:^|<| )alloc::|__rust_(?:\w*alloc|no_alloc)", path):
        return emit.refusal(
            f"a kernel has no heap, but this allocates or frees memory (by `{path}`)",
            "use an array of fixed size in place of a `Vec`, a `Box` or a `String`, or pass a slice",
        )
    if path.startswith("std::io::"):
        return emit.refusal(f"a kernel cannot use the host's files or console (`{path}`)", "print with `gpu_printf!`")
    if re.match(r"llvm\.fpto.i\.sat\.i128", path):
        return emit.refusal("a kernel cannot convert between a float and a 128-bit integer", "go by way of a `u64`")
    if path.startswith("llvm.threadlocal"):
        return emit.refusal("a kernel cannot use a `thread_local!`", "use a local variable")
    if path.startswith("llvm."):
        return emit.refusal(f"a GPU does not have this operation (`{path}`)")
    return emit.refusal(f"a kernel cannot use `{path}`, which exists only on the host")
