"""Signatures, sources and ready code, and what is refused of each."""

import typing
from collections.abc import Callable

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, f32, f64, i32, u32
from rutile.codegen.architectures import OLDEST
from rutile.cuda import nvrtc
from rutile.cuda.extern import signatures, statements
from rutile.cuda.extern.conduct import conduct_of
from rutile.cuda.source import Source
from rutile.devices.selection import current_device
from tests.support import marked_line

pytestmark = pytest.mark.usefixtures("assembler")

SCALE = 'extern "C" __device__ float scale(float x, int n) { return x * n; }'


@rt.kernel(block=1)
def calling(function, arguments, out):
    with rt.unsafe("the test's own code"):
        out[0] = function(*arguments)  # here


def refusal(name, source, signature):
    """Of a call with any arguments that fit the signature."""
    function, out = rt.extern(name, source, signature), np.zeros(1)
    arguments = tuple(np.zeros(1, f32) if typing.get_origin(type) else type(1) for type in signature[0])
    with pytest.raises(rt.CompileError) as caught:
        calling[1].compile(function, arguments, out)
    assert marked_line(calling) in caught.value.lines
    return caught.value


def check_scales(function):
    out = np.zeros(1, f32)
    assert "mul.f32" in calling[1].compile(function, (1.5, 4), out).ptx
    if current_device().is_gpu:
        calling[1](function, (1.5, 4), out)
        assert out[0] == 6


def test_the_forms_of_a_signature():
    def stub(x: "f32", p: MutArray[i32]) -> f32: ...

    def documented(x: f32, p: MutArray[i32]) -> f32:
        """Nothing."""

    def raising(x: f32, p: MutArray[i32]) -> f32:
        raise NotImplementedError("GPU")

    def constant(x: f32, p: MutArray[i32]) -> f32:
        return 0

    types = [f32, MutArray[i32]]
    forms = stub, documented, raising, Callable[types, f32], typing.Callable[types, f32], (types, np.dtype("f4"))
    read = [signatures.read(form) for form in (*forms, constant)]
    assert len({signatures.slots(signature) for signature, _ in read}) == 1
    assert [body for _, body in read] == [None] * len(forms) + [constant]


@pytest.mark.parametrize(
    ("name", "source", "signature", "message"),
    [
        ("f", SCALE, (f32, f32), "is not the signature of an extern"),
        ("f", SCALE, "float(float)", "is not the signature of an extern"),
        ("f", SCALE, Callable[..., f32], "is not the signature of an extern"),
        ("f", SCALE, lambda x: x, "`x` has no annotation"),
        ("f", SCALE, lambda *x: x, r"cannot take `\*x`"),
        ("f", SCALE, ((str,), f32), "cannot take `<class 'str'>`"),
        ("f", SCALE, ((Array[tuple[f32, f32]],), f32), "pointer to `void`"),
        ("f", SCALE, ((), tuple[f32, f32]), "cannot give"),
        ("f(); }", SCALE, ((), f32), "is not the name of a function"),
        (None, SCALE, ((), f32), "is not the name of a function"),
        ("f", None, ((), f32), "cannot be of type NoneType"),
        ("f", [], ((), f32), "empty list"),
        ("f", [SCALE, SCALE], ((), f32), "has several"),
        ("f", "scale.cu", ((), f32), "pathlib.Path"),
    ],
)
def test_wrong_declarations(name, source, signature, message):
    with pytest.raises(rt.CompileError, match=message) as caught:
        rt.extern(name, source, signature)
    assert len(caught.traceback) == 2


@pytest.mark.parametrize(
    ("parameters", "signature", "shown"),
    [
        ("float x", ((float,), f32), "float f(float)"),
        ("int x", ((u32,), f32), "float f(int)"),
        ("float x", ((f32,), i32), "float f(float)"),
        ("float x, int y = 0", ((f32,), f32), "float f(float, int)"),
        ("float& x", ((f32,), f32), "float f(float &)"),
        ("float* x", ((Array[f32],), f32), "float f(float *)"),
        ("const int* x", ((Array[f32],), f32), "float f(const int *)"),
        ("float* x", ((MutArray[typing.Any],), f32), "float f(float *)"),
    ],
)
def test_the_signature_is_held_against_the_cpp(parameters, signature, shown):
    error = refusal("f", f"__device__ float f({parameters}) {{ return 0; }}", signature)
    assert f"but the C++ has `{shown}`" in str(error)


