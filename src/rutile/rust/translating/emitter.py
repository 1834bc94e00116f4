"""Appends ops for one function, and passes values between those and its own instructions."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Span
from rutile.ir import imported, ops
from rutile.ir.builder import Builder
from rutile.ir.types import Scalar
from rutile.ir.values import Allocation, Value
from rutile.rust import llvm_text
from rutile.rust.llvm_text import Argument


class Setting(NamedTuple):
    """What a kernel is translated for."""

    is_gpu: bool
    block: ops.Dim3
    cluster: ops.Dim3
    dynamic_shared: Allocation | None


class Emitter(Builder):
    def __init__(self, span: Span, setting: Setting, variables: Mapping[str, str]) -> None:
        super().__init__(span)
        self.setting, self.variables = setting, variables
        self.definitions: dict[str, None] = {}  # for the module
        self._numbers = itertools.count()

    def fresh(self) -> str:
        return f"%e.{next(self._numbers)}"

    def do(self, text: str, unrolls: int | None = None) -> None:
        self.append(imported.Verbatim(text=text, unrolls=unrolls, span=self.span))

    def let(self, operation: str) -> str:
        self.do(f"{(name := self.fresh())} = {operation}")
        return name

    def start(self, label: str) -> None:
        self.do(f"{label[1:]}:")

    def take(self, argument: Argument, scalar: Scalar) -> Value:
        return self.define(imported.Take(type=argument.type, source=argument.value, span=self.span), scalar)

    def name(self, name: str, type: str, value: Value, *, writes: bool = False) -> str:
        self.append(imported.Name(name=name, type=type, writes=writes, operands=[value], span=self.span))
        return name

    def constant(self, argument: Argument, what: str) -> int:
        if (number := argument.integer) is None:
            raise self.refusal(f"{what} must be a constant")
        return number

    def text(self, pointer: Argument, length: Argument, what: str) -> str:
        if (text := llvm_text.constant_text(self.variables, pointer, length)) is None:
            raise self.refusal(f"{what} must be a constant string")
        return text

    def refusal(self, message: str, help: str | None = None) -> CompileError:
        return CompileError(message, span=self.span, help=help)
