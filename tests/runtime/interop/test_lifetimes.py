"""Each test drops an input while its launch is held back, and then fills whatever memory it can get."""

import weakref
from contextlib import nullcontext

import pytest

import rutile as rt
from rutile import f32
from rutile.runtime.interop import lifetimes
from tests.frameworks import Framework, N, OnlyInterface, delays, jax_module, only
from tests.holding import held

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("runs_on", ["a side stream", "Rutile's stream", "Rutile's stream as its own"])
@pytest.mark.parametrize("is_born_aside", [False, True])
def test_a_temporary_outlives_its_work(framework, accumulate, runs_on, is_born_aside):
    stream, birthplace = framework.stream() if runs_on == "a side stream" else rt.Stream(), framework.stream()
    for delay in delays():
        with framework.using(birthplace) if is_born_aside else nullcontext():
            x, out = framework.full(1), framework.full(0)
        rt.synchronize()
        with delay(stream):
            with stream if runs_on == "Rutile's stream" else framework.using(stream):
                accumulate(x, out)
            del x
            with framework.using(birthplace) if is_born_aside else nullcontext():
                later = [framework.full(100) for _ in range(8)]
        rt.synchronize()
        assert (only(out), only(later[0])) == (1, 100)


@pytest.mark.parametrize("kind", ["tensor", "buffer", "interface"])
def test_memory_from_another_pool_outlives_its_work(torch, accumulate, kind):
    cupy, side = Framework("cupy"), torch.cuda.Stream()
    birthplace, out = cupy.stream(), torch.zeros(N, device="cuda")
    wrap = {"tensor": torch.from_dlpack, "buffer": rt.from_dlpack, "interface": OnlyInterface}[kind]
    for count, delay in enumerate(delays(), 1):
        with cupy.stream() if kind == "interface" else birthplace as origin:
            x = wrap(cupy.full(1))
        rt.synchronize()
        with delay(side):
            with torch.cuda.stream(side):
                accumulate(x, out)
            del x
            with origin:
                later = [cupy.full(100) for _ in range(8)]
        rt.synchronize()
        assert (only(out), only(later[0])) == (count, 100)


def test_what_is_kept_is_let_go_by_the_next_wait(cupy, accumulate):
    pool, stream, out = cupy.get_default_memory_pool(), rt.Stream(), rt.zeros(N, f32)
    before = pool.used_bytes()
    with stream:
        for _ in range(4):
            accumulate(cupy.ones(N, f32), out)
    stream.synchronize()
    assert (pool.used_bytes(), only(out)) == (before, 4)


def test_a_tensor_from_torchs_pool_is_not_kept_or_changed(torch, accumulate):
    x, out = torch.ones(N, device="cuda", requires_grad=True), torch.zeros(N, device="cuda")
    before = torch.cuda.memory_allocated()
    for scope in (rt.Stream(), torch.cuda.stream(torch.cuda.Stream())):
        torch.cuda.synchronize()
        with scope:
            for _ in range(4):
                accumulate(x, out)
                with torch.inference_mode():
                    accumulate(torch.ones(N, device="cuda"), out)
    torch.cuda.synchronize()
    assert (torch.cuda.memory_allocated(), x._version, only(out)) == (before, 0, 16)


def test_a_host_that_runs_ahead_does_not_fill_the_memory(cupy, accumulate, monkeypatch):
    monkeypatch.setattr(lifetimes, "_MOST_BYTES_ABANDONED", 8 << 20)
    torch, pool, out, most = pytest.importorskip("torch"), cupy.get_default_memory_pool(), cupy.zeros(N, f32), 0
    before = pool.used_bytes()
    with torch.cuda.stream(side := torch.cuda.Stream()), cupy.cuda.Stream.from_external(side):
        for _ in range(40):
            torch.cuda._sleep(4_000_000)
            accumulate(cupy.ones(N, f32), out)
            most = max(most, pool.used_bytes() - before)
        assert only(out) == 40
    assert most <= 11 << 20


@pytest.mark.parametrize("ending", ["dropped", "deleted"])
def test_a_jax_array_outlives_a_launch_that_returns_at_once(accumulate, ending):
    jnp, stream, out = jax_module().numpy, rt.Stream(), rt.zeros(N, f32)
    for count, delay in enumerate(delays(), 1):
        reference = weakref.ref(x := jnp.full(N, 1.0, f32).block_until_ready())
        with delay(stream), stream:
            accumulate(x, out)
            if ending == "deleted":
                x.delete()
            del x
            later = [jnp.full(N, 100.0, f32) for _ in range(8)]
        assert (only(out), only(later[0]), reference()) == (count, 100, None)


def test_a_jax_array_cannot_be_donated_until_its_work_is_done(accumulate):
    jax, stream, out = jax_module(), rt.Stream(), rt.zeros(N, f32)
    overwrite = jax.jit(lambda x: x + 50, donate_argnums=0)
    x = overwrite(jax.numpy.full(N, 1.0, f32)).block_until_ready()
    accumulate(x, out)
    rt.synchronize()
    with held(stream), stream:
        accumulate(x, out)
        with pytest.raises(ValueError, match="Donation requested for buffer with external reference"):
            overwrite(x)
    stream.synchronize()
    assert (only(overwrite(x)), only(out)) == (101, 102)
