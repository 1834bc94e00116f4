"""Statics that can change. Each kernel is compiled by itself, so it takes those that are not shared as arguments."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rutile.devices import selection
from rutile.devices.base import Device
from rutile.runtime import creation
from rutile.runtime.buffer import Buffer
from rutile.rust.places import Place


class Static(NamedTuple):
    symbol: str
    place: Place  # whose `function` is its name
    size: int
    alignment: int
    is_shared: bool
    contents: bytes | None  # which zeros follow; None if it holds addresses

    @property
    def name(self) -> str:
        return self.place.function

    def as_data(self) -> dict[str, Any]:
        contents = None if self.contents is None else self.contents.hex()
        return {**self._asdict(), "place": list(self.place), "contents": contents}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Static:
        contents = None if data["contents"] is None else bytes.fromhex(data["contents"])
        return cls(**{**data, "place": Place(*data["place"]), "contents": contents})


class StaticMemory:
    """The statics of one module. Each has a buffer of bytes on each device, from its first use there."""

    def __init__(self) -> None:
        self._buffers: dict[tuple[str, Device], Buffer] = {}
        self._lock = threading.Lock()

    def buffer(self, static: Static, device: Device) -> Buffer:
        with self._lock:
            if (buffer := self._buffers.get((static.symbol, device))) is None:
                # Whole words, because an atomic on a byte swaps the word around it.
                initial = (static.contents or b"").ljust(static.size + -static.size % 4, b"\0")
                with selection.DeviceScope(device):
                    buffer = self._buffers[static.symbol, device] = creation.to_device(np.frombuffer(initial, np.uint8))
        return buffer
