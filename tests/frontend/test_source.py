import __future__

import ast
import linecache
import os

import numpy as np
import pytest

import rutile as rt
from tests.support import HEADER, assert_like_python, run_python

PROGRAM = (
    HEADER
    + '''
def moitié(größe):
    """Café."""
    return größe // 2  # ½

@rt.kernel(block=1)
def 核(x, at):
    if True:
        été = "é"; x[at] = moitié(10)
'''
)

SAVED_AS = {
    "plain": PROGRAM.encode(),
    "crlf": PROGRAM.replace("\n", "\r\n").encode(),
    "cr": PROGRAM.replace("\n", "\r").encode(),
    "bom": PROGRAM.encode("utf-8-sig"),
    "tabs": PROGRAM.replace("    ", "\t").encode(),
    "form feed": PROGRAM.replace("\n\n", "\n\f\n").encode(),
    "no final newline": PROGRAM.rstrip().encode(),
    "declared encoding": PROGRAM.replace("import math", "# coding: gb18030").encode("gb18030"),
}


def check_program(module):
    x = np.zeros(1, rt.i32)
    module.核[1](x, 0)
    assert x[0] == 5
    with pytest.raises(IndexError) as caught:
        module.核[1](x, 1)
    quoted, carets = (row.partition("| ")[2] for row in str(caught.value).splitlines()[-3:-1])
    assert caught.value.line == 12
    assert quoted[carets.index("^") :][: carets.count("^")] == "x[at]"


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(form, import_source):
    check_program(import_source(SAVED_AS[form]))


@pytest.mark.parametrize("path", ["my files/é 核.py", 'a"b\\c %1 $0 {x}; .py', "line\nbreak.py"])
def test_paths_stay_text(path, import_source):
    check_program(import_source(PROGRAM, path))


def edit(module, old, new):
    with open(module.__file__, "r+", encoding="utf-8") as file:
        text = file.read().replace(old, new)
        file.seek(0)
        file.write(text)
        file.truncate()
    os.utime(module.__file__, (1, 1))


@pytest.mark.parametrize(("old", "new"), [("// 2", "// 3"), ("// 2", "// 2.0"), ("(10)", "(11)"), ("def moitié", "de")])
def test_a_file_edited_after_import_is_refused(old, new, import_source):
    module = import_source(PROGRAM)
    edit(module, old, new)
    with pytest.raises(rt.CompileError, match="no longer matches"):
        module.核[1](np.zeros(1, rt.i32), 0)


def test_an_edit_that_only_moves_lines_is_harmless(import_source):
    module = import_source(PROGRAM)
    edit(module, "import math", "import math\n\n# more\n")
    x = np.zeros(1, rt.i32)
    module.核[1](x, 0)
    assert x[0] == 5


def test_a_reloaded_file_is_read_again(import_source):
    x = np.zeros(1, rt.i32)
    import_source(PROGRAM).核[1](x, 0)
    import_source(PROGRAM.replace("10", "100")).核[1](x, 0)
    assert x[0] == 50


def test_lambdas_on_one_line_are_told_apart():
    for function in (lambda x: x + 1, lambda x: x + 2, (lambda y: lambda x: x * y)(3), lambda x: 7, lambda x: x or 4):
        assert_like_python(function, [0, 10])


def test_a_function_without_source_is_refused():
    with pytest.raises(rt.CompileError, match="source of `<lambda>` is not available"):
        rt.kernel(eval("lambda: None"))[1]()


@pytest.mark.parametrize("inherited", [0, __future__.annotations.compiler_flag])
def test_a_cell_that_was_run_statement_by_statement(inherited, monkeypatch):
    text = "import math\ndef root(x):\n    def inner(y: int):\n        return math.sqrt(y)\n    return inner(x)\n"
    name, namespace = "<cell 1>", {}
    monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), name, "exec", inherited), namespace)
    assert_like_python(namespace["root"], [4, 9])


def test_under_python_dash_oo(tmp_path):
    script = tmp_path / "main.py"
    script.write_text(PROGRAM + "x = rt.zeros(1, i32)\n核[1](x, 0)\nprint(x.numpy())\n", encoding="utf-8")
    assert run_python("-OO", script).stdout == "[5]\n"
