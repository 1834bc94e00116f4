"""Builds a crate and all that it depends on, in parallel, taking what it can from the cache."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from rutile.diagnostics.errors import CompileError
from rutile.rust.building import records, rustc
from rutile.rust.building.crate import Crate
from rutile.rust.building.messages import UnavailableError
from rutile.rust.building.records import Record
from rutile.rust.building.requests import LINK, Pass, Request
from rutile.rust.building.rustc import Inputs
from rutile.rust.building.toolchain import Toolchain

_SHARED_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"


class Built(NamedTuple):
    record: Record
    outputs: dict[str, bytes]


_locks: dict[str, threading.Lock] = {}  # by key, so that two passes at once build what they share only once
_own: dict[str, Built] = {}  # by key, so that a process builds our crates once even without a disk cache
_processors = threading.Semaphore(os.cpu_count() or 1)


def look_up(toolchain: Toolchain, plan: Pass) -> dict[Crate, Record] | None:
    """The records of all crates, if none needs compiling. Their outputs may have been evicted."""
    found: dict[Crate, Record] = {}
    for crate in plan.root.closure():
        request = plan.request(crate)
        key = _key(toolchain, request, found)
        record = _own[key].record if key in _own else Record.load(key)
        if not record or not record.holds(request.environment()):
            return None
        found[crate] = record
    return found


def build(toolchain: Toolchain, plan: Pass) -> dict[Crate, Built]:
    crates = plan.root.closure()
    futures: dict[Crate, Future[Built]] = {}

    def make(crate: Crate, libraries: str) -> Built:
        request, found, unavailable = plan.request(crate), {}, dict(crate.unavailable)
        for name, other in crate.dependencies.items():
            try:
                found[other] = futures[other].result().record
            except UnavailableError as error:
                unavailable[name] = str(error)
        key = _key(toolchain, request, found)
        externs = {name: _library(libraries, other) for name, other in crate.dependencies.items() if other in found}
        with _locks.setdefault(key, threading.Lock()):
            built = _restore(key, request) or _compile(toolchain, key, request, Inputs(libraries, externs, unavailable))
        if crate is not plan.root:
            Path(_library(libraries, crate)).write_bytes(built.outputs[LINK])
        return built

    try:
        with tempfile.TemporaryDirectory(prefix="rutile-") as libraries, ThreadPoolExecutor(len(crates)) as pool:
            for crate in crates:
                futures[crate] = pool.submit(make, crate, os.path.realpath(libraries))
        unused = [crate for crate in crates[:-1] if isinstance(futures[crate].exception(), UnavailableError)]
        return {crate: futures[crate].result() for crate in crates if crate not in unused}
    except OSError as error:
        raise CompileError(f"{plan.root.root} could not be built: {error}") from None


def _key(toolchain: Toolchain, request: Request, found: Mapping[Crate, Record]) -> str:
    """By what the dependencies came to, and not by their sources: rustc takes only the very libraries it saw."""
    crate = request.crate
    dependencies = [(name, found[other].outputs[LINK]) for name, other in crate.dependencies.items() if other in found]
    source = crate.root, records.file_digest(crate.root), request.appended
    variables = sorted(request.variables.items())
    return records.key_of("crate", toolchain.description, source, request.flags, request.emits, variables, dependencies)


def _restore(key: str, request: Request) -> Built | None:
    if (built := _own.get(key)) and built.record.holds(request.environment()):
        return built
    if not (record := Record.load(key)) or not record.holds(request.environment()):
        return None
    outputs = {kind: contents for kind, digest in record.outputs.items() if (contents := records.read(digest))}
    return _kept(key, request, Built(record, outputs)) if len(outputs) == len(record.outputs) else None


def _compile(toolchain: Toolchain, key: str, request: Request, inputs: Inputs) -> Built:
    with _processors:
        start = time.time_ns()
        outputs, files, variables = rustc.run(toolchain, request, inputs)
    built = Built(Record.of(files, variables, request.environment(), outputs), outputs)
    if built.record.may_be_newer_than(start):
        return built
    built.record.save(key, outputs)
    return _kept(key, request, built)


def _kept(key: str, request: Request, built: Built) -> Built:
    if request.crate.is_own:
        _own[key] = built
    return built


def _library(libraries: str, crate: Crate) -> str:
    return os.path.join(libraries, f"lib{crate.name}-{id(crate):x}{_SHARED_SUFFIX if crate.is_macro else '.rlib'}")
