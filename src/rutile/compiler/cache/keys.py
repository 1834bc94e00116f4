"""Keys. Each covers Rutile's own source, so no release or checkout is served the results of another."""

import functools
import hashlib
import os
import sys
import time
from pathlib import Path
from typing import TypeAlias

from rutile.compiler.cache import store

Key: TypeAlias = str | None
"""None where nothing may be cached."""

_PACKAGE = str(Path(__file__).parents[2])
_IMPORTED_AT: int = sys.modules["rutile"]._IMPORTED_AT


def key(kind: str, *parts: object) -> Key:
    """The parts are strings, bytes, numbers, None, and tuples or lists of those."""
    if not store.size_limit() or not (source := source_digest()):
        return None
    return hashlib.sha256(source + ascii((kind, *parts)).encode()).hexdigest()


def source_digest() -> bytes | None:
    """None once the source has been edited under this process, as then no digest describes the code that it runs."""
    return _checked_digest(len(sys.modules))


@functools.lru_cache(1)
def _checked_digest(modules_loaded: int) -> bytes | None:
    """Phases are imported late, so the files are looked at again whenever more has been imported."""
    try:
        edits = [os.stat(path).st_mtime_ns for path in _source_files()]
        now = time.time_ns()
        return _contents_digest() if edits and not any(_IMPORTED_AT <= edit <= now for edit in edits) else None
    except OSError:
        return None


@functools.cache
def _source_files() -> list[str]:
    paths = []
    for folder, subfolders, names in os.walk(_PACKAGE):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        paths += [os.path.join(folder, name) for name in names if not name.startswith(".")]
    return sorted(paths)


@functools.cache
def _contents_digest() -> bytes:
    digest = hashlib.sha256()
    for path in _source_files():
        with open(path, "rb", buffering=0) as file:
            contents = file.readall()
        digest.update(ascii((path.removeprefix(_PACKAGE), len(contents))).encode() + contents)
    return digest.digest()
