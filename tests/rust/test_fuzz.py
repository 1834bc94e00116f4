from fuzz import rust as fuzz
from tests.rust.support import skip_without_rustc


def test_the_device_computes_what_the_host_does(tmp_path):
    skip_without_rustc()
    assert fuzz.run(0, 2, tmp_path) == fuzz.AGREED
