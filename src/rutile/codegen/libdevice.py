"""NVIDIA's library of maths functions. LLVM takes longer to read all of it than to compile a kernel, so each kernel is
linked with an excerpt.
"""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from rutile.codegen.nvidia import INSTALL_HINT
from rutile.diagnostics.errors import DeviceError


@functools.cache
def bitcode() -> bytes:
    try:
        from cuda.pathfinder import find_bitcode_lib

        return Path(find_bitcode_lib("device")).read_bytes()
    except (ImportError, RuntimeError) as error:
        raise DeviceError(f"`math` on the GPU needs NVIDIA's libdevice, which was not found: {INSTALL_HINT}") from error


def calls(module_text: str) -> list[str]:
    """The library's functions that a module needs."""
    return re.findall(r"\ndeclare [^@\n]*@(__nv_\w+)\(", "\n" + module_text)


class Library:
    def __init__(self, text: str) -> None:
        """The text is as LLVM prints it."""
        first, *pieces = text.split("\ndefine ")
        rest, self._definitions = [first], {}
        for piece in pieces:
            definition, _, following = piece.partition("\n}\n")
            name = definition[definition.index("@") + 1 :].partition("(")[0]
            self._definitions[name] = f"define {definition}\n}}\n"
            rest.append(following)
        self._rest = "\n".join(rest)

    def excerpt(self, names: Iterable[str]) -> str:
        """A module that defines these functions, and those that they call."""
        chosen: dict[str, str] = {}
        pending = list(names)
        while pending:
            if (name := pending.pop()) not in chosen and name in self._definitions:
                chosen[name] = self._definitions[name]
                pending += re.findall(r"@([\w.$]+)", chosen[name])
        return "\n".join([self._rest, *chosen.values()])
