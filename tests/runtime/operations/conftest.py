import pytest

from tests.runtime.operations.kernels import load_kernels


@pytest.fixture(autouse=True)
def _kernels_are_loaded(_gpu_marker):
    load_kernels()
