"""From source, by way of the commands."""

import pytest
from typer.testing import CliRunner

import rutile as rt
from rutile.cli.main import app
from tests.rust.support import skip_without_rustc
from tests.support import run_python


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('fn main() {\n    let _: u32 = "text";\n}', "error[E0308]: mismatched types"),
        ("#[cuda_device::kernel]\nfn k() { std::hint::black_box(Box::new(1)); }\nfn main() {}", "has no heap"),
    ],
)
def test_an_error_is_shown_once_and_nothing_is_written(tmp_path, source, words):
    skip_without_rustc()
    (tmp_path / "main.rs").write_text(source)
    result = CliRunner().invoke(app, ["build", str(tmp_path / "main.rs"), "-o", str(tmp_path)])
    assert (result.exit_code, result.output.count(words), "main.rs:2:" in result.output) == (1, 1, True), result.output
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
