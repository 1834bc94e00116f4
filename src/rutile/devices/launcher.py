"""Makes built-in functions of `codegen/launcher.ll`, each with a table that steers it through one kind of launch."""

import ctypes
import mmap
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rutile.compiler import pipeline
from rutile.devices.addresses import Condition

_TAKES_AN_ARRAY = 0x80  # CPython's `METH_FASTCALL`
_CLASS_OFFSET = object.__basicsize__ - 8
_OF_CPYTHON = "PyBytes_AsString", "PyErr_Clear", "PyBool_FromLong", "PyEval_SaveThread", "PyEval_RestoreThread"

_new_built_in = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class Driver(NamedTuple):
    """Addresses and handles, in the order of a `%Table`."""

    launch: int
    push_context: int
    pop_context: int
    context: int
    kernel: int


class Tensor(NamedTuple):
    """A `%Tensor`, but for its place in the frame."""

    functions: Sequence[int]
    python_class: type
    handle_offset: int
    device: int
    rank_and_dtype: int
    shape: Sequence[int]
    strides: Sequence[int]
    item_size: int
    span: int


class Frame(NamedTuple):
    """The memory of a call, in whole words, and places in it."""

    image: bytes
    changed: range  # the bytes that the caller passes
    zero: int  # a word that is always 0
    offsets: Sequence[int]  # of the kernel's arguments
    first: int = 0  # the argument that tensors and conditions count their positions from


class _Table(bytes):
    """A built-in's `self`. It keeps alive what its words point to."""

    kept: Sequence[object]


_definitions: list[int] = []
"""The address of the routine's `PyMethodDef`, once it is loaded."""


def is_ready() -> bool:
    """It is compiled once, when some kernel has loaded LLVM anyway. Later processes find it in the disk cache."""
    if not _definitions and (image := pipeline.launcher_code()):
        memory = mmap.mmap(-1, len(image), mmap.MAP_PRIVATE)
        memory.write(image)
        entry = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        protection = ctypes.c_void_p(entry), ctypes.c_size_t(len(image)), mmap.PROT_READ | mmap.PROT_EXEC
        if not ctypes.CDLL(None).mprotect(*protection):  # which a hardened system may refuse
            name = ctypes.create_string_buffer(b"launch")
            definition = (ctypes.c_uint64 * 4)(ctypes.addressof(name), entry, _TAKES_AN_ARRAY, 0)
            # These are never freed, as CPython reads a built-in's definition even while it shuts down.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object((memory, name, definition)))
            _definitions.append(ctypes.addressof(definition))
    return bool(_definitions)


def address_of_function(function: object) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0  # type: ignore[arg-type]


def _packed(words: Sequence[int]) -> bytes:
    return struct.pack(f"{len(words)}Q", *[word % 2**64 for word in words])


def make(
    driver: Driver, frame: Frame, tensors: Mapping[int, Tensor], conditions: Sequence[Condition]
) -> Callable[..., bool]:
    """A function of the changed bytes and the tensors, which gives True if it has not launched."""
    kept, places = list[object](), frame.offsets[frame.first :]

    def pointer_to(words: Sequence[int] | bytes) -> int:
        kept.append(memory := ctypes.create_string_buffer(words if isinstance(words, bytes) else _packed(words)))
        return ctypes.addressof(memory)

    tensor_words, condition_words = list[int](), list[int]()
    for at, (functions, cls, handle, device, kind, shape, strides, item_size, span) in tensors.items():
        kept.append(cls)
        tensor_words += *functions, _CLASS_OFFSET, id(cls), handle, device, kind, pointer_to(shape), pointer_to(strides)
        tensor_words += item_size, span, places[at]
    for a, b, mask, least, most in (condition.span() for condition in conditions):
        condition_words += places[a], frame.zero if b is None else places[b], mask, least, most - least
    words = [
        *(address_of_function(getattr(ctypes.pythonapi, name)) for name in _OF_CPYTHON),
        *driver,
        *(len(frame.image) // 8, pointer_to(frame.image), frame.changed.start, len(frame.changed) // 8),
        *(len(frame.offsets), pointer_to(frame.offsets)),
        *(len(tensors), pointer_to(tensor_words), len(conditions), pointer_to(condition_words)),
    ]
    table = _Table(_packed(words))
    table.kept = kept
    built_in: Callable[..., bool] = _new_built_in(_definitions[0], table, None)
    return built_in
