import pytest

import rutile as rt
from rutile.devices.cuda.driver import check_driver
from tests.support import HEADER, run_python


@pytest.mark.parametrize(("driver", "words"), [(11080, "CUDA 11.8.*needs 12.0"), (12040, "CUDA 12.4.*`cu12` extra")])
def test_an_old_driver(driver, words):
    with pytest.raises(rt.DeviceError, match=words):
        check_driver(driver, 13000)
    check_driver(13000, 13050)
    check_driver(13000, 12090)


@pytest.mark.gpu
@pytest.mark.parametrize("start", ["fill[1](x := rt.zeros(256, f32))", "driver.cuInit(0)"])
def test_a_forked_child_is_told_why_it_has_no_gpu_and_can_use_the_cpu(start, tmp_path):
    (script := tmp_path / "main.py").write_text(f"""{HEADER}
import os, sys, numpy as np
from cuda.bindings import driver

@rt.kernel
def fill(out):
    out[thread.index_1d()] = 1

x = None
for _ in range(4):
    {start}
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
for use in (lambda: rt.zeros(1, f32), lambda: fill[1](np.zeros(256) if x is None else x), rt.Stream):
    try:
        use()
    except rt.DeviceError as error:
        print("forked after CUDA had started" in str(error))
del x
with rt.device("cpu"):
    for _ in range(4):
        fill[1](out := np.zeros(256))
rt.synchronize()
print(out.sum())
""")
    result = run_python("-W", "ignore", script, RUTILE_DEVICE="cuda")
    assert (result.returncode, result.stdout, result.stderr) == (0, "True\n" * 3 + "256.0\n", "")
