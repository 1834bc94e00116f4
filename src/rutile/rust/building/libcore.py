"""The functions of `core` that rustc does not put in a crate's IR, from the bitcode in the sysroot's library."""

import glob
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from rutile.compiler.cache import store
from rutile.diagnostics.errors import CompileError
from rutile.rust.building import records
from rutile.rust.building.toolchain import Toolchain


def core_text(toolchain: Toolchain) -> str:
    import llvmlite

    key = records.key_of("core", toolchain.description, llvmlite.__version__)
    if not (text := records.read(key)):
        from rutile.codegen import llvm

        store.write(key, text := llvm.disassemble(_bitcode(toolchain)).encode())
    return text.decode()


def _bitcode(toolchain: Toolchain) -> bytes:
    folder = os.path.join(toolchain.sysroot, "lib", "rustlib", toolchain.host, "lib")
    for name in sorted(glob.glob("libcore-*.rlib", root_dir=folder)):
        for member in _members(Path(folder, name).read_bytes()):
            if member.startswith(b"\x7fELF") and (found := _section(member, b".llvmbc")):
                return found
    raise CompileError(f"{folder} has no libcore with bitcode in it", help="use a toolchain from https://rustup.rs")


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
