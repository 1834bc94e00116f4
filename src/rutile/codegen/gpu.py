"""LLVM IR for NVIDIA GPUs."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rutile.codegen import abi
from rutile.codegen.architectures import Architecture
from rutile.codegen.lowering import Lowering
from rutile.codegen.target import Target, size_in_bytes
from rutile.codegen.writer import Operand
from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Span
from rutile.ir import ops
from rutile.ir.types import Scalar, Space
from rutile.ir.values import Allocation

_POINTERS: dict[Space, str] = {"global": "ptr addrspace(1)", "shared": "ptr addrspace(3)", "local": "ptr"}
_REGISTERS: dict[ops.Register, str] = {"thread": "tid", "block": "ctaid", "grid": "nctaid"}
_SCOPES: dict[ops.Visibility, str] = {"block": "cta", "cluster": "cluster", "device": "gpu", "system": "sys"}
_CONSTRAINTS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}
_APPROXIMATED = ("cos", "exp", "log", "log10", "log2", "pow", "sin", "tan")
_WHOLE_WARP = Operand("i32", "-1")


@dataclass(frozen=True)
class GpuModule:
    text: str
    symbol: str
    ptx_version: int
    sites: list[abi.Site]


def generate(kernel: ops.Kernel, dense: frozenset[int], tuning: abi.Tuning, architecture: Architecture) -> GpuModule:
    target = _Gpu(kernel, dense, tuning, architecture)
    lowering = Lowering(target)
    lowering.run()
    symbol = _symbol(kernel.name)
    attributes = f'convergent nounwind "nvvm.reqntid"="{",".join(map(str, kernel.block))}"'
    if tuning.min_blocks:
        attributes += f' "nvvm.minctasm"="{tuning.min_blocks}"'
    parameters = ", ".join(lowering.declarations)
    target.code.finish(f"define ptx_kernel void @{symbol}({parameters}) {attributes} !dbg {target.metadata.subprogram}")
    return GpuModule(f"{target.module}{target.metadata}", symbol, target.ptx_version, target.sites)


def _symbol(name: str) -> str:
    """PTX names are ASCII. The suffix keeps them apart from the names that LLVM and PTX give meanings to."""
    return re.sub(r"\W", lambda letter: f"_u{ord(letter[0]):04x}", name.strip("<>"), flags=re.ASCII) + "_kernel"


class _Metadata:
    """Hints for loops, and debug information that gives profilers line numbers but leaves the machine code as it is."""

    def __init__(self, kernel: ops.Kernel) -> None:
        self._nodes: dict[str, str] = {}
        self._scopes: dict[str, str] = {}
        file = self._file(kernel.span.file.path)
        self._unit = self._node(
            f"distinct !DICompileUnit(language: DW_LANG_Python, file: {file}, emissionKind: DebugDirectivesOnly)"
        )
        self._version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
        self.subprogram = self._node(
            f'distinct !DISubprogram(name: "{_symbol(kernel.name)}", file: {file}, line: {kernel.span.line}, '
            f"type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: {self._unit})"
        )

    def location(self, span: Span) -> str:
        path = span.file.path
        if path not in self._scopes:
            file = self._file(path)
            self._scopes[path] = self._node(
                f"!DILexicalBlockFile(scope: {self.subprogram}, file: {file}, discriminator: 0)"
            )
        return self._node(
            f"!DILocation(line: {span.line}, column: {min(span.column + 1, 65535)}, scope: {self._scopes[path]})"
        )

    def unrolled_loop(self, times: int) -> str:
        count = self._node(f'!{{!"llvm.loop.unroll.count", i32 {times}}}')
        return self._node(f"distinct !{{!{len(self._nodes)}, {count}}}")  # a loop's node refers to itself

    def _file(self, path: str) -> str:
        # ptxas takes no escaped quote in a name, and nothing outside ASCII unless LLVM escapes it.
        escaped = "".join(f"\\{byte:02X}" for byte in os.fsencode(re.sub(r'["\x00-\x1f]', "_", path)))
        return self._node(f'!DIFile(filename: "{escaped}", directory: "")')

    def _node(self, text: str) -> str:
        return self._nodes.setdefault(text, f"!{len(self._nodes)}")

    def __str__(self) -> str:
        rows = [f"!llvm.dbg.cu = !{{{self._unit}}}", f"!llvm.module.flags = !{{{self._version}}}"]
        return "\n".join([*rows, *(f"{name} = {text}" for text, name in self._nodes.items())]) + "\n"


class _Gpu(Target):
    POLL_PERIOD = 4096

    def __init__(
        self, kernel: ops.Kernel, dense: frozenset[int], tuning: abi.Tuning, architecture: Architecture
    ) -> None:
        super().__init__(kernel, dense, tuning)
        self.metadata = _Metadata(kernel)
        self.ptx_version = architecture.least_ptx_version
        self.float_flags += "afn arcp " if tuning.fast_math else ""
        self._architecture = architecture
        self._shared_count = 0

    def type(self, scalar: Scalar) -> str:
        return {Scalar.F16: "half", Scalar.BF16: "bfloat"}.get(scalar) or super().type(scalar)

    def pointer_type(self, space: Space) -> str:
        return _POINTERS[space]

    def locate(self, span: Span) -> None:
        self.code.location = f", !dbg {self.metadata.location(span)}"

    def widen(self, scalar: Scalar, value: Operand) -> Operand:
        return self.code.cast("fpext", value, "float")

    def narrow(self, scalar: Scalar, value: Operand) -> Operand:
        return self.code.cast("fptrunc", value, self.type(scalar))

    def library_function(self, name: str, scalar: Scalar) -> str:
        if scalar is Scalar.F64:
            return f"__nv_{name}"
        return f"__nv_fast_{name}f" if self.tuning.fast_math and name in _APPROXIMATED else f"__nv_{name}f"

    def coordinate(self, register: ops.Register, axis: int) -> Operand:
        low, high = {
            "thread": (0, self.kernel.block[axis]),
            "block": (0, abi.LARGEST_GRID[axis]),
            "grid": (1, abi.LARGEST_GRID[axis] + 1),
        }[register]
        name = f"@llvm.nvvm.read.ptx.sreg.{_REGISTERS[register]}.{'xyz'[axis]}"
        self.module.add(f"declare i32 {name}()")
        return self.code.let("i32", f"call range(i32 {low}, {Scalar.I32.wrap(high)}) i32 {name}()")

    def shared(self, allocation: Allocation) -> Operand:
        self._shared_count += 1
        # Whole words, because an atomic on a byte swaps the word around it.
        name, words = f"@rutile_shared_{self._shared_count}", max(-(-size_in_bytes(allocation) // 4), 1)
        self.module.add(f"{name} = internal addrspace(3) global [{words} x i32] undef, align 16")
        return Operand(_POINTERS["shared"], name)

    def barrier(self, group: ops.Group) -> None:
        if group == "warp":
            self.code.call_external("void", "llvm.nvvm.bar.warp.sync", [_WHOLE_WARP])
        else:
            self.code.call_external("void", "llvm.nvvm.barrier.cta.sync.aligned.all", [Operand("i32", "0")])

    def exchange(self, word: Operand, lane: Operand) -> Operand:
        return self.code.call_external(
            "i32", "llvm.nvvm.shfl.sync.idx.i32", [_WHOLE_WARP, word, lane, Operand("i32", "31")]
        )

    def exit(self, *, early: bool) -> None:
        if early:  # a shared `ret` could become a point where this thread waits for the rest of its warp
            self.code.call_external("void", "llvm.nvvm.exit")
        self.code.do("unreachable" if early else "ret void")

    def report(self, site: Operand, words: Sequence[Operand]) -> None:
        """As one piece of PTX. A call would cost the kernel registers, and so would what LLVM hoists out of IR."""
        record = abi.Record
        ptx = [
            "{ .reg .pred late; .reg .b64 old; .reg .b32 index;",
            "ld.volatile.global.u64 old, [$2]; setp.eq.u64 late, old, $3; @late bra REPORTED;",
            "st.volatile.global.u64 [$2], $3;",
            "atom.global.exch.b64 old, [$0], 1; setp.ne.u64 late, old, 0; @late bra REPORTED;",
            f"st.global.u32 [$1+{record.site.offset}], $4;",
            *(
                f"mov.u32 index, %{register}.{letter}; st.global.u32 [$1+{field.offset + 4 * axis}], index;"
                for register, field in (("tid", record.thread), ("ctaid", record.block))
                for axis, letter in enumerate("xyz")
            ),
            *(f"st.global.u64 [$1+{record.values.offset + 8 * at}], ${5 + at};" for at in range(len(words))),
            f"st.volatile.global.u64 [$1+{record.ticket.offset}], $3; REPORTED: }}",
        ]
        # LLVM weighs inline PTX by its statements that start with a letter, and would unroll less for this cold code.
        text = " ".join(ptx).replace("; ", "; /**/ ")
        self._inline_ptx(text, "void", [*self.fault_channel, site, *words], ops.Effect.FAULTS)

    def unroll_hint(self) -> str:
        return f", !llvm.loop {self.metadata.unrolled_loop(4)}"

    def join_paths(self) -> None:
        self._inline_ptx("", "void", [], ops.Effect.CONVERGENT)

    def intrinsic(self, op: ops.Intrinsic, operands: Sequence[Operand]) -> Operand:
        instruction = op.instruction
        self._require(instruction.least_arch, f"`{instruction.name}`", op.span)
        self.ptx_version = max(self.ptx_version, instruction.least_ptx_version)
        return self._inline_ptx(instruction.ptx, self.type(op.results[0].scalar_type), operands, op.effects)

    def _require(self, capability: int, feature: str, span: Span) -> None:
        if self._architecture.capability < capability:
            raise CompileError(
                f"{feature} needs sm_{capability} or later, but the kernel is compiled for {self._architecture.name}",
                span=span,
                help=f'pass `arch="sm_{capability}"` to `rt.kernel`, and run it on such a GPU',
            )

    def _inline_ptx(self, ptx: str, type: str, operands: Sequence[Operand], effects: ops.Effect) -> Operand:
        constraints = [f"={_CONSTRAINTS[type]}"] if type != "void" else []
        constraints += [_CONSTRAINTS.get(operand.type, "l") for operand in operands]
        touches_memory = bool(effects & (ops.Effect.READS | ops.Effect.WRITES))
        attributes = ["nounwind", *["convergent"] * bool(effects & ops.Effect.CONVERGENT)]
        if touches_memory:
            constraints.append("~{memory}")
        else:
            attributes.append("memory(inaccessiblemem: readwrite)" if effects else "memory(none)")
        callee = f'asm {"sideeffect " * bool(effects)}"{ptx}", "{",".join(constraints)}"'
        return self.code.call(type, callee, operands, " ".join(attributes))

    def atomic(self, op: ops.Atomic, address: Operand, value: Operand) -> Operand:
        """As inline PTX, because LLVM drops the order and the scope of `atomicrmw`."""
        code, scalar, space = self.code, op.type, op.array.array_type.space
        if space == "local":  # no other thread can see it, and PTX has no atomics there
            old = code.load(value.type, address)
            code.store(self.add(scalar, old, value), address)
            return old
        if op.visibility == "cluster":
            self._require(90, 'the scope "cluster"', op.span)
        scope = _SCOPES[op.visibility]
        # PTX's memory model builds a sequentially consistent atomic from a fence and a weaker one.
        fence, order = (f"fence.sc.{scope}; ", "acq_rel") if op.order == "seq_cst" else ("", op.order)
        where = f"{order}.{scope}.{space}"
        if scalar.size < 4 and not self._adds_natively(scalar):
            return self._add_within_word(op, f"{fence}atom.{where}", address, value)
        name = f"noftz.{scalar}" if scalar.is_half else scalar if scalar.is_float else f"u{scalar.bits}"
        operands = [address, code.cast("bitcast", value, "i16") if scalar.is_half else value]
        if op not in self.observed_atomics and order in ("relaxed", "release"):
            self._inline_ptx(f"red.{where}.add.{name} [$0], $1;", "void", operands, op.effects)
            return value  # nothing reads it
        old = self._inline_ptx(f"{fence}atom.{where}.add.{name} $0, [$1], $2;", operands[1].type, operands, op.effects)
        return code.cast("bitcast", old, value.type)

    def _adds_natively(self, narrow: Scalar) -> bool:
        return narrow is Scalar.F16 or (narrow is Scalar.BF16 and self._architecture.capability >= 90)

    def _add_within_word(self, op: ops.Atomic, atom: str, address: Operand, value: Operand) -> Operand:
        """Swaps the whole aligned word that holds the element, with its neighbours as they were."""
        code, bits = self.code, f"i{op.type.bits}"
        offset = code.binary("and", code.cast("ptrtoint", address, "i64"), 3)
        word = code.element("i8", address, code.binary("mul", offset, -1))
        shift = code.binary("mul", code.cast("trunc", offset, "i32"), 8)

        def extract(whole: Operand) -> Operand:
            return code.cast("bitcast", code.cast("trunc", code.binary("lshr", whole, shift), bits), value.type)

        def update(whole: Operand) -> Operand:
            old = extract(whole)
            before, after = (code.cast("bitcast", part, bits) for part in (old, self.add(op.type, old, value)))
            flipped = code.cast("zext", code.binary("xor", before, after), "i32")
            return code.binary("xor", whole, code.binary("shl", flipped, shift))

        def attempt(old: Operand, new: Operand) -> Operand:
            return self._inline_ptx(f"{atom}.cas.b32 $0, [$1], $2, $3;", "i32", [word, old, new], op.effects)

        return extract(self.compare_exchange_loop(Operand("i32", "0"), update, attempt))
