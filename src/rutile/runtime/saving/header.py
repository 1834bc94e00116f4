"""A C header with all that it takes to launch one variant through the driver's API."""

import itertools
import re
import string
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import NamedTuple

from rutile.codegen import abi
from rutile.compiler import gate
from rutile.compiler.compiled import GpuCode
from rutile.compiler.tailoring import Fit, Tailored
from rutile.ir.types import OFFSET_MARGIN, Scalar, offset_unit
from rutile.ir.values import Allocation
from rutile.optimize.launch_test import Sum
from rutile.optimize.layouts import Layout
from rutile.prove.proof import Proof
from rutile.runtime.example import Example
from rutile.runtime.saving.conditions import in_words

_C_TYPES = {Scalar.BOOL: "uint8_t", Scalar.F32: "float", Scalar.F64: "double"}


class _Member(NamedTuple):
    name: str
    declaration: str  # with `{}` for the name
    parameters: int  # how many of the kernel's it holds
    comment: str


class Header:
    def __init__(self, example: Example, fit: Fit, form: Tailored, code: GpuCode, proofs: Sequence[Proof]) -> None:
        self._example, self._fit, self._form, self._code, self._proofs = example, fit, form, code, proofs
        self._whole, self._shared = example.variant.program.kernel, example.variant.program.shared.use(example.numbers)
        extents = (extent.name for array in self._whole.arrays for extent in array.shape)  # type: ignore[attr-defined]
        self._numbers = [*(f"grid.dim.{axis}" for axis in "xyz"), *extents, *(s.name for s in self._whole.scalars)]
        self._taken: set[str] = set()

    def text(self) -> str:
        program, module, members = self._form.program, self._code.module, list(self._members())
        offsets, (x, y, z) = abi.argument_offsets(program.layout), program.kernel.block
        starts = (offsets[at] for at in itertools.accumulate((member.parameters for member in members[:-1]), initial=0))
        name = module.symbol.removesuffix("_kernel")
        template = resources.files(__package__).joinpath("header.h.in").read_text(encoding="utf-8")
        return string.Template(template).substitute(
            name=name,
            symbol=module.symbol,
            arch=self._code.architecture.name,
            conditions="\n".join(f" *   {_in_comment(line)}" for line in self._conditions()),
            block=f"{name}_BLOCK_X = {x}, {name}_BLOCK_Y = {y}, {name}_BLOCK_Z = {z}",
            merged_blocks=program.kernel.merged_blocks,
            shared_bytes=self._code.segment_bytes(self._shared.size),
            cooperative=int(program.is_cooperative),
            members="\n".join(
                f"    {m.declaration.replace('{}', m.name)}; /* {_in_comment(m.comment)} */" for m in members
            ),
            layout="\n".join(
                f'static_assert(offsetof(struct {name}_arguments, {member.name}) == {start}, "layout");'
                for member, start in zip(members, starts, strict=True)
            ),
            count=len(offsets),
            offsets=", ".join(map(str, offsets)),
            maps=len(program.tensor_maps),
            encodings="".join(
                _encoding(wanted, members[1 + wanted.position].name, at)
                for at, wanted in enumerate(program.tensor_maps, len(offsets))
            ),
            derived="".join(f"    arguments.{member} = {value};\n" for member, value in self._derived()),
            faults="".join(f"    case {at}: return {_quoted(_site(site))};\n" for at, site in enumerate(module.sites)),
        )

    def _members(self) -> Iterator[_Member]:
        program, whole = self._form.program, self._whole
        yield _Member("faults", "struct rutile_fault_channel {}", 4, "where a failed check is reported")
        for at, array in enumerate(whole.arrays):
            use = "written" if at in program.written else "read"
            yield _array(self._unique(array.name), array, f"{array.name}: {use}; {_element(array)}")
        for array in program.kernel.arrays[len(whole.arrays) :]:
            yield _array("verdict", array, f"{gate.VERDICT_WORDS} contiguous i64 zeros, which let the kernel run")
        passed = whole.scalars[: len(whole.scalars) - len(self._shared.extents)]
        for scalar in passed:
            type = scalar.scalar_type
            declared = _C_TYPES.get(type) or f"{'u' * (not type.is_signed)}int{type.bits}_t"
            comment = f"{scalar.name}: {type}{', as its bits' * type.is_narrow}"
            yield _Member(self._unique(scalar.name), f"{declared} {{}}", 1, comment)
        for member, value in self._derived():
            yield _Member(member, "int64_t {}", 1, f"{value}, which the launch function sets")
        if program.prints:
            yield _Member("prints", "struct rutile_print_channel {}", 3, "where the kernel prints")
        if program.is_cooperative:
            yield _Member(
                "grid_state",
                "uint64_t {}",
                1,
                f"the address of {abi.GRID_STATE_BYTES} bytes, zeroed before each launch",
            )

    def _derived(self) -> Iterator[tuple[str, object]]:
        yield from ((f"shared_extent_{at}", extent) for at, extent in enumerate(self._shared.extents))
        if self._form.program.kernel.merged_blocks > 1:
            yield "grid_x", "grid_x"

    def _unique(self, name: str) -> str:
        """The prefix keeps it apart from C's keywords and macros."""
        stem = "arg_" + "_".join(re.findall(r"\w+", _in_ascii(name), re.ASCII))
        self._taken.add(
            unique := next(x for n in itertools.count() if (x := f"{stem}_{n}" if n else stem) not in self._taken)
        )
        return unique

    def _conditions(self) -> Iterator[str]:
        example, arrays, program = self._example, self._whole.arrays, self._form.program
        yield from (f"grid.dim.{'xyz'[axis]} == 1" for axis in (1, 2) if axis not in program.grid_axes)
        sizes = zip("xyz", self._whole.cluster, strict=True)
        yield from (f"grid.dim.{axis} is a multiple of {size}, the cluster's" for axis, size in sizes if size > 1)
        yield from ["all the blocks fit on the GPU at once"] * program.is_cooperative
        yield from (f"{arrays[a].name} is the very same view as {arrays[b].name}" for a, b in self._fit.merged)
        for array, layout in zip(arrays, self._fit.layouts, strict=True):
            yield from _layout(array, layout)
            limit = example.proved.entry_limit
            yield from [f"{array.name} is {array.promise}{f', from -{limit} to {limit}' * bool(limit)}"] * bool(
                array.promise
            )
        mapped = (line for wanted in program.tensor_maps for line in _for_tma(arrays[wanted.position].name, wanted))
        yield from dict.fromkeys(mapped)
        for at in example.variant.program.shared.inputs:
            yield f"{self._numbers[at]} == {example.numbers[at]!s}, which sizes shared memory"
        registers: list[str] = []
        for register in self._form.test.registers:
            if isinstance(register, int):
                registers.append(self._numbers[register])
            else:
                registers.append(f"{register[0]}({', '.join(_polynomial(each, registers) for each in register[1:])})")
        for slack in self._form.test.slacks:
            less, more = (tuple((sign * n, atoms) for n, atoms in slack if sign * n > 0) for sign in (-1, 1))
            yield f"{_polynomial(less, registers)} <= {_polynomial(more, registers)}"
        # A limit on entries is known only for the example's proof.
        proofs = [proof for proof in self._proofs if proof is example.proved.proof or not proof.limits_entries]
        for at, option in enumerate(filter(None, in_words(proofs))):
            yield f"{'or else' if at else 'for the proof:'} {option}"


