"""What a `DriverError` holds for each exception."""

from rutile.diagnostics import errors
from rutile.diagnostics.errors import CompileError, DeviceError, Error, KernelFault, LaunchError

_CODES = {
    "INVALID_VALUE": 1,
    "OUT_OF_MEMORY": 2,
    "INVALID_DEVICE": 101,
    "INVALID_IMAGE": 200,
    "INVALID_HANDLE": 400,
    "NOT_FOUND": 500,
    "ILLEGAL_ADDRESS": 700,
    "LAUNCH_OUT_OF_RESOURCES": 701,
    "LAUNCH_TIMEOUT": 702,
    "ILLEGAL_INSTRUCTION": 715,
    "MISALIGNED_ADDRESS": 716,
    "LAUNCH_FAILED": 719,
    "COOPERATIVE_LAUNCH_TOO_LARGE": 720,
    "NOT_SUPPORTED": 801,
    "UNKNOWN": 999,
}
_STATUS_OF_CLASS = {KernelFault: "LAUNCH_FAILED", LaunchError: "INVALID_VALUE", CompileError: "INVALID_IMAGE"}
_PREFIX = "CUDA_ERROR_"


def refused(message: str, status: str = "INVALID_VALUE") -> DeviceError:
    return DeviceError(message, status=_PREFIX + status)


def code_of(error: BaseException) -> int:
    """A `CUresult`."""
    if isinstance(error, DeviceError):
        return _CODES.get((error.status or "").removeprefix(_PREFIX), _CODES["UNKNOWN"])
    return _CODES[next((status for kind, status in _STATUS_OF_CLASS.items() if isinstance(error, kind)), "UNKNOWN")]


def kind_of(error: Error) -> str:
    """The name of its nearest class that is not made at run time."""
    return next(kind.__name__ for kind in type(error).__mro__ if hasattr(errors, kind.__name__))


def message_of(error: BaseException) -> str:
    if isinstance(error, Error):
        return "\n".join([f"{kind_of(error)}: {error}", *getattr(error, "__notes__", ())])
    own = "" if isinstance(error, OSError | MemoryError) else "this is a bug in Rutile: "
    return f"{own}{type(error).__name__}: {error}"
