import pytest

from tests.rust.conftest import _start_with_the_crates, crate_entries  # noqa: F401, as they are fixtures
from tests.rust.support import skip_without_rustc
from tests.support import ROOT, run_python

OUTPUTS = {
    "atomics": "all 100000 bytes counted",
    "map": "the device and the host agree on 1000 elements",
    "matmul": "all 70 x 50 elements correct",
    "pipeline": "4 pipelines of 4096 elements correct",
    "reduce": "all 100 sums correct",
    "vecadd": "all 1024 elements correct",
}


@pytest.mark.parametrize("source", sorted((ROOT / "examples" / "rust").glob("*.rs")), ids=lambda source: source.stem)
def test_it_checks_itself_and_has_no_warnings(source):
    skip_without_rustc()
    result = run_python("-m", "rutile", "run", source)
    assert (result.returncode, result.stdout) == (0, f"PASSED: {OUTPUTS[source.stem]}\n"), result.stderr
    assert "warning" not in result.stderr
