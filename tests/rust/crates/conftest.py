from pathlib import Path

import pytest

from tests.rust.support import load


@pytest.fixture
def kernels(request):
    """For `test_NAME.py`, those of `kernels/NAME.rs`."""
    return load(Path(__file__).with_name("kernels") / f"{request.path.stem.removeprefix('test_')}.rs")
