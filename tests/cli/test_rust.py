import pytest
from typer.testing import CliRunner

import rutile as rt
from rutile.cli.main import app
from tests.rust.support import skip_without_rustc
from tests.support import run_python


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    """Runs a command that starts no program, so it can share this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUTILE_DEVICE", "cpu")
    (tmp_path / "main.rs").write_text('fn main() {\n    let _: u32 = "text";\n}\n')
    (tmp_path / "main.py").write_text("")
    (tmp_path / "cut.rutile").write_text("")

    def invoke(*arguments):
        result = CliRunner().invoke(app, arguments)
        assert isinstance(result.exception, SystemExit)
        return result.exit_code, " ".join(result.output.replace("│", " ").split())

    return invoke


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["build", "main.py"], 2, "only a .rs file or a Cargo package can be built"),
        (["build", "cut.rutile"], 2, "is built already"),
        (["build", "main.rs", "-o", "main.rs"], 2, "is the name of a source file"),
        (["run", "."], 1, "error[CompileError]: . is a folder with no Cargo.toml"),
        (["run", "cut.rutile"], 1, "error[LoadError]: cut.rutile is not a program"),
    ],
)
def test_refusals(refusal, arguments, status, words):
    found, output = refusal(*arguments)
    assert (found, words in output) == (status, True), output


def test_the_sanitizer_says_that_it_cannot_run_rust(refusal):
    pytest.importorskip("greenlet")
    with rt.device("sanitizer"):
        assert refusal("run", "main.rs")[1].endswith("it cannot run a Rust program: use `--device cpu`")


def test_rustcs_error_is_shown_once_and_nothing_is_written(refusal, tmp_path):
    skip_without_rustc()
    status, output = refusal("build", "main.rs")
    assert (status, output.count("error[E0308]: mismatched types")) == (1, 1), output
    assert not (tmp_path / "main.rutile").exists()


def test_a_package_runs_from_its_folder(tmp_path):
    skip_without_rustc()
    (tmp_path / "src").mkdir()
    (tmp_path / "Cargo.toml").write_text('[package]\nname = "greeter"\nversion = "1.0.0"\nedition = "2021"\n')
    (tmp_path / "src/main.rs").write_text(
        "#![forbid(unsafe_code)]\n#![deny(warnings)]\nfn main() {\n"
        "    let stream = cuda_core::CudaContext::new(0).unwrap().default_stream();\n"
        '    stream.launch_host_function(|| panic!("lost")).unwrap();\n'
        '    print!("{}", std::env::args().nth(1).unwrap());\n}\n'
    )
    result = run_python("-m", "rutile", "run", "--device", rt.device().name, tmp_path, "hello")
    assert (result.returncode, result.stdout, "lost" in result.stderr) == (101, "hello", True), result.stderr
