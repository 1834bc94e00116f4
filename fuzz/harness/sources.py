"""Loads a kernel from text, and limits how long it is interpreted."""

import itertools
import linecache
import re
import signal
from contextlib import contextmanager

_MOST_SECONDS = 2  # for one run: deleting a statement can make a loop endless

_serials = itertools.count()


class TooLong(BaseException):
    pass


def mentions(text, name):
    return re.search(rf"(?<![\w.]){name}\b", text) is not None


def with_definitions(lines, definitions):
    """The lines, after the definitions that they need. Each definition comes after those that it uses."""
    for name, value in reversed(definitions):
        if mentions("\n".join(lines), name):
            lines = [f"{name} = {value}", *lines]
    return lines


@contextmanager
def imported(source):
    """Gives the kernel its source the way a notebook does."""
    path, namespace = f"<fuzz {next(_serials)}>", {"__name__": "fuzzed"}
    code = compile(source, path, "exec")
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path
    try:
        exec(code, namespace)
        yield namespace["kernel"]
    finally:
        del linecache.cache[path]


@contextmanager
def time_limit():
    """For the main thread only."""

    def expire(*_):
        raise TooLong

    before = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
