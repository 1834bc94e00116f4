import numpy as np

import rutile as rt
from rutile.optimize.switches import NO_PASSES
from tests.support import HEADER, with_passes

SOURCE = """
@rt.kernel(block=32)
def total(x: Array[f32], limit: f32, out: MutArray[f32]):
    acc, unused = 0.0, 0
    for k in range(len(x)):
        unused += k
        if acc > limit:
            break
        acc += x[k]
    out[thread.idx.x] = acc
"""


def test_structure_types_and_lines_with_dead_code_gone(import_source):
    x = np.zeros(1, rt.f32)
    total = with_passes(import_source(HEADER + SOURCE).total, NO_PASSES)
    assert total[1].compile(x, 1, x.copy()).ir.splitlines() == [
        "kernel total(x: global<f32, 1>, out: global<f32, 1>, limit: f32) block=(32, 1, 1):",
        "  %0: f32 = ^0 scope:  # line 8",
        "    %1: f32 = ^1 for 0, x.shape[0], 1, 0.0 as %2: i64, %3: f32:  # line 8",
        "      %4: bool = gt %3, limit  # line 10",
        "      ^2 if %4:  # line 10",
        "        leave ^0 %3  # line 11",
        "      else:",
        "        leave ^2  # line 10",
        "      %5: bool = within %2, x.shape[0]  # line 12",
        "      check[IndexError] %5, %2, x.shape[0]  # line 12",
        "      %6: f32 = load x, %5, %2  # line 12",
        "      %7: f32 = add %3, %6  # line 12",
        "      continue ^1 %7  # line 8",
        "    leave ^0 %1  # line 8",
        "  %8: i64 = thread.idx.x  # line 13",
        "  %9: bool = within %8, out.shape[0]  # line 13",
        "  check[IndexError] %9, %8, out.shape[0]  # line 13",
        "  store out, %9, %8, %0  # line 13",
        "  exit  # line 6",
    ]
