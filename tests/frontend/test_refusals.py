"""Python outside the language is refused at its line, with advice."""

import numpy as np
import pytest

import rutile as rt
from tests.support import HEADER

IMPORTS = "import numpy as np\nfrom random import Random\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("y = {1: 2}", "no heap"),
        ("y = [k for k in x]", "must be a constant"),
        ("y = [1]; y.append(2)", "no heap"),
        ("y = [1]; y += [2]", "cannot change a list"),
        ("y = (1, 2); y[0] = 3", "thread.local"),
        ("try: pass\n    finally: pass", "`try`"),
        ("import os", "top of the file"),
        ("yield 1", "generator"),
        ("x.shape = 1", "attribute"),
        ("global total; total = 1", "lives on the host"),
        ("x[0] = lenght", "name `lenght` is not defined"),
        ("x[0] = thraed.idx.x", "did you mean `thread`?"),
        ("x[0] = thread.index1d()", "did you mean `index_1d`?"),
        ("x[0] = math.sqr(2)", "did you mean `sqrt`?"),
        ("x[0] = thread.idx.X", "did you mean `x`?"),
        ("value = 1; x[0] = valeu", "did you mean `value`?"),
        ("x[0] = threadIdx.x", "`thread.idx`"),
        ("x[0] = thread.idx", "expected a number"),
        ("block.sync", "add `()`"),
        ("x[0] = 'a'", "expected a number"),
        ("x[:] = x", "in a loop"),
        ("x += 1", "one element at a time"),
        ("x[:] += 1", "one element at a time"),
        ("a, b = 1, 2, 3", "cannot unpack 3 values into 2"),
        ("for k in 3: pass", "cannot iterate"),
        ("for k in range(len(x) / 2): pass", "`//`"),
        ("x[0] = x[0] @ x[0]", "`@`"),
        ("y = 1; del y; x[0] = y", "may be unset"),
        ("x[0] = object()", "cannot be called"),
        ("class Local: pass", "outside the kernel"),
        ("y = {1, 2}", "no heap"),
        ("x[0] = rt.Error()", "dataclasses, named tuples"),
        ("y = np.ones(3)", "`thread.local(shape, dtype)`"),
        ("y = rt.zeros(3, f32)", "`thread.local(shape, dtype)`"),
        ("x[0] = np.random.rand()", "`rutile.random.uniform"),
        ("x[0] = Random.randint(None, 0, 5)", "`rutile.random.uniform"),
        ("x[0] = np.dot(x, x)", "`sum(a * b"),
        ("x[0] = np.sum(x)", "Python's `sum`"),
        ("x[0] = np.sum((x[0],) * 8)", "round this in its own way"),
        ("x[0] = np.longdouble(1)", "a kernel's numbers are"),
        ("print('{}'.format(x[0]))", "f-string"),
        ("raise 3", "exception class"),
        ("assert x[0], f'{x[0]:q}'", "cannot format"),
    ],
)
def test_refused(line, words, import_source):
    module = import_source(f"{HEADER}@rt.kernel\ndef bad(x):\n    {line}\n{IMPORTS}")
    with pytest.raises(rt.CompileError) as caught:
        module.bad[1](np.zeros(4, rt.f32))
    assert words in str(caught.value)
    assert caught.value.lines == [6]
    assert len(caught.traceback) == 2  # the launch, and this test
