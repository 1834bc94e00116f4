"""Collects what one GPU's launches print.

All of them append to one buffer in mapped host memory. The host reads what is complete without calling the driver, so
even while kernels run or a graph is being captured. It empties the buffer only when the GPU is idle.
"""

import ctypes

from rutile.codegen import abi
from rutile.devices.cuda.driver import bindings, checked, mapped_memory, zero_now
from rutile.devices.printouts import read_records, show

_Counters = ctypes.c_uint64 * 2


class PrintInbox:
    """Use it with the lock that launches take. Create it, and call `empty`, with the GPU's context current."""

    def __init__(self, idle_stream: int) -> None:
        self._driver, self._stream = bindings(), idle_stream
        self._host = mapped_memory(8 * abi.PRINT_WORDS)
        self._words = memoryview((ctypes.c_uint64 * abi.PRINT_WORDS).from_address(self._host)).cast("B").cast("Q")
        self._counters = int(checked(self._driver.cuMemAlloc, ctypes.sizeof(_Counters)))
        self._sites: list[abi.PrintSite] = []
        self._shown = 0  # words
        self._clear(abi.PRINT_WORDS)

    def register(self, sites: list[abi.PrintSite]) -> abi.PrintChannel:
        self._sites += sites
        return abi.PrintChannel(self._counters, self._host, len(self._sites) - len(sites))

    def has_news(self) -> bool:
        return self._shown < abi.PRINT_WORDS and bool(self._words[self._shown])

    def is_used(self) -> bool:
        return bool(self._words[0])

    def is_filling(self) -> bool:
        return self._shown > abi.PRINT_WORDS // 4

    def show_news(self) -> None:
        text, self._shown = read_records(self._words, self._shown, self._sites)
        show(text)

    def empty(self) -> None:
        """Shows the rest, once the GPU is idle."""
        counters = _Counters()
        checked(self._driver.cuMemcpy, ctypes.addressof(counters), self._counters, ctypes.sizeof(counters))
        text, used = read_records(self._words, self._shown, self._sites)
        self._clear(used)
        show(text, counters[abi.PRINTS_DROPPED])

    def _clear(self, used: int) -> None:
        ctypes.memset(self._host, 0, 8 * used)
        self._shown = 0
        zero_now(self._counters, ctypes.sizeof(_Counters), self._stream)