def test_overloads_templates_and_namespaces():
    source = """
    namespace space {
        __device__ int scale(int x, int n) { return 0; }
        template <class T> __device__ T scale(T x, int n) { return x * n; }
    }"""
    check_scales(rt.extern("space::scale", source, ((f32, i32), f32)))
    assert "has no function `float space::scale(double, int)`" in str(
        refusal("space::scale", source, ((f64, i32), f32))
    )


def test_errors_in_the_source():
    signature = (f32,), f32
    error = refusal("f", "\n\n__device__ float f(float x) { return y; }", signature)
    assert 'identifier "y" is undefined' in str(error)
    assert error.lines[0] == 3
    assert "expected a" in str(refusal("f", "__device__ float f(float x) { return x;", signature))
    for source, message in {
        SCALE: 'identifier "f" is undefined',
        "__device__ float g(); __device__ float f(float x) { return g(); }": "unresolved symbol `_Z1gv`",
        "__device__ float f(float x) { return x < 2 ? x : f(x - 1) + f(x - 2); }": "`_Z1ff` is recursive",
        "extern __shared__ float rest[]; __device__ float f(float x) { return rest[0]; }": "`extern __shared__`",
        '__device__ float f(float x) { asm("nonsense.f32 %0;" : "+f"(x)); return x; }': "the assembler rejects",
        '__device__ float f(float x) { asm("mov.b32 %0, %%envreg1;" : "=f"(x)); return x; }': "`grid.sync()`",
    }.items():
        assert message in str(refusal("f", source, signature))


def test_ready_code_and_files(tmp_path):
    lto_ir, ptx = (
        nvrtc.compile(Source(SCALE), OLDEST, "ltoir").image,
        nvrtc.compile(Source(SCALE), OLDEST, "relocatable").ptx,
    )
    (tmp_path / "scale.ltoir").write_bytes(lto_ir)
    (tmp_path / "declared.cuh").write_text('extern "C" __device__ float scale(float, int);')
    (tmp_path / "glue.cu").write_text(
        '#include "declared.cuh"\n__device__ float f(float x, int n) { return scale(x, n); }'
    )
    signature = (f32, i32), f32
    check_scales(rt.extern("scale", ptx, signature))
    check_scales(rt.extern("f", [tmp_path / "glue.cu", tmp_path / "scale.ltoir"], signature))
    assert "parameters of [8, 4] bytes" in str(refusal("scale", lto_ir, ((f64, i32), f32)))
    assert "parameter 2 as an integer" in str(refusal("scale", lto_ir, ((f32, f32), f32)))
    assert "parameter 1 as a float" in str(refusal("scale", ptx, ((i32, i32), f32)))
    assert "result as a float" in str(refusal("scale", ptx, ((f32, i32), i32)))
    assert "unresolved symbol `other`" in str(refusal("other", ptx, signature))
    assert "ends in the middle" in str(refusal("scale", ptx.partition("ret;")[0], signature))
    assert "nvJitLink could not link" in str(refusal("scale", b"\0\1\2\3" * 9, signature))
    assert "nvJitLink could not link" in str(refusal("scale", lto_ir[: len(lto_ir) // 2], signature))


@pytest.mark.parametrize(
    ("code", "waits_for", "writes"),
    [
        ("done: { .reg .b32 x; } end:", None, False),
        ("@ p bar.sync 0;", "block", False),
        ("@! p shfl.sync.bfly.b32 a, a, 1, 31, -1;", "warp", False),
        ("%L1: bar.sync 0;", "block", False),
        ("\n.loc 1 2 3 bar.sync 0;\n", "block", False),
        ("L: .loc 1 2 3, function_name $L__0, inlined_at 1 2 3\n st.global.b32 [a], a;", None, True),
        (".unheard_of 1\n st.global.b32 [a], a;", None, True),
        ("mov.u64 a, table; L: add.u64 a, a, 4; ld.global.b32 x, [a+4]; @p bra L;", None, False),
        (".local .b8 stack[8]; cvta.local.u64 a, stack; ld.b32 x, [a];", None, False),
        ("mov.u64 a, table; @p ld.param.u64 a, [address]; add.u64 b, a, 4; ld.global.b32 x, [b];", None, True),
        ("ld.global.u64 a, [table]; ld.b32 x, [a];", None, True),
        ("mov.u64 a, table; selp.b64 b, a, given, p; ld.b32 x, [b];", None, True),
    ],
)
def test_no_way_of_writing_ptx_hides_what_it_does(code, waits_for, writes):
    conduct = conduct_of(statements.parse(f".global .b8 table[64];\n.func f(.param .b64 address) {{ {code} }}"))
    assert (conduct.waits_for, conduct.writes) == (waits_for, writes)
