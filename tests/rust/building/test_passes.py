import ctypes
import re
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm

from rutile.rust.building import libcore
from tests.rust.building.reading import built, constant_in, load_on_host, returning, source_files

PROGRAM = """\ufeff#![forbid(unused_must_use)]
mod near;
#[path = "../far away.rs"]
mod far;

#[unsafe(no_mangle)]
extern "C" fn file_name() -> *const u8 { concat!(file!(), "|", include_str!("../note.txt"), "\\0").as_ptr() }
#[unsafe(no_mangle)]
extern "C" fn catches() -> bool { std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(0))).is_err() }
#[unsafe(no_mangle)]
extern "C" fn answer() -> u64 { const { near::ONE + far::TEN + if cfg!(rutile_device) { 100 } else { 200 } } }

fn main() { let idle = 0; }
// the last line has no end""".replace("\n", "\r\n")


def test_both_passes_of_a_program_at_once(write, tmp_path, capsys):
    folder = write(
        {
            "app/2 main.rs": PROGRAM,
            "app/near.rs": "pub const ONE: u64 = 1;",
            "far away.rs": "pub const TEN: u64 = 10;",
            "note.txt": "noted",
            "app/rust-toolchain.toml": '[toolchain]\nchannel = "nightly-2020-01-01"\n',
        }
    )
    root, before = folder / "app/2 main.rs", sorted(folder.rglob("*"))
    with ThreadPoolExecutor() as pool:
        device, host = pool.submit(built, root, is_program=True), pool.submit(load_on_host, root, tmp_path)
    build, library = device.result(), host.result()

    assert (constant_in(build), library.answer()) == (111, 211)
    assert ctypes.CFUNCTYPE(ctypes.c_char_p)(("file_name", library))().decode() == f"{root}|noted"
    assert ctypes.CFUNCTYPE(ctypes.c_bool)(("catches", library))()
    assert str(root) in source_files(build.modules()[0])
    assert "shadow" not in build.modules()[0]
    assert b"libstd-" not in (tmp_path / "host.so").read_bytes()
    assert libcore._section((tmp_path / "host.so").read_bytes(), b".debug_info") is None
    assert sorted(folder.rglob("*")) == before
    assert root.read_bytes() == PROGRAM.encode()

    warnings = capsys.readouterr().err
    assert warnings.count("unused variable: `idle`") == 1
    assert f"{root}:13:" in warnings

    write({"far away.rs": "pub const TEN: u64 = 20;"})
    assert constant_in(built(root, is_program=True)) == 121


def test_a_crowded_folder_is_shadowed_in_full_only_if_need_be(write, compiled):
    files = {"k.rs": f"mod part;\nfn main() {{}}\n{returning('part::N')}", "part.rs": "pub const N: u64 = 1;"}
    root = write(files | {f"sample{number}.txt": str(number) for number in range(120)}) / "k.rs"
    assert (constant_in(built(root, is_program=True)), compiled.count("k")) == (1, 1)
    write({"part.rs": 'pub const N: u64 = include!("sample77.txt");'})
    assert (constant_in(built(root, is_program=True)), compiled.count("k")) == (77, 3)


def test_kernels_load_quietly_from_a_file_with_main(write, capsys):
    source = "#![deny(warnings, unused)]\nuse std::fmt::Write;\nfn main() { String::new().write_char('a').unwrap() }\n"
    assert constant_in(built(write({"k.rs": source + returning(5)}) / "k.rs")) == 5
    assert capsys.readouterr().err == ""


def test_the_modules_and_core_hold_all_that_device_code_calls(write):
    source = """#![no_std]
    pub fn work(x: &mut [u32], text: &str) -> usize {
        x.sort_unstable();
        (0..x.len()).map(|i| x[i] as usize).sum::<usize>() + text.chars().count() + x.first().map_or(0, |_| 1)
    }
    pub fn lane() -> u32 { cuda_device::thread::threadIdx_x() }
    """
    build = built(write({"core.rs": source}) / "core.rs")
    modules = build.modules()
    for text in modules:
        llvm.parse_assembly(text, llvm.create_context()).verify()
    defined = set(re.findall(r"(?m)^define .*?@(\S+?)\(", "".join([*modules, build.core()])))
    needed = set(re.findall(r"(?m)^declare .*?@(_[RZ]\S+?)\(", modules[0]))
    assert needed
    assert needed <= defined
    assert any(path.startswith(f"{build.own_folder}cuda-device/") for path in source_files("".join(modules)))


def test_instances_reach_macros_and_the_digest(write, monkeypatch):
    monkeypatch.setenv("RUTILE_INSTANCES", "left over from elsewhere")
    path = write({"k.rs": returning('const { env!("RUTILE_INSTANCES").len() as u64 }')}) / "k.rs"
    plain, asked = built(path), built(path, instances=["a=f32", "b=4"])
    assert (constant_in(plain), constant_in(asked)) == (0, len("a=f32\nb=4"))
    assert plain.digest != asked.digest
