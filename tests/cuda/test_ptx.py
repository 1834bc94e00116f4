"""Bare PTX, whose declarations say little."""

import functools
import struct

import numpy as np
import pytest

import rutile as rt
from rutile import f32
from rutile.cuda import mangling

PTX = """\
// by hand { .entry commented(
.version 7.8
.target sm_80
.address_size 64

.visible .entry saxpy(.param .f32 a, .param .u64 x, .param .u64 y, .param .u32 n) .reqntid 0x40
{
    .reg .pred p; .reg .b32 r<5>; .reg .f32 f<4>; .reg .b64 rd<6>;
    ld.param.f32 f0, [a]; ld.param.u64 rd0, [x]; ld.param.u64 rd1, [y]; ld.param.u32 r0, [n];
    mov.u32 r1, %ctaid.x; mov.u32 r2, %ntid.x; mov.u32 r3, %tid.x;
    mad.lo.s32 r4, r1, r2, r3;
    setp.ge.s32 p, r4, r0;
    @p bra DONE;
    mul.wide.s32 rd2, r4, 4;
    add.s64 rd3, rd0, rd2;
    cvta.to.global.u64 rd1, rd1;
    add.s64 rd1, rd1, rd2;
    ld.global.f32 f1, [rd3]; ld.global.f32 f2, [rd1];
    fma.rn.f32 f3, f0, f1, f2;
WRITE: st.global.f32 [rd1], f3;
DONE: ret;
}

.entry bits(
    .param .b32 bits_param_0, .param .b32 bits_param_1, .param .b32 bits_param_2, .param .b64 bits_param_3,
    .param .b64 bits_param_4, .param .u64 bits_param_5, .param .b64 .ptr .global .align 16 bits_param_6,
    .param .align 4 .b8 bits_param_7[4]
)
{
    .reg .b32 %r<4>; .reg .b64 %rd<5>;
    ld.param.b32 %r0, [bits_param_0]; ld.param.b32 %r1, [bits_param_1]; ld.param.b32 %r2, [bits_param_2];
    ld.param.b64 %rd0, [bits_param_3]; ld.param.b64 %rd1, [bits_param_4]; ld.param.b64 %rd2, [bits_param_5];
    ld.param.b64 %rd3, [bits_param_6];
    cvt.rzi.s32.f32 %r0, %r0;
    add.s32 %r1, %r1, %r0;
    add.rn.f64 %rd0, %rd0, %rd0;
    mul.lo.s64 %rd1, %rd1, 3;
    st.global.v2.b32 [%rd3], {%r1, %r2};
    st.global.v2.b64 [%rd3+16], {%rd0, %rd1};
    st.global.b64 [%rd3+8], %rd2;
    ret;
}

.entry _ZN2ns5scaleEPfPKfi(.param .u64 p_param_0, .param .u64 p_param_1, .param .u32 p_param_2) { ret; }
"""
BITS = 2.5, -3, f32(7), 1.5, 5, 2**63, np.zeros(4, np.uint64), f32(1)


@functools.cache
def module():
    return rt.cuda.compile(PTX)


def floats():
    return np.ones(100, f32)


def test_pointers_and_their_mutability_are_told_from_their_uses():
    launch, x = module().saxpy.over(100), floats()
    x.flags.writeable = False
    assert (launch.grid, launch.block) == ((2, 1, 1), (64, 1, 1))
    assert launch.check(2, x, n=100, y=floats())["ownership"].detail == "taken to write only y"
    compiled = launch.compile(2, x, floats(), 100)
    assert (compiled.ptx, compiled.cubin[:4], compiled.resources.registers > 0) == (PTX, b"\x7fELF", True)
    for arguments, message in [
        ((2, floats(), x, 100), "`y` is mutable in the kernel, but this array is read-only"),
        ((2, 4096, floats(), 100), "`x` must be an array"),
        ((2, x, 4096, 100), "`y` must be an array"),
        ((x, x, floats(), 100), r"`a` must be a number that fits `\.f32`"),
        ((2, x, floats(), x), r"`n` must be an integer that fits `\.u32`"),
        ((2, x, floats(), 1.0), "`n` must be an integer"),
        ((2, x, floats(), 2**32), "`n` must be an integer that fits"),
        ((2, x, floats(), np.int64(1)), "whose size is 4 bytes"),
        ((2, x, floats()), "it takes 4 arguments, but got 3"),
    ]:
        with pytest.raises(rt.LaunchError, match=message):
            launch.check(*arguments)
    with pytest.raises(rt.LaunchError, match=r"`\.reqntid` of `saxpy` requires \(64, 1, 1\)"):
        module().saxpy.options(block=32)[1].check(2, x, floats(), 100)
    with pytest.raises(rt.LaunchError, match="do not apply to PTX"):
        module().saxpy.options(fast_math=True)


