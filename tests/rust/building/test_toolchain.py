import dataclasses
import os

import pytest

import rutile as rt
from rutile.rust.building import canary, toolchain
from tests.rust.building.reading import refusal


def test_a_missing_rustc(monkeypatch, tmp_path):
    monkeypatch.setenv("RUSTC", "no-such-rustc")
    with pytest.raises(rt.CompileError, match="RUSTC is 'no-such-rustc', which is not a program"):
        toolchain()
    monkeypatch.delenv("RUSTC")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    with pytest.raises(rt.CompileError, match=r"(?s)not on PATH.*rustup\.rs"):
        toolchain()


def test_cargos_folder_is_searched_and_a_link_is_followed(monkeypatch, tmp_path, rustc):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/rustc").symlink_to(rustc)
    monkeypatch.delenv("RUSTC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    assert os.path.samefile(toolchain().rustc, rustc)


def test_it_is_asked_where_no_toolchain_file_applies(wrap_rustc, monkeypatch, tmp_path):
    wrap_rustc('[ "$(pwd)" = / ] && [ "$RUSTUP_AUTO_INSTALL" = 0 ] && exec "$REAL" "$@"')
    monkeypatch.chdir(tmp_path)
    assert toolchain().rustc == os.environ["RUSTC"]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ('"$REAL" "$@" | sed "s/^release: .*/release: 1.84.1/"', r"rustc 1\.84\.1 .* is too old"),
        ("echo no default toolchain >&2; exit 1", "does not work:\nno default toolchain"),
        ("echo hello", "is not a rustc"),
    ],
)
def test_an_unusable_rustc(wrap_rustc, script, complaint):
    wrap_rustc(script)
    with pytest.raises(rt.CompileError, match=complaint):
        toolchain()


@pytest.mark.parametrize(
    ("on_the_canary", "complaint"),
    [
        ('"$REAL" "$@" -Copt-level=3', "copies barriers"),
        ('"$REAL" "$@" | sed "/^define/s/ptr /ptr noalias /"', "marks references `noalias`"),
    ],
)
def test_the_canary_catches_a_rustc_that_optimises(wrap_rustc, write, on_the_canary, complaint):
    wrap_rustc(f'case "$*" in *llvm-ir=-*) {on_the_canary};; *) exec "$REAL" "$@";; esac')
    path = write({"k.rs": ""}) / "k.rs"
    for _ in range(2):  # the second time, the build itself is in the cache
        assert complaint in str(refusal(path))


def test_a_newer_llvm_is_refused_only_if_it_cannot_be_read():
    future = dataclasses.replace(toolchain(), llvm="99.0.0")
    canary._check_llvm(future, "declare void @f()")
    with pytest.raises(rt.CompileError, match=r"LLVM 99\.0\.0.* is too new for llvmlite"):
        canary._check_llvm(future, "declare void @f(ptr attribute_of_the_future)")
