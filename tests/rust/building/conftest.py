import subprocess

import pytest

import rutile as rt
from rutile.rust.building import toolchain


@pytest.fixture(autouse=True)
def rustc():
    try:
        return toolchain().rustc
    except rt.CompileError as reason:
        pytest.skip(f"needs rustc: {reason}")


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to files, by their paths in a folder with an awkward name, and gives the folder."""
    folder = tmp_path.resolve() / "mes données, $1 #2"

    def write_files(files):
        for name, contents in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return folder

    return write_files


@pytest.fixture
def compiled(monkeypatch):
    """A list of the names of the crates that rustc is run on."""
    names, run = [], subprocess.run

    def run_and_note(command, **options):
        names.extend(word.partition("=")[2] for word in command if str(word).startswith("--crate-name="))
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", run_and_note)
    return names


@pytest.fixture
def wrap_rustc(rustc, tmp_path, monkeypatch):
    """Sets RUSTC to a shell script, in which `$REAL` is rustc."""
    scripts = []

    def wrap(script):
        scripts.append(path := tmp_path / f"wrapper{len(scripts)}")
        path.write_text(f"#!/bin/sh\nREAL='{rustc}'\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("RUSTC", str(path))

    return wrap
