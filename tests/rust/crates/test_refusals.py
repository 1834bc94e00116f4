"""Each file in `refused` has a comment `// error: TEXT` above every line that rustc must refuse, and above no other."""

import re
from pathlib import Path

import pytest

import rutile as rt
from tests.rust.support import skip_without_rustc

SOURCES = sorted(Path(__file__).with_name("refused").glob("*.rs"))


def errors_by_line(source):
    skip_without_rustc()
    with pytest.raises(rt.CompileError) as caught:
        rt.rust.load(source)
    found = {}
    for error in re.split(r"(?m)^(?=error)", str(caught.value)):
        if place := re.search(rf"{re.escape(source.name)}:(\d+)", error):
            found[int(place[1])] = found.get(int(place[1]), "") + error
    return found


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_the_marked_lines_and_no_others_are_refused(source):
    comments = enumerate((line.partition("// error: ")[2] for line in source.read_text().splitlines()), 1)
    expected = {number + 1: text for number, text in comments if text}
    found = errors_by_line(source)

    unexpected = "".join(error for line, error in found.items() if line not in expected or expected[line] not in error)
    assert not unexpected, unexpected
    assert sorted(found) == sorted(expected)
