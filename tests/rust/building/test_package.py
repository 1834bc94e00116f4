import re

import pytest

import rutile as rt
from rutile.rust.building import Package
from rutile.rust.building.platforms import is_this_platform
from tests.rust.building.reading import built, constant_in, load_on_host, refusal, returning


def manifest(name, rest=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2024"\n{rest}'


def root_of(path, is_program=True):
    return Package.at(path).crate(is_program=is_program)


WORKSPACE = {
    "Cargo.toml": """\ufeff[workspace]\r
        members = ["*"]\r
        package = { version = "3.4.5-beta", edition = "2024" }
        dependencies = { maths = { path = "maths", package = "my-maths", default-features = false } }
        [patch.crates-io]
        base = { path = "base" }
    """,
    "app/Cargo.toml": """[package]
        name = "my-app"
        version.workspace = true
        edition.workspace = true
        [dependencies]
        maths = { workspace = true, features = ["double"] }
        seven = { path = "../seven" }
        idle = { path = "../idle" }
        gone = { path = "../gone" }
        rand = "0.9"
        gpu = { package = "cuda-device", git = "https://example.invalid/cuda-oxide", features = ["any"] }
        cuda-core = { path = "../../../cuda-core" }
    """,
    "app/src/lib.rs": "pub const MAJOR: u64 = (env!(\"CARGO_PKG_VERSION_MAJOR\").as_bytes()[0] - b'0') as u64;",
    "app/src/main.rs": "use gpu::sys as _;\nfn main() {}\n"
    + returning("const { my_app::MAJOR * 1000 + maths::VALUE * 10 + seven::seven!() }")
    + returning("maths::id()", "library_id")
    + 'const _: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));',
    "maths/Cargo.toml": manifest(
        "my-maths",
        """[dependencies]
        base = { version = "1", optional = true }
        [features]
        default = ["wrong"]
        wrong = []
        double = ["dep:base", "base?/big"]
        """,
    ),
    "maths/src/lib.rs": """#[cfg(all(feature = "double", not(feature = "wrong")))] pub const VALUE: u64 = 2 * base::N;
        #[cuda_device::kernel] pub fn in_a_library(_value: u32) {}
        pub fn id() -> u64 { __rutile_kernel_in_a_library()[0] }
    """,
    "base/Cargo.toml": '[package]\nname = "base"\n[features]\nbig = []\n[lib]\npath = "it.rs"',
    "base/it.rs": 'pub const N: u64 = if cfg!(feature = "big") { 21 } else { 7 }; pub fn async() {}',
    "seven/Cargo.toml": manifest("seven", '[lib]\nproc-macro = true\n[dependencies]\nbase = { path = "../base" }'),
    "seven/src/lib.rs": """use proc_macro::TokenStream;
        #[proc_macro] pub fn seven(_: TokenStream) -> TokenStream { base::N.to_string().parse().unwrap() }
    """,
    "idle/Cargo.toml": manifest("idle", '[dependencies]\nserde = "1"'),
    "idle/src/lib.rs": "pub use serde::Serialize;",
}


def test_a_workspace(write, tmp_path, compiled):
    app = write(WORKSPACE) / "app"
    build, library = built(app, is_program=True), load_on_host(app / "src/main.rs", tmp_path)
    assert constant_in(build) == library.answer() == 3427
    assert compiled.count("seven") == 1  # for both passes

    [text] = [text for text in build.modules() if re.search(r"define .*__rutile_kernel_in_a_library", text)]
    id_bytes = (library.library_id() & 0xFFFFFFFF).to_bytes(4, "little")
    numbers = [int(number) % 2**128 for number in re.findall(r"(?:i64|i128|inttoptr \(i64) (-?\d{15,})", text)]
    assert any(id_bytes in number.to_bytes(16, "little") for number in numbers)

    compiled.clear()
    write({"app/src/lib.rs": "pub const MAJOR: u64 = 9;"})
    assert constant_in(built(app / "Cargo.toml", is_program=True)) == 9427
    assert [name for name in compiled if name != "idle"] == ["my_app", "my_app"]


def test_what_only_cargo_could_provide_is_named_when_it_is_used(write):
    dependencies = '[dependencies]\nrand-core = "1"\ngone = { path = "gone" }\nidle = { path = "idle" }'
    files = {name: text for name, text in WORKSPACE.items() if name.startswith("idle/")}
    source = "use rand_core::Rng;\nextern crate gone;\nfn f() { idle::f() }"
    error = refusal(write({**files, "Cargo.toml": manifest("a", dependencies), "src/lib.rs": source}))
    assert "takes `gone` from" in str(error)
    error = refusal(write({"src/lib.rs": "use rand_core::Rng;\nuse idle::Serialize;"}))
    assert "takes `rand-core` from a registry" in str(error)
    assert "idle/Cargo.toml takes `serde` from a registry" in str(error)
    assert "`gone`" not in str(error)
    assert error.lines == [1, 2]


def test_a_build_script_matters_only_if_the_source_looks_for_its_work(write):
    files = {"Cargo.toml": manifest("a", "[features]\nfast = []"), "build.rs": "fn main() {}"}
    harmless = returning('const { cfg!(any(unix, feature = "fast", rutile_device)) as u64 }')
    assert constant_in(built(write({**files, "src/lib.rs": harmless}))) == 1
    for source in ("#[cfg(has_avx)] fn f() {}", 'const A: &str = env!("OUT_DIR");', returning('option_env!("N_"); 1')):
        assert "Rutile runs no build scripts" in str(refusal(write({"src/lib.rs": source})))


def test_the_choice_of_target(write):
    files = ["src/lib.rs", "src/part.rs", "src/bin/one.rs", "src/bin/two/main.rs", "tool.rs", "examples/demo.rs"]
    rest = """[[bin]]\nname = "named-tool"\npath = "tool.rs"\nedition = "2021"\nrequired-features = ["extra"]
        [features]\nextra = []\n[dev-dependencies]\nrand = "1"\n[lints.rust]\nunsafe_code = "forbid"\n"""
    folder = write({"Cargo.toml": manifest("a-b", rest), **dict.fromkeys(files, "")})
    assert Package.at(folder).name == "a-b"
    assert root_of(folder, is_program=False).root == str(folder / "src/lib.rs")
    with pytest.raises(rt.CompileError, match=r"several programs: src/bin/one\.rs, src/bin/two/main\.rs, tool\.rs"):
        root_of(folder)
    tool = root_of(folder / "tool.rs")
    assert (tool.name, tool.edition, tool.dependencies["a_b"].edition) == ("named_tool", "2021", "2024")
    assert tool.flags == ('--cfg=feature="extra"', "--forbid=unsafe_code")
    assert "a_b" not in root_of(folder / "src/part.rs").dependencies
    assert list(root_of(folder / "examples/demo.rs").unavailable) == ["rand"]
    write({"Cargo.toml": manifest("a-b", f'default-run = "two"\n{rest}')})
    assert root_of(folder).name == "two"


def test_features_are_unified(write):
    shared = """[features]\ndefault = ["d"]\nd = []\nx = ["weak?/f"]\ny = ["strong/f"]\nz = []
        [dependencies]\nweak = { path = "../leaf", package = "leaf", optional = true }
        strong = { path = "../leaf", package = "leaf", optional = true }"""
    top = """[dependencies]\nleft = { path = "left" }
        shared = { path = "shared", default-features = false, features = ["x"] }
        [target.'cfg(windows)'.dependencies]\nshared = { path = "shared", features = ["z"] }"""
    left = '[dependencies]\nshared = { path = "../shared", default-features = false, features = ["y"] }'
    packages = {"top": top, "top/left": left, "top/shared": shared, "top/leaf": "[features]\nf = []"}
    files = {f"{path}/Cargo.toml": manifest(path.split("/")[-1], rest) for path, rest in packages.items()}
    root = root_of(write(files | {f"{path}/src/lib.rs": "" for path in packages}) / "top", is_program=False)
    crate = root.dependencies["shared"]
    assert crate is root.dependencies["left"].dependencies["shared"]
    assert re.findall(r'"(\w+)"', "".join(crate.flags)) == ["strong", "x", "y"]
    assert "weak" not in crate.dependencies
    assert crate.dependencies["strong"].flags == ('--cfg=feature="f"',)


def test_conditions_on_the_platform():
    holding = ["cfg(unix)", 'cfg(all(not(windows), target_pointer_width = "64",))', "cfg(all())"]
    failing = ["cfg(any())", 'cfg(any(target_arch="nvptx64", all(unix, windows)))', "wasm32-unknown-unknown"]
    assert [condition for condition in holding + failing if is_this_platform(condition, "")] == holding


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[package\n", "is not valid TOML: .*line 1"),
        ("[package]".encode("utf-16"), "is not UTF-8"),
        ('[workspace]\nmembers = ["a", "b"]', r"(?s)has no \[package\].*members: a, b"),
        ("[package]", "`package.name` is missing"),
        (manifest("my app"), "`package.name` must be made of letters"),
        ('[package]\nname = "a"\nedition = 2024', "`package.edition` must be a string"),
        ('[package]\nname = "a"\nversion = "1"', "`package.version` must have three numbers"),
        ('[package]\nname = "a"\nedition.workspace = true', r"no Cargo.toml above it has a \[workspace\]"),
        (manifest("a", "[workspace]\n[dependencies]\nb.workspace = true"), "`workspace.dependencies.b` is missing"),
        (manifest("a", "[dependencies]\nb = 1"), "`dependencies.b` must be a table"),
        (manifest("a", '[dependencies]\na = { path = "." }'), "depends on itself"),
        (manifest("a", '[features]\ndefault = ["fast"]'), "has no feature `fast`"),
        (manifest("a", '[bin]\nname = "b"'), r"must be written as \[\[bin\]\]"),
        (manifest("a", "[target.'cfg(all(unix'.dependencies]\nb = '1'"), "is not a valid condition"),
        (manifest("a"), "has no src/main.rs"),
    ],
)
def test_a_mistake_in_a_manifest(write, text, complaint):
    folder = write({"Cargo.toml": text, "src/lib.rs": ""})
    with pytest.raises(rt.CompileError, match=complaint) as caught:
        root_of(folder, is_program="bin" in complaint or "main" in complaint)
    assert str(folder) in str(caught.value)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("gone.rs", "does not exist"), (".", "is a folder with no Cargo.toml"), ("k.py", "is neither a .rs file nor")],
)
def test_a_path_that_is_no_package(write, name, complaint):
    with pytest.raises(rt.CompileError, match=complaint):
        Package.at(write({"k.py": ""}) / name)
