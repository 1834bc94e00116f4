import pytest

import rutile as rt
from tests.frameworks import PLACES


@pytest.fixture(params=PLACES)
def place(request):
    with rt.device(request.param):
        yield request.param


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")
