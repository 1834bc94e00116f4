import re

import numpy as np
import pytest

import rutile as rt
from rutile import Array, Const, MutArray, atomic, cluster, f32, i64, thread

pytestmark = pytest.mark.usefixtures("assembler")


@rt.kernel(block=32, cluster=(2, 1, 1), arch="sm_90")
def pull(first: Const[bool], last: Const[bool], step: Const[int], out: MutArray[f32]):
    t, me, rows = thread.idx.x, cluster.rank(), cluster.shared((32, 4), f32)
    if first:
        rows[me, t, :] = t
        cluster.sync()
    row = rows[(me + step) % 2 if step else me, t]
    out[thread.index_1d()] = row[0] + row[1] + row[2] + row[3]
    if last:
        cluster.sync()


def ptx_of(*constants):
    compiled = pull[2].compile(*constants, np.zeros(64, f32))
    assert compiled.cubin
    return compiled.ptx


def test_only_another_blocks_part_is_mapped():
    own, other = ptx_of(True, False, 0), ptx_of(True, False, 1)
    assert ".reqnctapercluster 2, 1, 1" in own
    assert ("mapa" in own, "ld.shared.v4" in own, own.count("barrier.cluster.wait")) == (False, True, 1)
    assert ("mapa" in other, "ld.shared::cluster.v4" in other) == (True, True)


@pytest.mark.parametrize(("first", "last"), [(False, False), (True, False), (True, True)])
def test_there_is_one_barrier_on_each_side_of_a_remote_access(first, last):
    before, after = ptx_of(first, last, 1).split("ld.shared::cluster")
    assert before.count("barrier.cluster.wait") == after.count("barrier.cluster.wait") == 1


def test_threads_count_themselves_out_only_if_they_may_end_early():
    @rt.kernel(block=32, cluster=2, arch="sm_90")
    def checked(ranks: Array[i64], out: MutArray[f32]):
        out[thread.index_1d()] = cluster.shared(1, f32, fill=1)[ranks[0], 0]

    assert "red.release.cluster" in checked[2].compile(np.zeros(1, i64), np.zeros(64, f32)).ptx
    assert "red.release.cluster" not in ptx_of(True, False, 1)


def test_only_a_cluster_of_one_needs_no_hopper():
    arguments = True, True, 0, np.zeros(64, f32)
    assert "cluster" not in pull.options(arch="sm_80", cluster=1)[2].compile(*arguments).ptx.replace(__file__, "")
    with pytest.raises(rt.CompileError, match="a cluster of several blocks needs sm_90"):
        pull.options(arch="sm_89")[2].compile(*arguments)


def test_an_atomic_on_the_own_part_stays_in_the_block():
    @rt.kernel(block=32, cluster=2, arch="sm_90")
    def count():
        counts = cluster.shared((), rt.i32, fill=0)
        atomic.add(counts, cluster.rank(), 1)
        atomic.add(counts, 0, 1)

    assert re.findall(r"red\.relaxed\.gpu\.([\w:]+)", count[2].compile().ptx) == ["shared", "shared::cluster"]


def test_an_extern_cannot_wait_for_the_cluster():
    wait = rt.extern("f", '__device__ void f() { asm("barrier.cluster.arrive; barrier.cluster.wait;"); }', ((), None))
    with pytest.raises(rt.CompileError, match="cannot wait for its cluster"):
        rt.kernel(lambda: wait(), cluster=2, arch="sm_90")[2].compile()


def test_an_extern_cannot_take_a_clusters_array():
    clear = rt.extern("clear", "__device__ void clear(float* x) { *x = 0; }", ((MutArray[f32],), None))

    @rt.kernel(block=1, cluster=2, arch="sm_90")
    def use():
        with rt.unsafe("each block clears its own"):
            clear(cluster.shared(1, f32)[cluster.rank()])

    with pytest.raises(rt.CompileError, match=r"`clear` cannot take a `cluster\.shared` array"):
        use[2].compile()
