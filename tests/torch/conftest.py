import pytest

import rutile as rt


@pytest.fixture(autouse=True)
def _seeded_torch(_gpu_marker):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    if rt.device().name.startswith("cuda") and not torch.cuda.is_available():
        pytest.skip("needs PyTorch's CUDA build")


@pytest.fixture
def tensor():
    """Makes a random tensor on the current device."""
    import torch

    where = "cuda" if rt.device().name.startswith("cuda") else "cpu"
    return lambda *shape, **options: torch.randn(shape, device=where, **options)
