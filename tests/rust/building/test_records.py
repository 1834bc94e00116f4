import os
import subprocess

import pytest

import rutile as rt
from rutile.rust.building import builder
from rutile.rust.building.crate import own_crates
from rutile.rust.building.records import Record
from tests.rust.building.reading import built, constant_in, returning
from tests.support import run_python

FILES = {
    "k.rs": "mod part;\n"
    + returning('const { part::N + include_bytes!("data").len() as u64 + SET }')
    + 'const SET: u64 = if option_env!("RUTILE_TEST_SET").is_some() { 1000 } else { 0 };',
    "part.rs": "pub const N: u64 = 10;",
    "data": "a",
}


def own_entries(cache_folder):
    """Not the crates, which other tests share."""
    return [entry for entry in cache_folder.glob("rutile-entries/*.rutile") if not entry.is_symlink()]


def test_every_input_is_seen_to_change(write, compiled, monkeypatch):
    folder = write(FILES)
    assert constant_in(first := built(folder / "k.rs")) == 11
    compiled.clear()
    write(FILES)
    assert built(folder / "k.rs").digest == first.digest
    assert compiled == []

    saved = (folder / "part.rs").stat()
    write({"part.rs": "pub const N: u64 = 20;"})
    os.utime(folder / "part.rs", ns=(saved.st_atime_ns, saved.st_mtime_ns))
    assert constant_in(built(folder / "k.rs")) == 21
    write({"data": "abc"})
    assert constant_in(built(folder / "k.rs")) == 23
    monkeypatch.setenv("RUTILE_TEST_SET", "")
    assert constant_in(built(folder / "k.rs")) == 1023
    assert compiled == ["k"] * 3


def test_a_later_process_starts_no_other(write):
    path = write(FILES) / "k.rs"
    script = """if True:
        import os, sys, rutile
        assert not any(name.startswith("rutile.rust.building") for name in sys.modules)
        from rutile.rust.building import Package, device_build
        sys.addaudithook(lambda event, arguments: event == "subprocess.Popen" and print(arguments[1]))
        build = device_build(Package.at(sys.argv[1]))
        print(build.digest, len(build.modules()), "llvmlite.binding" in sys.modules)
    """
    digest = built(path).digest
    done = run_python("-c", script, path)
    assert done.stdout == f"{digest} 2 False\n", done.stderr


def test_damage_is_a_miss(write, cache_folder, compiled):
    path = write(FILES) / "k.rs"
    digest = built(path).digest
    for entry in own_entries(cache_folder):
        entry.write_bytes(entry.read_bytes()[:-1])
    compiled.clear()
    assert built(path).digest == digest
    assert compiled == ["k"]


def test_evicted_ir_is_made_again_unless_the_source_has_changed(write, cache_folder):
    def found_and_then_evicted():
        build = built(path)
        next(entry for entry in own_entries(cache_folder) if b"@answer(" in entry.read_bytes()).unlink()
        return build

    path = write(FILES) / "k.rs"
    built(path)
    assert constant_in(found_and_then_evicted()) == 11
    build = found_and_then_evicted()
    write({"data": "abc"})
    with pytest.raises(rt.CompileError, match="has changed since it was loaded"):
        build.modules()


def test_an_edit_during_a_build_is_not_recorded(write, monkeypatch):
    def run_and_edit(command, **options):
        done = run(command, **options)
        if "--crate-name=k" in command:
            write({"part.rs": "pub const N: u64 = 20;"})
        return done

    path, run = write(FILES) / "k.rs", subprocess.run
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", run_and_edit)
        assert constant_in(built(path)) == 11
    assert constant_in(built(path)) == 21


def test_without_a_cache_a_process_keeps_the_crates(write, monkeypatch, cache_folder, compiled):
    built(write({"first.rs": ""}) / "first.rs")
    before = own_entries(cache_folder)
    monkeypatch.setenv("RUTILE_CACHE_MB", "0")
    compiled.clear()
    assert [constant_in(built(write(FILES) / "k.rs")) for _ in range(2)] == [11, 11]
    assert compiled == ["k", "k"]
    assert own_entries(cache_folder) == before


def test_a_crate_of_ours_that_is_lost_is_built_again_alone(write, monkeypatch, cache_folder, compiled):
    monkeypatch.setattr(builder, "_own", {})
    built(write({"first.rs": ""}) / "first.rs")
    records = [each.record for each in builder._own.values()]
    [library] = {record.outputs["link"] for record in records if own_crates()["cuda_async"].root in record.files}
    (cache_folder / "rutile-entries" / f"{library}.rutile").unlink()
    builder._own.clear()
    compiled.clear()
    assert constant_in(built(write(FILES) / "k.rs")) == 11
    assert compiled == ["cuda_async", "k"]  # it came out the same, so what depends on it stands


def test_no_value_of_a_variable_is_stored():
    assert "hunter2" not in repr(Record.of([], ["TOKEN"], {"TOKEN": "hunter2"}, {}))
