"""Copies and fills on a GPU's streams."""

from rutile.devices.cuda.context import Context
from rutile.devices.cuda.driver import checked

_SEED_BYTES = 1 << 15  # few enough that the driver takes them with the call, and does not wait for the stream


def copy(context: Context, destination: int, source: int, size: int, stream: int, peer: Context | None = None) -> None:
    """`peer` is that of another GPU which holds the source. The driver goes through the host if it must."""
    driver = context.driver
    with context.current():
        if peer:
            checked(driver.cuMemcpyPeerAsync, destination, context.handle, source, peer.handle, size, stream)
        else:
            checked(driver.cuMemcpyAsync, destination, source, size, stream)


def copy_and_wait(context: Context, destination: int, source: int, size: int, stream: int) -> None:
    with context.beside_captures():
        try:
            copy(context, destination, source, size, stream)
        finally:
            checked(context.driver.cuStreamSynchronize, stream)


def fill(context: Context, address: int, element: bytes, count: int, stream: int) -> None:
    """An element that is no repeat of one word is sent some thousands of times, and then what is done is doubled."""
    driver, size, total = context.driver, len(element), len(element) * count
    with context.current():
        for width, memset in (1, driver.cuMemsetD8Async), (2, driver.cuMemsetD16Async), (4, driver.cuMemsetD32Async):
            if element == element[:width] * (size // width):
                checked(memset, address, int.from_bytes(element[:width], "little"), total // width, stream)
                return
        seed = element * min(count, max(_SEED_BYTES // size, 1))
        checked(driver.cuMemcpyHtoDAsync, address, seed, done := len(seed), stream)
        while done < total:
            checked(driver.cuMemcpyAsync, address + done, address, more := min(done, total - done), stream)
            done += more
