"""Each test warms a shortcut up, and then changes one thing."""

import math

import numpy as np
import pytest

import rutile as rt
from rutile.runtime.launch import Launch
from rutile.runtime.shortcuts import table


class Arrays:
    """Makes and reads the arrays of one framework on one device."""

    def __init__(self, framework, place):
        self.framework, self.place = framework, place
        self._module = None if framework == "buffer" else pytest.importorskip(framework)

    def __call__(self, values, dtype=rt.f32):
        values = np.array(values, dtype)
        if self.framework == "torch":
            return self._module.tensor(values, device=self.place)
        return rt.to_device(values) if self.framework == "buffer" else self._module.asarray(values)

    def read(self, array):
        return (array.numpy() if self.framework == "buffer" else array).tolist()


@pytest.fixture(
    params=[
        *(f"{framework}-cpu" for framework in ("numpy", "buffer", "torch")),
        *(pytest.param(f"{framework}-cuda", marks=pytest.mark.gpu) for framework in ("buffer", "torch", "cupy")),
    ]
)
def any_arrays(request):
    framework, place = request.param.split("-")
    with rt.device(place):
        yield Arrays(framework, place)


@pytest.fixture(params=["numpy-cpu", pytest.param("buffer-cuda", marks=pytest.mark.gpu)])
def arrays(request):
    framework, place = request.param.split("-")
    with rt.device(place):
        yield Arrays(framework, place)


@pytest.fixture
def plans(monkeypatch):
    """A list that grows each time a launch is planned in full."""
    seen, plan = [], Launch._plan
    monkeypatch.setattr(Launch, "_plan", lambda *args: seen.append(None) or plan(*args))
    return seen


@pytest.fixture(params=["exact", "flexible"])
def kind(request, monkeypatch):
    """Has only one kind of shortcut written, at the second launch."""
    monkeypatch.setattr(table, "_EXACT_PATIENCE", 1 if request.param == "exact" else math.inf)
    monkeypatch.setattr(table, "_FLEXIBLE_PATIENCE", 1 if request.param == "flexible" else math.inf)
    return request.param


@pytest.fixture
def warm(plans, kind):
    """Launches until a shortcut has taken over, and gives the launch."""

    def repeat(launch, /, *args, **kwargs):
        launch(*args, **kwargs)
        launch(*args, **kwargs)
        plans.clear()
        launch(*args, **kwargs)
        assert not plans
        return launch

    return repeat
