"""Array arguments among guard bytes, which can be laid out afresh on any device."""

import ctypes
import itertools
import mmap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rutile.devices.allocations import Allocation
from rutile.devices.selection import current_device
from rutile.runtime.arrays import ArrayInfo
from rutile.runtime.buffer import Buffer, Storage

GUARD_BYTES = 256
ALIGNMENT = 16

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


@dataclass(frozen=True, eq=False)
class Memory:
    """`image` has a row for each island of bytes. With several, an array spans gigabytes and touches few of them."""

    image: np.ndarray
    pitch: int = 0  # from one island to the next


class View(NamedTuple):
    memory: Memory
    dtype: np.dtype
    shape: tuple
    strides: tuple  # within the image
    offset: int
    is_mutable: bool

    def within(self, image):
        return np.ndarray(self.shape, self.dtype, image, self.offset, self.strides)

    @property
    def placed_strides(self):
        return (self.memory.pitch, *self.strides[1:]) if self.memory.pitch else self.strides

    def __str__(self):
        first = self.within(self.memory.image).flat[:4].tolist()
        place = f"strides {self.placed_strides}, at {self.offset % ALIGNMENT} mod {ALIGNMENT}"
        return f"{'records' if self.dtype.names else self.dtype}{list(self.shape)} ({place}) from {first}"


def surrounded(values, draw, is_mutable, strides=None, *, misalignment=0, pitch=0, guard_after=GUARD_BYTES):
    """A view of a copy of the values. With a pitch, each index of the first axis has an island of its own."""
    strides = values.strides if strides is None else strides
    axes = [*zip(values.shape, strides, strict=True)][bool(pitch) :]
    reaches = [max(extent - 1, 0) * stride for extent, stride in axes]
    start = GUARD_BYTES + misalignment
    size = start + sum(map(abs, reaches)) + values.itemsize + guard_after
    image = draw.integers(0, 256, (len(values) if pitch else 1, size + -size % ALIGNMENT), np.uint8)
    offset = start - sum(reach for reach in reaches if reach < 0)
    strides = (image.shape[1], *strides[1:]) if pitch else tuple(strides)
    view = View(Memory(image, pitch), values.dtype, values.shape, strides, offset, is_mutable)
    view.within(image)[...] = values
    return view


def views_among(arguments):
    return [argument for argument in arguments if isinstance(argument, View)]


def copies(arguments):
    """A copy of each memory's image, and the arguments with NumPy arrays that look into those."""
    images = {view.memory: view.memory.image.copy() for view in views_among(arguments)}
    return images, [one.within(images[one.memory]) if isinstance(one, View) else one for one in arguments]


class _Lot(NamedTuple):
    """Memories that lie end to end in one allocation."""

    memories: list
    address: int
    owner: object

    def copy_islands(self, image, copy):
        for at, island in enumerate(image):
            copy(self.address + at * self.memories[0].pitch, island.ctypes.data, island.nbytes)


class Placement:
    """The arguments on the current device. NumPy arrays would not do on a GPU, where a launch lays them out anew."""

    def __init__(self, arguments, as_buffers):
        self._device, self._as_buffers, self._places = current_device(), as_buffers, {}
        memories = list(dict.fromkeys(view.memory for view in views_among(arguments)))
        # Among many processes, each copy to a GPU waits its turn. On the host, each memory gets fences of its own.
        together = [memory for memory in memories if self._device.is_gpu and not memory.pitch]
        groups = [together] * bool(together) + [[memory] for memory in memories if memory not in together]
        self._lots = [self._place(group) for group in groups]
        self.arguments = [self._array(one) if isinstance(one, View) else one for one in arguments]

    def images(self):
        images = {}
        self._device.default_queue.wait()
        for lot in self._lots:
            image = _joined(lot.memories)
            lot.copy_islands(image, lambda theirs, ours, size: self._device.copy_now(ours, theirs, size))
            images.update(zip(lot.memories, np.hsplit(image, _starts(lot.memories)[1:]), strict=True))
        return images

    def _place(self, memories):
        image, pitch = _joined(memories), memories[0].pitch
        count, size = image.shape
        if self._device.is_gpu:
            room = self._device.allocate((count - 1) * pitch + size, self._device.default_queue)
            self._device.default_queue.wait()
        else:
            room = _fenced(count, size, pitch)
        lot = _Lot(memories, room.address, room)
        lot.copy_islands(image, self._device.copy_now)
        for memory, start in zip(memories, _starts(memories), strict=True):
            self._places[memory] = lot.address + start, lot.owner
        return lot

    def _array(self, view):
        address, owner = self._places[view.memory]
        info = ArrayInfo(owner, address + view.offset, view.shape, view.placed_strides, view.dtype)
        info.device = self._device if self._device.is_gpu else None
        return Buffer(Storage(self._device, owner), info) if info.device or self._as_buffers else info.as_numpy()


def _joined(memories):
    return np.hstack([memory.image for memory in memories])


def _starts(memories):
    return [0, *itertools.accumulate(memory.image.shape[1] for memory in memories[:-1])]


def _fenced(count, size, pitch):
    """Touching a page outside the islands ends the process, so that a stray load shows too. The first ends a page."""
    lead = mmap.PAGESIZE + -size % mmap.PAGESIZE
    mapping = mmap.mmap(-1, lead + (count - 1) * pitch + size + 2 * mmap.PAGESIZE, mmap.MAP_PRIVATE, prot=0)
    address = np.frombuffer(mapping, np.uint8).ctypes.data + lead
    for start in (address + at * pitch for at in range(count)):
        slack = start % mmap.PAGESIZE
        if _protect(start - slack, size + slack, mmap.PROT_READ | mmap.PROT_WRITE):
            raise MemoryError("the pages of an array could not be opened")
    return Allocation(address, (count - 1) * pitch + size, mapping)


def stray_write(arguments, images):
    """The position of an argument in or around which a byte has changed that no mutable array holds, if any."""
    changed = {memory: image != memory.image for memory, image in images.items()}
    for view in views_among(arguments):
        if view.is_mutable:
            for numbers in _numbers(view.within(changed[view.memory])):
                numbers[..., None].view(np.uint8)[...] = 0
    return next((at for at, one in enumerate(arguments) if isinstance(one, View) and changed[one.memory].any()), None)


def differing_element(arguments, images, expected):
    """The position of a mutable argument, an index, and the two values there. All NaNs are alike."""
    for at, view in enumerate(arguments):
        if isinstance(view, View) and view.is_mutable:
            ours, theirs = view.within(images[view.memory]), view.within(expected[view.memory])
            for a, b in zip(_numbers(ours), _numbers(theirs), strict=True):
                bits = f"u{a.itemsize}"
                with np.errstate(all="ignore"):
                    differs = (a.view(bits) != b.view(bits)) & ((a == a) | (b == b))
                if differs.any():
                    index = tuple(np.argwhere(differs)[0].tolist())
                    return at, index, ours[index], theirs[index]
    return None


def _numbers(array):
    """Views of its fields and parts, which leave out a record's padding."""
    if array.dtype.names:
        return [numbers for name in array.dtype.names for numbers in _numbers(array[name])]
    return [array.real, array.imag] if array.dtype.kind == "c" else [array]
