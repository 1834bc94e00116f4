import re

import numpy as np
import pytest

import rutile as rt
from tests.support import ROOT, assert_like_python, skip_without_its_extras

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language="python"):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_code_blocks_run(page, import_source):
    for number, source in enumerate(blocks(page)):
        skip_without_its_extras(source)
        assert import_source(source, f"block{number}.py")


def test_the_readmes_fault(import_source):
    module = import_source(*blocks(ROOT / "README.md"), "main.py")
    with pytest.raises(IndexError) as caught:
        module.reverse_blocks.over(1025)(module.x, module.out)
    shown = blocks(ROOT / "README.md", "text")[1]
    assert str(caught.value).replace(module.__file__, "main.py").splitlines()[2:] == shown.splitlines()[2:]


def test_the_readmes_race(import_source):
    (source,) = blocks(ROOT / "README.md")
    with pytest.raises(rt.RaceError) as caught:
        import_source(source.replace("    block.sync()\n", ""), "main.py")
    assert re.sub(r"--> .*main.py", "--> main.py", str(caught.value)) == blocks(ROOT / "README.md", "text")[0].rstrip()


def test_the_ledger_in_the_manual(import_source):
    page = ROOT / "docs" / "safety.md"
    assert str(import_source(blocks(page)[0]).ledger) == blocks(page, "text")[0].rstrip()


def test_the_example_intrinsic(import_source):
    high_half = import_source(*blocks(ROOT / "docs" / "architecture.md")).high_half
    values = rt.u32([0, 3, 2**30])
    assert_like_python(high_half, values, values)

    @rt.kernel(block=1)
    def use(x):
        x[0] = high_half(x[1], x[2])

    assert "mul.hi.u32" in use[1].compile(np.zeros(3, rt.u32)).ptx
