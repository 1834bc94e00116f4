import hashlib
import json
import os
import random
import struct
import zlib

import numpy as np
import pytest

import rutile as rt
from rutile.runtime.saving import container
from tests.runtime.saving.test_version_1 import SAMPLES

WHOLE = (SAMPLES / "saxpy.rutile").read_bytes()
A_MAP = {"array": 0, "axes": [1, 0], "box": [8, 8], "swizzle": 32, "item_size": 4}


@pytest.fixture
def refusal(tmp_path):
    def load(contents):
        (path := tmp_path / "kernel.rutile").write_bytes(contents)
        with pytest.raises(rt.LoadError, match=r"kernel\.rutile") as caught:
            rt.load_kernel(path)
        return str(caught.value)

    return load


def sealed(body):
    return WHOLE[:12] + hashlib.sha256(body).digest() + body


def with_manifest(text, blobs=b""):
    return sealed(zlib.compress(struct.pack("<I", len(text)) + text + blobs, 1))


def edited(edit):
    manifest, blobs = container.unpack(WHOLE, "")
    edit(manifest["kernel"])
    return with_manifest(json.dumps(manifest).encode(), blobs.contents)


def test_truncated_and_altered_files(refusal):
    places = [*range(1, 50), *random.Random(0).sample(range(50, len(WHOLE)), 30), len(WHOLE) - 1]
    for at in places:
        assert "truncated" in refusal(WHOLE[:at])
        flipped = refusal(WHOLE[:at] + bytes([WHOLE[at] ^ 1]) + WHOLE[at + 1 :])
        assert ("not a saved kernel" if at < 8 else "newer" if 8 < at < 12 else "altered") in flipped
    assert "altered" in refusal(WHOLE + b"\0")


def test_foreign_newer_and_missing_files(refusal, tmp_path):
    for contents in b"", b"\x80\x04K\x01.", b".version 7.0\n" * 9, b"PK\x03\x04" + bytes(99):
        assert "is not a saved kernel" in refusal(contents)
    assert "version 2 of the format, which is newer than this release's 1" in refusal(WHOLE[:8] + b"\2" + WHOLE[9:])
    with pytest.raises(FileNotFoundError):
        rt.load_kernel(tmp_path / "missing")


def test_oversized_files_and_bombs(refusal, tmp_path, monkeypatch):
    with open(sparse := tmp_path / "sparse", "wb") as file:
        file.write(WHOLE)
        file.truncate(2**34)
    with pytest.raises(rt.LoadError, match="too large: a saved kernel has at most 256 MiB"):
        rt.load_kernel(sparse)
    assert "too large" in refusal(with_manifest(b" " * (16 * 2**20 + 1)))
    for text in b"[" * 200_000, b"9" * 10**5, b"\xff", b"[]":
        assert "malformed" in refusal(with_manifest(text))
    assert "malformed" in refusal(sealed(b"not compressed"))
    monkeypatch.setattr(container, "MOST_BYTES", 2**20)
    assert "too large" in refusal(with_manifest(b"{}", bytes(2**22)))
    assert "too often" in refusal(edited(lambda kernel: kernel.update(variants=kernel["variants"] * 50)))


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda kernel: kernel.pop("proofs"), "manifest.kernel lacks 'proofs'"),
        (lambda kernel: kernel.update(more=1), "cannot have 'more'"),
        (lambda kernel: kernel.update(block=[0, 1, 1]), "block[0] cannot be 0"),
        (lambda kernel: kernel["faults"][0].update(message="{0.__class__}"), "message cannot be"),
        (lambda kernel: kernel["parameters"][0].update(name="print(1)"), "not a valid parameter name"),
        (lambda kernel: kernel["parameters"][0]["argument"].update(type="os.system"), "type cannot be"),
        (lambda kernel: kernel["proofs"][0].update(reads=[99]), "does not exist"),
        (lambda kernel: kernel["variants"][0]["code"].update(ptx=[0, 10**9]), "beyond its end"),
        (lambda kernel: kernel["variants"][0]["layouts"].pop(), "a layout for each array"),
        (lambda kernel: kernel.update(tensor_maps=[{**A_MAP, "place": kernel["place"]}]), "the axes of its array"),
    ],
)
def test_a_manifest_that_is_wrong_despite_its_checksum(refusal, edit, complaint):
    assert complaint in refusal(edited(edit))


def test_the_name_of_an_exception_is_only_a_name(tmp_path):
    def rename(kernel):
        for fault in kernel["faults"]:
            fault.update({"class": "this.s", "bases": ["exec", "SystemExit", "FromALaterPython", "KeyError"]})

    (path := tmp_path / "kernel").write_bytes(edited(rename))
    with pytest.raises(KeyError) as caught:
        rt.load_kernel(path)[1](1, np.zeros(1, rt.f32), np.zeros(2, rt.f32))
    assert type(caught.value).__name__ == "KernelFault[this.s]"


def test_writing_is_atomic(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    compiled = rt.load_kernel(SAMPLES / "saxpy.rutile")[1].compile(1, np.zeros(1, rt.f32), np.zeros(1, rt.f32))
    (path := tmp_path / "kernel").write_text("old")
    (link := tmp_path / "link").symlink_to(path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=r"No space.*kernel"):
            compiled.save(path)
    assert path.read_text() == "old"
    mode = path.stat().st_mode
    compiled.save(str(link))
    assert (path.read_bytes(), path.stat().st_mode, link.is_symlink()) == (WHOLE, mode, True)
    os.mkfifo(pipe := tmp_path / "pipe")
    for wrong in tmp_path / "missing" / "kernel", tmp_path, pipe:
        with pytest.raises(OSError, match=wrong.name):
            compiled.save(wrong)
    assert sorted(tmp_path.iterdir()) == [path, link, pipe]
