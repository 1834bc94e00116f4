import pytest


@pytest.fixture(autouse=True, scope="package")
def _needs_nvrtc():
    pytest.importorskip("cuda.bindings", reason="needs the cu13 or cu12 extra")