def _array(name: str, array: Allocation, comment: str) -> _Member:
    rank = len(array.shape)
    axes = f" int64_t shape[{rank}], strides[{rank}];" * bool(rank)
    return _Member(name, f"struct {{ uint64_t address;{axes} }} {{}}", 1 + 2 * rank, comment)


def _element(array: Allocation) -> str:
    element = array.array_type.element
    if len(element.fields) == 1 and element.size == element.fields[0].type.size:
        return str(element)
    return f"{element.size} bytes, " + ", ".join(f"{f.name} {f.type} at {f.offset}".strip() for f in element.fields)


def _layout(array: Allocation, layout: Layout) -> Iterator[str]:
    name, size, last = array.name, array.array_type.element.size, len(array.shape) - 1
    if layout.is_dense:
        yield f"{name}.strides[{last}] == {size}"
    if layout.short_row:
        yield f"{name}.shape[{last}] == {layout.short_row} and {name}.strides[{last - 1}] == {layout.short_row * size}"
    for contiguous, alignment in {
        layout.is_dense: layout.alignment,
        layout.is_dense + bool(layout.short_row): layout.flat_alignment,
    }.items():
        multiples = [f"{name}.address", *(f"{name}.strides[{axis}]" for axis in range(last + 1 - contiguous))]
        yield from [f"{alignment} divides {' and '.join(multiples)}"] * (alignment > 1)
    if layout.is_compact and array.shape:
        unit = offset_unit(size)
        span = f"{name} spans fewer than {unit * (2**31 - OFFSET_MARGIN)} bytes"
        yield f"{span}, taking a stride of 0 as {unit}; {unit} divides its strides"


