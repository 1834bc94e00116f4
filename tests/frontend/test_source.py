import __future__

import ast
import importlib
import linecache
import os
import py_compile
import subprocess
import sys
import zipfile
from pathlib import Path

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


PACKAGE = {
    "__init__.py": "from .kernels import scale",
    "maths.py": "FACTOR = 3\ndef tripled(x):\n    yield from (FACTOR * v for v in x)",
    "kernels.py": f"{HEADER}from . import maths\n@rt.kernel(block=1)\ndef scale(x):\n    x[0] = sum(maths.tripled(x))",
}


@pytest.fixture
def imported_from(monkeypatch):
    def load(path):
        monkeypatch.syspath_prepend(path)
        return importlib.import_module("packaged")

    yield load
    for name in [name for name in sys.modules if name.startswith("packaged")]:
        del sys.modules[name]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_kernel_in_a_package(zipped, tmp_path, imported_from):
    with zipfile.ZipFile(tmp_path / "wheel.zip", "w") as archive:
        for name, text in PACKAGE.items():
            archive.writestr(f"packaged/{name}", text)
        archive.extractall(tmp_path / "site")
    x = np.array([1, 2])
    imported_from(tmp_path / ("wheel.zip" if zipped else "site")).scale[1](x)
    assert x[0] == 9


def test_a_helper_in_a_pyc_is_refused_at_the_call(tmp_path, imported_from):
    (package := tmp_path / "packaged").mkdir()
    for name, text in PACKAGE.items():
        (package / name).write_text(text)
    py_compile.compile(package / "maths.py", package / "maths.pyc")
    (package / "maths.py").unlink()
    with pytest.raises(rt.CompileError, match=r"(?s)source of `tripled` is not available.*\.pyc") as caught:
        imported_from(tmp_path).scale[1](np.array([1, 2]))
    assert caught.value.lines == [7]


GENERIC = """
def twice[T](x: T) -> T:
    def again[U: (int, float)](y: U) -> U:
        return y + y
    return again(x)
@rt.kernel(block=1)
def double[T](x: MutArray[T]) -> None:
    x[0] = twice(x[0])
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs Python 3.12's type parameters")
def test_type_parameters(import_source):
    x = np.array([1.5], rt.f32)
    import_source(HEADER + GENERIC).double[1](x)
    assert x[0] == 3


@pytest.mark.skipif(sys.version_info < (3, 13), reason="earlier REPLs keep no source")
def test_the_repl():
    lines = f"{HEADER}five = lambda: 5\ndef fill(x): x[0] = five()\n\n"
    lines += "x = rt.zeros(1, i32)\nrt.kernel(block=1)(fill)[1](x)\n"
    environment = os.environ | {"PYTHONPATH": str(Path(rt.__file__).parent.parent)}
    done = subprocess.run(
        [sys.executable, "-i"],
        input=f"{lines}x.numpy()\n",
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "array([5]" in done.stdout, done.stderr
