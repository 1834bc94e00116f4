"""Tells what kind of program a path names."""

from pathlib import Path

from rutile.runtime.saving.container import MAGIC


def is_rust_source(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".rs" or path.name == "Cargo.toml"


def is_built(path: Path) -> bool:
    """By how it starts, or else by its name, which a damaged one still has. A pipe cannot be read twice."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return path.suffix == ".rutile" or file.read(len(MAGIC)) == MAGIC
