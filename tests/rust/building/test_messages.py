import pickle

import pytest

import rutile as rt
from rutile.rust.building import Package, host_library
from tests.rust.building.reading import built, constant_in, refusal, returning


def test_errors_are_rustcs_own_with_the_users_lines(write):
    source = "fn main() {\n    let idle = 0;\n    let é: u32 = 1.5;\n    assert_eq!(1, ());\n}\n"
    path = write({"k.rs": source}) / "k.rs"
    error = refusal(path, is_program=True)
    assert str(error).startswith(f"error[E0308]: mismatched types\n --> {path}:3:18\n")
    assert "let é: u32 = 1.5;" in str(error)
    assert "idle" not in str(error)
    assert error.lines == [3, 4]
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.lines) == (str(error), error.lines)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("", "has no `fn main`"),
        ("fn main(count: u32) {}", "cannot be run: this function takes 1 argument"),
        ("fn main() {\n", "unclosed delimiter"),
        (b"// \xe9\nfn main() {}", "(?i)utf-8"),
    ],
)
def test_the_appended_line_is_never_shown(write, source, complaint):
    path = write({"k.rs": source}) / "k.rs"
    with pytest.raises(rt.CompileError, match=complaint) as caught:
        built(path, is_program=True)
    assert str(path) in str(caught.value)
    assert "__program" not in str(caught.value)
    assert "shadow" not in str(caught.value)


def test_a_dangling_attribute_cannot_remove_the_entry(write):
    path = write({"k.rs": "fn main() {}\n#[cfg(any())]"}) / "k.rs"
    assert "@rutile_main(" in built(path, is_program=True).modules()[0]


def test_features_work_unless_the_user_forbids_them(write, monkeypatch):
    path = write({"k.rs": "#![feature(never_type)]\n" + returning(1)}) / "k.rs"
    monkeypatch.delenv("RUSTC_BOOTSTRAP", raising=False)
    assert constant_in(built(path)) == 1
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "-1")  # which makes even a nightly behave as a stable release
    assert "E0554" in str(refusal(path))


def test_a_missing_linker(write, monkeypatch, rustc, tmp_path):
    monkeypatch.setenv("RUSTC", rustc)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(rt.CompileError, match=r"(?s)linker `.*` not found.*install gcc"):
        host_library(Package.at(write({"k.rs": "fn main() {}"}) / "k.rs"))


def test_a_rustc_that_is_killed(write, wrap_rustc):
    wrap_rustc('case "$*" in *--crate-name=k*) echo out of memory >&2; kill -9 $$;; esac; exec "$REAL" "$@"')
    assert str(refusal(write({"k.rs": ""}) / "k.rs")).startswith("out of memory\nrustc was ended by a signal")
