import numpy as np
import pytest

import rutile as rt
from rutile.diagnostics.render import render
from rutile.diagnostics.span import SourceFile, Span
from tests.support import HEADER


def test_a_whole_diagnostic(import_source):
    module = import_source(
        HEADER + "def middle(x):\n    return x[len(x) / 2]\n\n\n\n@rt.kernel\ndef k(x):\n    x[0] = middle(x)\n"
    )
    with pytest.raises(rt.CompileError) as caught:
        module.k[1](np.zeros(4))
    assert str(caught.value).replace(module.__file__, "k.py").splitlines() == [
        "an index must be an integer, but this is a `float`",
        "  --> k.py:5:12",
        "   |",
        " 5 |     return x[len(x) / 2]",
        "   |            ^^^^^^^^^^^^^",
        "note: in `middle`, called from `k`",
        "  --> k.py:11:12",
        "   |",
        "11 |     x[0] = middle(x)",
        "   |            ^^^^^^^^^",
        "   = help: `/` always gives a float: divide with `//`, or convert it with `int(...)`",
    ]
    assert caught.value.lines == [5, 11]


def test_carets_line_up_under_tabs_and_wide_letters():
    before, marked = "\té核 = ", "核x"
    start = len(before.encode())
    span = Span(SourceFile("a.py", [before + marked]), 1, start, 1, start + len(marked.encode()), "f")
    assert render("m", span).splitlines()[1:] == [" --> a.py:1:7", "  |", "1 |     é核 = 核x", "  |           ^^^"]


def test_a_span_of_several_lines_marks_the_rest_of_its_first():
    span = Span(SourceFile("a.py", ["y = f(1,  ", "  2)"]), 1, 4, 2, 4, "f")
    assert render("m", span).splitlines()[-1] == "  |     ^^^^"
