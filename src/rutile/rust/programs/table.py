"""The table of calls that a program's library is handed. `cuda-core/src/calls.rs` is the other side of it."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from rutile.rust.programs.errors import code_of, message_of

CALLS = (
    "attach_thread",
    "detach_thread",
    "device_count",
    "device_name",
    "device_attribute",
    "device_memory",
    "synchronize_device",
    "new_stream",
    "drop_stream",
    "synchronize_stream",
    "stream_is_done",
    "wait_for_event",
    "host_function",
    "new_event",
    "drop_event",
    "record_event",
    "synchronize_event",
    "event_is_done",
    "seconds_between",
    "allocate",
    "pin",
    "free",
    "copy",
    "fill",
    "find_static",
    "encode_tensor_map",
    "find_kernel",
    "kernel_attribute",
    "resident_blocks",
    "check_launch",
    "launch",
    "launch_raw",
)
"""Built programs hold these places. So none ever moves or changes its meaning, and a new call goes at the end."""

HOST_MEMORY: Any = (ctypes.c_char * 2**62).from_address(0)
"""A slice of it, by addresses, gives those bytes, or sets them."""

_WORDS = 5
_Served = ctypes.CFUNCTYPE(ctypes.c_uint64, *[ctypes.c_uint64] * (1 + _WORDS))
_Failure = ctypes.c_uint64 * 2
_texts: dict[str, ctypes.Array[ctypes.c_char]] = {}


def lasting_text(text: str) -> int:
    """The address of a C string that lasts as long as the process."""
    encoded = ctypes.create_string_buffer(text.replace("\0", "\\0").encode(errors="backslashreplace"))
    return ctypes.addressof(_texts.setdefault(text, encoded))


def table_of(servers: Sequence[object]) -> ctypes.Array[Any]:
    """Each call is the method of that name of one of the servers. It takes as many words as it needs."""
    methods = [next(getattr(server, name) for server in servers if hasattr(server, name)) for name in CALLS]
    return (_Served * len(methods))(*map(_served, methods))


def _served(method: Callable[..., int | None]) -> Any:
    count = method.__code__.co_argcount - 1

    def serve(failure: int, *words: int) -> int:
        try:
            return method(*words[:count]) or 0
        except BaseException as error:  # nothing may unwind into Rust
            _Failure.from_address(failure)[:] = [code_of(error), lasting_text(message_of(error))]
            return 0

    return _Served(serve)
