"""`rt.extern`: CUDA C++ device functions that Python kernels call."""

import os
from collections.abc import Iterable, Mapping

from rutile.cuda.extern import signatures
from rutile.cuda.extern.library import read_library
from rutile.devices.tracebacks import hides_frames
from rutile.ir.externs import Prototype
from rutile.language.externs import Extern


@hides_frames
def extern(
    name: str,
    source: object,
    signature: object,
    *,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
) -> Extern:
    """Declares a CUDA C++ device function that kernels can call. Nothing is compiled until one does.

    name: as C++ would call it, such as "warp_sum" or "geometry::clamp<float>".
    source: CUDA C++ or PTX as a string, LTO-IR as bytes, a `pathlib.Path` to any of those, or a list of them.
    signature: an annotated Python function, whose body, unless it is `...`, runs in its place where there is no GPU;
        or `Callable[[f32, f32], f32]`; or `((f32, f32), f32)`. `Array[T]` is `const T*`, and `MutArray[T]` is `T*`.
    """
    library = read_library(source, include_dirs, defines)
    library.check_name(name)
    declared, body = signatures.read(signature)
    return Extern(Prototype(name, *signatures.slots(declared), library), declared, body)
