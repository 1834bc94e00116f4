import re
from pathlib import Path

import pytest

import rutile as rt
from rutile.rust.building import Package, device_build
from tests.rust.support import skip_without_rustc
from tests.support import run_python


@pytest.mark.parametrize("name", ["methods.rs", "operations.rs"])
def test_every_check_of_a_program_passes(name):
    skip_without_rustc()
    source = Path(__file__).with_name(name)
    checks = re.findall(r"(?m)^fn (\w+)\(.+\) -> Outcome", source.read_text())
    result = run_python("-m", "rutile", "run", source)
    assert result.returncode == 0, result.stderr
    assert checks
    assert sorted(result.stdout.split()) == sorted(checks)
    assert "warning" not in result.stderr


def test_wrong_launches_do_not_compile():
    skip_without_rustc()
    source = Path(__file__).with_name("refused.rs")
    comments = enumerate((line.partition("// error: ")[2] for line in source.read_text().splitlines()), 1)
    expected = {number: words for number, words in comments if words}
    with pytest.raises(rt.CompileError) as caught:
        device_build(Package.at(source))

    errors = re.findall(r"(?m)^(error.*)\n +--> .*refused\.rs:(\d+)", str(caught.value))
    assert sorted({int(line) for _, line in errors}) == sorted(expected)
    assert not [(line, headline) for headline, line in errors if expected[int(line)] not in headline]
