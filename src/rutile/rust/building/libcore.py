"""The functions of `core` that rustc does not put in a crate's IR, from the bitcode in the sysroot's library."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from rutile.compiler.cache import store
from rutile.diagnostics.errors import CompileError
from rutile.rust.building import records
from rutile.rust.building.toolchain import Toolchain


def crate_with(toolchain: Toolchain, symbol: str) -> str | None:
    """The sysroot's crate that defines it. An instance of a generic function may be in any that happens to use it."""
    for name, library in _libraries(toolchain).items():
        with library.open("rb") as archive:  # whose first member lists its symbols
            size = int(archive.read(68)[56:66])
            if f"{symbol}\0".encode() in archive.read(size):
                return name
    return None


def core_text(toolchain: Toolchain, crate: str = "core") -> str:
    """With no debug information, which is most of it."""
    import llvmlite

    key = records.key_of("sysroot", crate, toolchain.description, llvmlite.__version__)
    if not (text := records.read(key)):
        from rutile.codegen import llvm

        whole = llvm.disassemble(_bitcode(toolchain, crate))
        store.write(key, text := re.sub(r"(?m)^(?:!| +#dbg_).*\n", "", whole).encode())
    return text.decode()


def _libraries(toolchain: Toolchain) -> dict[str, Path]:
    folder = Path(toolchain.sysroot, "lib", "rustlib", toolchain.host, "lib")
    return {path.name[3:].partition("-")[0]: path for path in sorted(folder.glob("lib*.rlib"))}


def _bitcode(toolchain: Toolchain, crate: str) -> bytes:
    library = _libraries(toolchain).get(crate)
    for member in _members(library.read_bytes()) if library else ():
        if member.startswith(b"\x7fELF") and (found := _section(member, b".llvmbc")):
            return found
    message = f"{toolchain.sysroot} has no lib{crate} with bitcode in it"
    raise CompileError(message, help="use a toolchain from https://rustup.rs")


def _members(archive: bytes) -> Iterator[bytes]:
    place = len(b"!<arch>\n")
    while place < len(archive):
        size = int(archive[place + 48 : place + 58])
        yield archive[place + 60 : place + 60 + size]
        place += 60 + size + size % 2


def _section(elf: bytes, name: bytes) -> bytes | None:
    table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", elf, 0x28)
    sections = [struct.unpack_from("<I20xQQ", elf, table + index * entry_size) for index in range(count)]
    names = sections[names_index][1]
    for name_offset, offset, size in sections:
        if elf.startswith(name + b"\0", names + name_offset):
            return elf[offset : offset + size]
    return None
