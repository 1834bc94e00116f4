"""The C++ for each `Entry`. It checks the function's type, and keeps the calling convention to plain registers."""

import functools
import re
from collections.abc import Iterable, Sequence
from importlib import resources

from rutile.diagnostics.errors import CompileError
from rutile.ir.externs import Entry, Prototype, Slot
from rutile.ir.types import Element, Scalar, unsigned

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}
_REALS = {
    **{Scalar[f"I{8 * size}"]: "signed " * (size == 1) + name for size, name in _INTEGERS.items()},
    **{unsigned(size): f"unsigned {name}" for size, name in _INTEGERS.items()},
    Scalar.BOOL: "bool",
    Scalar.F32: "float",
    Scalar.F64: "double",
    Scalar.F16: "__half",
    Scalar.BF16: "__nv_bfloat16",
    Scalar.F8E4M3: "__nv_fp8_e4m3",
    Scalar.F8E5M2: "__nv_fp8_e5m2",
}
_NAMES = {Element.packed(scalar): name for scalar, name in _REALS.items()}
_NAMES |= {Element.packed(Scalar.F32, 2): "float2", Element.packed(Scalar.F64, 2): "double2"}
_HEADERS = {"__half": "cuda_fp16.h", "__nv_bfloat16": "cuda_bf16.h", "__nv_fp8": "cuda_fp8.h"}
_KEPT = 'extern "C" __device__ __attribute__((used))'
_POINTERS = "`Array[T]` is `const T*`, and `MutArray[T]` is `T*`"
_WIDTHS = "`int` and `float` in Python are 64 bits wide: for those of C++, declare `i32` and `f32`"


@functools.cache
def _checks() -> str:
    return resources.files(__package__).joinpath("checks.cuh").read_text(encoding="utf-8")


def wrappers(entries: Sequence[Entry]) -> str:
    return _checks() + "".join(map(_wrapper, entries))


def declarations(functions: Iterable[Prototype]) -> str:
    """For functions that exist only as ready code."""
    text = "".join(f'extern "C" __device__ {_function_type(each, each.name)};\n' for each in functions)
    return "".join(f"#include <{header}>\n" for name, header in _HEADERS.items() if name in text) + text


def keeper(symbols: Sequence[str]) -> str:
    """Code that has the linker keep these functions as they are, whatever their types."""
    declared = "".join(f'extern "C" __device__ void {symbol}();\n' for symbol in symbols)
    kept = "".join(f"rt_to[{at}] = (void*){symbol}; " for at, symbol in enumerate(symbols))
    return f"{declared}{_KEPT} void rutile_keeper(void** rt_to) {{ {kept}}}\n"


def _type(slot: Slot | None) -> str:
    name = _NAMES[slot.element] if slot and slot.element else "void"
    return f"{'const ' * (slot.pointer == 'const')}{name}*" if slot and slot.pointer else name


def _function_type(function: Prototype, name: str = "") -> str:
    return f"{_type(function.result)} {name}({', '.join(map(_type, function.parameters))})"


def _words(element: Element) -> tuple[str, int]:
    part = element.fields[0].type
    return _REALS[part if part.size >= 4 else Scalar.U32], len(element.fields)


def _wrapper(entry: Entry) -> str:
    function, spaces = entry.function, iter(entry.spaces)
    parameters, arguments = [], []
    for at, slot in enumerate(function.parameters):
        wanted = f"rt_nth<{at}, rt_actual>::rt_type"
        if slot.element and not slot.pointer:
            word, count = _words(slot.element)
            names = [f"rt_{at}_{part}" for part in range(count)]
            parameters += [f"{word} {name}" for name in names]
            arguments.append(f"rt_as<{wanted}>(rt_words<{word}, {count}>{{{{{', '.join(names)}}}}})")
        else:
            parameters.append(f"unsigned long long rt_{at}")
            arguments.append(f"({wanted})__cvta_{next(spaces)}_to_generic(rt_{at})")
    call, result = f"{function.name}({', '.join(arguments)})", "void"
    if function.result and function.result.element:
        result = "rt_words<{}, {}>".format(*_words(function.result.element))
        call = f"return rt_as<{result}>({call})"
    return f"""
{_KEPT} {result} {entry.symbol}({", ".join(parameters)}) {{
    using rt_declared = {_function_type(function)};
    using rt_actual = decltype(rt_pick<rt_declared>::rt_from(&{function.name}));
    [[maybe_unused]] rt_mismatch* rt_checked = rt_verdict<rt_agrees<rt_declared, rt_actual>, rt_actual>::rt_type{{}};
    {call};
}}
"""


def reworded(error: CompileError, function: Prototype) -> CompileError:
    """An error in a wrapper has no line, and speaks of code that the user never saw."""
    message, name = error.args[0], function.name
    if error.lines:
        return error
    declared = _function_type(function, name)
    if "rt_mismatch" in message:
        actual = re.findall(r'"([^"]*\(\*\)[^"]*)"', message)
        shown = actual[-1].replace("(*)", name, 1) if actual else "another type"
        help = _POINTERS if "*" in declared + shown else _WIDTHS if re.search("double|long long", declared) else None
        return CompileError(f"the signature says `{declared}`, but the C++ has `{shown}`", help=help)
    if "rt_from" in message:
        return CompileError(
            f"the source has no function `{declared}`",
            help="of an overloaded function or a template, the one with exactly the declared types is called",
        )
    return CompileError(f"cannot call `{declared}`: {message}")
