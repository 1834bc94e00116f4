import functools
from pathlib import Path

import pytest

import rutile as rt
from rutile.rust.building import toolchain


def skip_without_rustc():
    try:
        toolchain()
    except rt.CompileError as reason:
        pytest.skip(f"needs rustc: {reason.args[0]}")


@functools.cache
def load(path):
    """Once in each process, so that its kernels too are compiled once."""
    skip_without_rustc()
    return rt.rust.load(path)


def line_of(path, marker):
    """The number of the one line that ends with the comment `// marker`."""
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    (number,) = (at for at, line in enumerate(lines, 1) if line.endswith(f"// {marker}"))
    return number