def _for_tma(name: str, wanted: abi.TensorMap) -> Iterator[str]:
    inner, *outer = (f"{name}.strides[{axis}]" for axis in wanted.axes)
    yield f"for TMA: each axis of {name} is from 1 to 2^30 long, and {abi.MAP_STEP} divides {name}.address"
    yield f"for TMA: {inner} == {wanted.item_size}"
    yield from (f"for TMA: {stride} is a positive multiple of {abi.MAP_STEP} below 2^40" for stride in outer)


def _encoding(wanted: abi.TensorMap, member: str, parameter: int) -> str:
    """The statements that make the kernel's parameter at that position."""
    (type, *modes), rank, name = wanted.enumerators.values(), len(wanted.axes), f"map_{parameter}"
    extents = ", ".join(f"(cuuint64_t)arguments.{member}.shape[{axis}]" for axis in wanted.axes)
    strides = ", ".join(f"(cuuint64_t)arguments.{member}.strides[{axis}]" for axis in wanted.axes[1:])
    return f"""\
    CUtensorMap {name};
    {{
        const cuuint64_t extents[] = {{{extents}}};
        const cuuint64_t strides[] = {{{strides}}};
        const cuuint32_t box[] = {{{", ".join(map(str, wanted.whole_box))}}}, steps[] = {{{", ".join("1" * rank)}}};
        CUresult status = cuTensorMapEncodeTiled(
            &{name}, {type}, {rank}, (void *)(uintptr_t)arguments.{member}.address,
            extents, strides, box, steps, {", ".join(modes[:2])},
            {", ".join(modes[2:])});
        if (status != CUDA_SUCCESS) return status;
        parameters[{parameter}] = &{name};
    }}
"""


def _polynomial(terms: Sum, registers: Sequence[str]) -> str:
    products = ([str(n)] * (n != 1 or not atoms) + [registers[at] for at in atoms] for n, atoms in terms)
    return " + ".join(map(" * ".join, products)) or "0"


def _site(site: abi.Site) -> str:
    failure, span, types = site
    message = failure.message if isinstance(failure.message, str) else failure.message.template
    values = f" (values: {', '.join(map(str, types))})" * bool(types)
    return f"{span.file.path}:{span.line}: {failure.kind.__name__}: {message}{values}"


def _quoted(text: str) -> str:
    return (
        '"' + re.sub(rb'[^ -~]|["\\?]', lambda odd: b"\\%03o" % odd[0][0], text.encode(errors="replace")).decode() + '"'
    )


def _in_comment(text: str) -> str:
    """Names of fields can be any text, which must not end the comment."""
    return re.sub(r"[^ -~]|[\\?]|(?<=\*)/|/(?=\*)", "_", _in_ascii(text))


def _in_ascii(text: str) -> str:
    """As in the kernel's symbol, so that names in other alphabets stay apart."""
    return re.sub(r"[^\x00-\x7f]", lambda letter: f"_u{ord(letter[0]):04x}", text)
