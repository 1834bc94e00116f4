"""Turns the record that a failed thread wrote into an exception."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rutile.codegen import abi
from rutile.diagnostics.errors import KernelFault, kernel_fault
from rutile.diagnostics.render import render
from rutile.ir.types import Scalar, unsigned


def decode_fault(kernel_name: str, sites: Sequence[abi.Site], record: abi.Record) -> KernelFault:
    failure, span, types = sites[record.site]
    values = [decode_number(type, word) for type, word in zip(types, record.values, strict=False)]
    thread, block = tuple(record.thread), tuple(record.block)
    text = failure.message.format(*values) if isinstance(failure.message, str) else failure.message.render(values)
    message = f"{text}\nin thread {thread} of block {block} of kernel `{kernel_name}`"
    fault = kernel_fault(failure.kind, render(message, span, help=failure.help))
    fault.line, fault.thread, fault.block = span.line, thread, block
    return fault


def decode_number(type: Scalar, word: int) -> Any:
    """A Python number, from its bits."""
    if type.is_integer:
        return type.wrap(word)
    return np.array(word, unsigned(type.size).numpy).view(type.numpy).item()
