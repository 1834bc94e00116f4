import pytest

from tests.frameworks import PLACES, Framework, new_launch


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(params=PLACES)
def place(request):
    return request.param


@pytest.fixture(params=["torch", "cupy"])
def framework(request):
    return Framework(request.param)


@pytest.fixture(params=["planned", "by shortcuts"])
def accumulate(request, monkeypatch):
    if request.param == "planned":
        monkeypatch.setattr("rutile.runtime.shortcuts.writing.write", lambda *_: None)
    return new_launch()
