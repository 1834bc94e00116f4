"""The envelope of a saved kernel: a header, and then a compressed JSON manifest with the blobs that it refers to."""

import errno
import hashlib
import json
import os
import struct
import tempfile
import zlib
from pathlib import Path
from typing import Any

from rutile.diagnostics.errors import CompileError, LoadError

VERSION = 1

MAGIC = b"\x89RUTILE\n"
_HEADER = struct.Struct("<8sI32s")  # the magic, the version, and the SHA-256 of the rest
_LENGTH = struct.Struct("<I")  # of the manifest

MOST_BYTES = 256 << 20
"""Of a file, and of what it unpacks to."""

MOST_MANIFEST_BYTES = 16 << 20

FilePath = str | os.PathLike[str]


class Blobs:
    """The bytes that follow the manifest, which names each run of them by its start and its size."""

    def __init__(self, contents: bytes = b"") -> None:
        self.contents = bytearray(contents)
        self._places: dict[bytes, list[int]] = {}
        self._read = 0

    def add(self, blob: bytes) -> list[int]:
        if blob not in self._places:
            self._places[blob] = [len(self.contents), len(blob)]
            self.contents += blob
        return self._places[blob]

    def __getitem__(self, place: list[int]) -> bytes:
        start, size = place
        if start + size > len(self.contents):
            raise ValueError("a blob lies beyond its end")
        self._read += size
        if self._read > 2 * MOST_BYTES:
            raise ValueError("it names the same blobs too often")
        return bytes(self.contents[start : start + size])


def pack(manifest: object, blobs: Blobs) -> bytes:
    text = json.dumps(manifest, separators=(",", ":"), allow_nan=False).encode()
    size = _HEADER.size + _LENGTH.size + len(text) + len(blobs.contents)
    if len(text) > MOST_MANIFEST_BYTES or size + size // 1000 > MOST_BYTES:  # compressing may add a little
        raise CompileError(
            f"this kernel would take {size:,} bytes, {len(text):,} of them for its contract, and a saved one has at "
            f"most {MOST_BYTES:,} and {MOST_MANIFEST_BYTES:,}",
            help="pass large global arrays as arguments",
        )
    body = zlib.compress(_LENGTH.pack(len(text)) + text + blobs.contents)
    return _HEADER.pack(MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def read(path: FilePath) -> bytes:
    """Reads no more than it takes to refuse a file that is foreign or too large."""
    with open(os.fspath(path), "rb") as file:
        start = file.read(len(MAGIC))
        if not MAGIC.startswith(start) or not start:
            raise refusal(path, "is not a saved kernel: `launch.compile(...).save(path)` makes one")
        if os.fstat(file.fileno()).st_size > MOST_BYTES or len(rest := file.read(MOST_BYTES)) == MOST_BYTES:
            raise refusal(path, f"is too large: a saved kernel has at most {MOST_BYTES >> 20} MiB")
    return start + rest


def unpack(packed: bytes, path: FilePath) -> tuple[Any, Blobs]:
    if len(packed) < _HEADER.size:
        raise refusal(path, "is truncated")
    (_, version, checksum), body = _HEADER.unpack_from(packed), packed[_HEADER.size :]
    if version > VERSION:
        raise refusal(
            path, f"has version {version} of the format, which is newer than this release's {VERSION}: upgrade Rutile"
        )
    if not version or hashlib.sha256(body).digest() != checksum:
        raise refusal(path, "is truncated or has been altered: its checksum does not match")
    try:
        stream = zlib.decompressobj()
        contents = stream.decompress(body, MOST_BYTES)
        (length,) = _LENGTH.unpack_from(contents)
        if len(contents) == MOST_BYTES or length > MOST_MANIFEST_BYTES:
            limits = f"{MOST_BYTES >> 20} MiB, with a manifest of {MOST_MANIFEST_BYTES >> 20} MiB"
            raise refusal(path, f"is too large: a saved kernel unpacks to at most {limits}")
        end = _LENGTH.size + length
        return json.loads(contents[_LENGTH.size : end].decode()), Blobs(contents[end:])
    except (zlib.error, struct.error, ValueError, RecursionError) as error:
        raise refusal(path, f"is malformed: {error}") from None


def refusal(path: FilePath, complaint: str) -> LoadError:
    return LoadError(f"{os.fsdecode(path)} {complaint}")


def write_atomically(path: FilePath, contents: bytes) -> None:
    """A reader finds the old file or the new, even after a crash. A link is followed, as `open` would."""
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise OSError(errno.EINVAL, "Not a regular file")
        # A file in a temporary folder gets the usual permissions, which a temporary file would not.
        with tempfile.TemporaryDirectory(prefix=".rutile-", dir=target.parent) as folder:
            with open(draft := Path(folder, "draft"), "wb") as file:
                file.write(contents)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
