"""Turns what a thread raises into the error that its launch raises."""

from bdb import BdbQuit
from collections.abc import Sequence
from types import FrameType

from rutile.devices.sanitizer import places
from rutile.devices.sanitizer.threads import Thread
from rutile.diagnostics.errors import CompileError, Error, KernelFault, kernel_fault, locate
from rutile.diagnostics.render import render
from rutile.diagnostics.span import Label, Span


class Fault(Exception):
    """A failed check that has advice to give."""

    def __init__(self, kind: type[Exception], message: str, help: str) -> None:
        super().__init__(message)
        self.kind, self.help = kind, help


def fault(
    thread: Thread,
    kind: type[Exception],
    message: str,
    span: Span | None,
    labels: Sequence[Label] = (),
    help: str | None = None,
) -> KernelFault:
    run = thread.block.run
    span = span or run.span
    error = kernel_fault(kind, render(f"{message}\nin {thread} of kernel `{run.name}`", span, labels, help))
    error.line, error.thread, error.block = span.line, thread.index, thread.block.index
    return error


def reported(thread: Thread, error: BaseException) -> BaseException:
    if not isinstance(error, Exception) or isinstance(error, BdbQuit):
        return error
    frames: list[tuple[FrameType, int]] = []
    entry = error.__traceback__
    while entry:
        frames.append((entry.tb_frame, entry.tb_lasti))
        entry = entry.tb_next
    span = places.span_of(reversed(frames))
    if isinstance(error, CompileError) and span:
        locate(error, span)
    if isinstance(error, Error):
        return error
    if isinstance(error, Fault):
        return fault(thread, error.kind, str(error), span, help=error.help)
    message = error.args[0] if len(error.args) == 1 and isinstance(error.args[0], str) else str(error)
    try:
        return fault(thread, type(error), message or type(error).__name__, span)
    except TypeError:  # a class that cannot be subclassed, or made from a message
        return CompileError(f"a kernel cannot raise `{type(error).__name__}`", span=span, help="raise a plainer class")
