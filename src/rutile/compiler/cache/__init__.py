"""The disk cache: results that are pure functions of their keys, and that any process may reuse.

Every failure is a miss. An entry is bytes or JSON, and is never unpickled or run as Python.
"""

import contextlib
import json
from typing import Any

from rutile.compiler.cache import store
from rutile.compiler.cache.keys import Key, key, source_digest

__all__ = ["Key", "get", "get_json", "key", "put", "put_json"]


def get(key: Key) -> bytes | None:
    return store.read(key) if key else None


def put(key: Key, value: bytes) -> None:
    if key and source_digest():  # making the value may have imported edited code
        store.write(key, value)


def get_json(key: Key) -> Any:
    """None for a miss. Tuples come back as lists."""
    stored = get(key)
    return None if stored is None else json.loads(stored)


def put_json(key: Key, value: object) -> None:
    if key:
        with contextlib.suppress(ValueError):  # an integer of more digits than Python will write
            put(key, json.dumps(value, separators=(",", ":")).encode())
