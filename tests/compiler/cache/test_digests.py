import numpy as np

from rutile.compiler import pipeline
from rutile.compiler.cache.digests import kernel_digest
from tests.support import HEADER

SOURCE = """
TABLE = (3, 1, 4, 1, 5)

@rt.kernel(block=32)
def work(a: Array[i32], out: MutArray[f32], n: int):
    tile, other = block.shared(32, f32), block.shared(32, f32)
    t = thread.idx.x
    tile[t] = other[t] = TABLE[a[t]]
    block.sync()
    for j in range(n):
        for k in range(n):
            if a[k] < j:
                break
            atomic.add(out, t, tile[k] * 0.0)
    if True:
        out[t] = 2
"""
EDITS = [
    ("1, 5)", "1, 6)"),
    ("block=32", "block=(16, 1)"),
    ("Array[i32]", "Distinct[i32]"),
    ("n: int", "n: i32"),
    ("other = block.shared(32", "other = block.shared(33"),
    ("idx.x", "idx.x ^ 1"),
    ("block.sync", "warp.sync"),
    ("< j", "<= j"),
    ("a[k] < j", "a[j] < k"),
    ("break", "continue"),
    ("tile[k]", "other[k]"),
    ("0.0", "-0.0"),
    ("0.0)", '0.0, scope="block")'),
    ("if True", 'with rt.unsafe("a test")'),
]


def test_every_edit_changes_the_digest_but_moving_the_source_does_not(import_source, monkeypatch):
    digests, prove = [], pipeline.prove
    monkeypatch.setattr(
        pipeline,
        "prove",
        lambda program, *rest: digests.append(kernel_digest(program.as_written)) or prove(program, *rest),
    )
    sources = [f"# a comment\n\n{SOURCE}", SOURCE, *(SOURCE.replace(*edit) for edit in EDITS)]
    for number, source in enumerate(sources):
        work = import_source(HEADER + source, f"version{number}.py").work
        work[1].check(np.arange(32, dtype=np.int32), np.zeros(32, np.float32), 4)
    assert digests[0] == digests[1]
    assert len(set(digests)) == 1 + len(EDITS)