def test_untyped_bits_take_a_python_number_only_if_their_use_tells_its_type():
    kernel = module().bits
    parameters = kernel._function(None).parameters
    assert parameters.layout.pack(*parameters.bind(BITS, {}).packed) == struct.pack("fifdqQQf", *BITS[:6], 0, 1)
    assert kernel[1].check(*BITS[:5], floats(), *BITS[6:])["ownership"].detail.endswith("argument 6, argument 7")
    for at, bad, message in [
        (1, 2.0, "an integer"),
        (2, 7, r"a NumPy scalar, such as `np.int32\(...\)` or `np.float32\(...\)`"),
        (2, 7.0, "a NumPy scalar"),
        (2, np.float64(7), "whose size is 4 bytes"),
        (3, floats(), "a number"),
        (4, floats(), "an integer"),
        (5, 1.0, "an integer"),
        (6, 0, "an array"),
        (6, np.zeros(5, np.uint64)[1:], "a multiple of 16 bytes"),
        (7, 1.0, "a record or a NumPy structured scalar"),
        (7, np.float16(1), "must take 4 bytes"),
    ]:
        with pytest.raises(rt.LaunchError, match=f"`argument {at + 1}`.*{message}"):
            kernel[1].check(*BITS[:at], bad, *BITS[at + 1 :])


def test_the_ledger_tells_when_types_are_unknown():
    source = '#define OPEN(name) namespace name {\nOPEN(hidden) extern "C" __global__ void k(float* x) { *x = 1; } }'
    assert "types are unknown" in rt.cuda.compile(source).k[1].check(floats())["bounds"].detail
    assert "types are unknown" not in module().ns.scale[1].check(floats(), floats(), 3)["bounds"].detail


def test_a_mangled_name_gives_the_types():
    with pytest.raises(rt.LaunchError, match=r"`argument 2` is `const float\*`, so it must be an array of f32"):
        module().ns.scale[1].check(floats(), np.zeros(3), 3)


@pytest.mark.parametrize(
    ("symbol", "types"),
    [
        ("_Z1kv", ""),
        ("_Z1kPfS_PKfS1_", "float*, float*, const float*, const float*"),
        ("_ZN2ns2v12ilEPfS1_PKdS3_", "float*, float*, const double*, const double*"),
        ("_ZL1kPK6float4PS_S_PVy6__half", "const float4*, float4*, float4, unsigned long long*, __half"),
        ("_Z1kPvPKvb", "void*, const void*, bool"),
        ("_Z1kP8Particle", None),
        ("_Z1kPPf", None),
        ("_Z1kPfPS_", None),
        ("_Z1kIfEvPT_", None),
        ("_ZN2ns1kEPNS_1PE", None),
        ("_Z99k", None),
        ("k", None),
    ],
)
def test_only_simple_mangled_types_are_read(symbol, types):
    found = mangling.parameter_types(symbol)
    assert (None if found is None else ", ".join(map(str, found))) == types


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_nvrtcs_own_ptx_is_understood_without_its_source(arch, tmp_path):
    source = """extern "C" __global__ void k(float a, const float* x, float* y, int n, double b) {
        for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] += a * x[i] / b;
    }"""
    arguments = 2, floats(), floats(), 100, 3
    (tmp_path / "k.ptx").write_text(rt.cuda.compile(source, arch=arch).k[1].compile(*arguments).ptx)
    parameters = rt.cuda.compile(tmp_path / "k.ptx").k._function(None).parameters
    bound = parameters.bind(arguments, {})
    assert (parameters.layout.pack(*bound.packed), bound.mutable) == (struct.pack("fQQid", 2, 0, 0, 100, 3), [1])


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("mul.wide.s32", "mul.broad.s32", 14, "Unknown modifier"),
        ("@p bra DONE;", "@p bra DONE", 14, "Parsing error"),
        (".version 7.8", ".version 99.0", 2, "Unsupported .version"),
    ],
)
def test_an_error_shows_the_line(old, new, line, message):
    with pytest.raises(rt.CompileError, match=message) as caught:
        rt.cuda.compile(PTX.replace(old, new))
    assert caught.value.lines == [line]


@pytest.mark.gpu
def test_it_runs():
    y, out = floats(), rt.zeros(4, np.uint64)
    module().saxpy.over(100)(2, floats(), y, 99)
    assert y.tolist() == [3] * 99 + [1]
    for _ in range(4):
        module().bits.options(block=1)[1](*BITS[:6], out, BITS[7])
        assert out.numpy().tobytes() == struct.pack("ifQdq", -1, 7, 2**63, 3, 15)
