import pytest

import rutile as rt
from tests.support import run_python


def test_with_nests_and_restores():
    outside = rt.device()
    with rt.device("cpu") as cpu:
        with cpu:
            assert rt.device().name == "cpu"
        assert rt.empty(1, rt.f32).device == cpu
    assert rt.device() == outside


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", ""])
def test_an_unknown_name(name):
    with pytest.raises(rt.DeviceError, match="no device called"):
        rt.device(name)


def test_without_a_gpu_the_default_is_the_cpu_with_one_notice():
    script = "import rutile as rt; print(rt.device().name, rt.zeros(1, int).device.name)"
    result = run_python("-c", script, RUTILE_DEVICE="", CUDA_VISIBLE_DEVICES="-1")
    assert (result.stdout, result.stderr.count("running on the CPU")) == ("cpu cpu\n", 1)
    assert run_python("-c", script, RUTILE_DEVICE="cpu").stderr == ""


def test_asking_for_a_missing_gpu_is_an_error():
    result = run_python("-c", "import rutile as rt; rt.zeros(1, int)", RUTILE_DEVICE="cuda", CUDA_VISIBLE_DEVICES="-1")
    assert "DeviceError" in result.stderr.splitlines()[-1]
