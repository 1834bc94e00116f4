import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

import rutile as rt
from rutile.compiler import cache
from tests.support import run_python

KIB = 1024


def entries(folder):
    return sorted(folder.glob("*/*.rutile"))


def drafts(folder):
    return sorted(folder.glob("*/drafts/*"))


def stored(name, value):
    cache.put(key := cache.key("test", name), value)
    return key


def test_a_value_comes_back_only_for_its_own_key():
    cache.put_json(cache.key("test", "ab", 1), {"block": (32, 8), "big": 2**70})
    assert cache.get_json(cache.key("test", "ab", 1)) == {"block": [32, 8], "big": 2**70}
    for other in ("other", "ab", 1), ("test", "a", "b", 1), ("test", "ab", "1"), ("test", "ab", True), ("test", "ab"):
        assert cache.get_json(cache.key(*other)) is None


def test_any_damage_is_a_miss_and_is_mended(cache_folder):
    key = stored("damaged", b"a value")
    (path,) = entries(cache_folder)
    sound = path.read_bytes()
    number = int.from_bytes(sound)
    flipped = [(number ^ 1 << bit).to_bytes(len(sound)) for bit in range(8 * len(sound))]
    for damaged in [*flipped, *(sound[:end] for end in range(len(sound))), sound + b"\0", bytes(len(sound))]:
        path.write_bytes(damaged)
        assert cache.get(key) is None
    cache.put(key, b"a value")
    assert cache.get(key) == b"a value"


def test_an_entry_under_another_name_is_a_miss(cache_folder):
    keys = stored("first", b"1"), stored("second", b"2")
    shutil.copy(*entries(cache_folder))
    assert [cache.get(key) for key in keys] in ([b"1", None], [None, b"2"])


def test_the_least_recently_used_go_and_nothing_else(cache_folder, monkeypatch):
    monkeypatch.setenv("RUTILE_CACHE_MB", "0.25")
    favourite, first = stored("favourite", bytes(20 * KIB)), stored("first", bytes(20 * KIB))
    own = entries(cache_folder)[0].parent
    foreign = [cache_folder / f"{'0' * 64}.rutile", own / "notes.txt", own / ("0" * 64), own / "drafts" / "a.rutile"]
    for path in foreign:
        path.write_bytes(bytes(300 * KIB))
        os.utime(path, (0, 0))
    for number in range(40):
        for path in entries(cache_folder):  # the clock of a file system may tick slowly
            os.utime(path, (path.stat().st_mtime - 1,) * 2)
        assert cache.get(favourite)
        last = stored(number, bytes(20 * KIB))
        assert sum(path.stat().st_size for path in entries(cache_folder)) <= 256 * KIB
    assert len(entries(cache_folder)) >= 8
    assert cache.get(last)
    assert cache.get(first) is None
    assert cache.get(stored("too large", bytes(256 * KIB))) is None
    assert all(path.exists() for path in foreign)


@pytest.mark.parametrize("loses_tally", [False, True])
def test_a_lower_limit_holds_from_the_next_write(cache_folder, monkeypatch, loses_tally):
    for number in range(20):
        stored(number, bytes(50 * KIB))
    if loses_tally:
        next(cache_folder.glob("*/tally")).unlink()
    monkeypatch.setenv("RUTILE_CACHE_MB", "0.25")
    stored("next", b"1")
    assert 100 * KIB < sum(path.stat().st_size for path in entries(cache_folder)) <= 256 * KIB


def test_a_limit_of_zero_reads_and_writes_nothing(cache_folder, monkeypatch):
    stored("before", b"1")
    monkeypatch.setenv("RUTILE_CACHE_MB", "0")
    stored("after", b"2")
    assert cache.get(cache.key("test", "before")) is None
    assert len(entries(cache_folder)) == 1


@pytest.mark.parametrize("setting", ["2GB", "-1", "nan", "inf"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, setting):
    monkeypatch.setenv("RUTILE_CACHE_MB", setting)
    with pytest.raises(rt.Error, match=f"RUTILE_CACHE_MB is '{setting}', but it must be a number of megabytes"):
        cache.key("test")


@pytest.mark.parametrize(("variable", "inside"), [("HOME", ".cache/rutile"), ("XDG_CACHE_HOME", "rutile")])
def test_the_default_folder_is_the_users_and_private(tmp_path, monkeypatch, variable, inside):
    monkeypatch.delenv("RUTILE_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    stored("private", b"1")
    assert len(entries(folder := tmp_path / inside)) == 1
    assert {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]} == {0o600, 0o700}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_entry_is_a_miss(cache_folder):
    key = stored("given away", b"1")
    os.chown(*entries(cache_folder), 12345, -1)
    assert cache.get(key) is None


def test_a_relative_folder_stays_where_it_first_was(tmp_path, monkeypatch):
    monkeypatch.setenv("RUTILE_CACHE_DIR", "mon cache à moi")
    monkeypatch.chdir(tmp_path)
    key = stored("here", b"1")
    monkeypatch.chdir(tmp_path / "mon cache à moi")
    assert cache.get(key) == b"1"


def test_the_folder_may_vanish_or_be_impossible(cache_folder):
    key = stored("vanishes", b"1")
    shutil.rmtree(cache_folder)
    assert cache.get(key) is None
    assert cache.get(stored("vanishes", b"1")) == b"1"
    shutil.rmtree(cache_folder)
    cache_folder.write_text("a file")
    assert cache.get(stored("vanishes", b"1")) is None
    assert cache_folder.read_text() == "a file"


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
def test_a_read_only_folder_still_serves(cache_folder):
    key = stored("old", b"1")
    for path in [cache_folder, *cache_folder.rglob("*")]:
        path.chmod(0o500)
    assert cache.get(stored("new", b"2")) is None
    assert cache.get(key) == b"1"


CUT_SHORT = """
import resource, signal
from rutile.compiler import cache

key = cache.key("test", "cut short")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
cache.put(key, bytes(5000))
print("survived a full disk", flush=True)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
cache.put(key, bytes(5000))
"""


def test_a_write_that_fails_or_is_killed_halfway_leaves_the_old_value(cache_folder):
    key = stored("cut short", b"old")
    result = run_python("-B", "-c", CUT_SHORT)
    assert (result.stdout, result.returncode) == ("survived a full disk\n", -signal.SIGXFSZ)
    assert cache.get(key) == b"old"
    (leftover,) = drafts(cache_folder)
    stored("while its writer may be alive", b"1")
    assert leftover.stat().st_size == 1000
    os.utime(leftover, (time.time() - 3600,) * 2)
    stored("later", b"1")
    assert not drafts(cache_folder)


CHURN = """
import itertools, random
from rutile.compiler import cache

hits = 0
for turn in itertools.count():
    number = random.randrange(60)
    key, value = cache.key("test", number), bytes([number]) * 30_000
    assert (found := cache.get(key)) in (None, value)
    hits += bool(found)
    cache.put(key, value)
    if turn == 300:
        print(hits, flush=True)
"""


def test_processes_write_evict_and_are_killed_at_once(cache_folder):
    environment = os.environ | {"RUTILE_CACHE_MB": "1"}
    start = {"env": environment, "cwd": Path(rt.__file__).parents[1], "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", CHURN], **start) for _ in range(3)]
    try:
        hits = [process.stdout.readline() for process in processes]
    finally:
        for process in processes:
            process.kill()
            process.communicate()
    assert [process.returncode for process in processes] == [-signal.SIGKILL] * 3
    assert min(map(int, hits)) > 0
    found = {number: value for number in range(60) if (value := cache.get(cache.key("test", number)))}
    assert all(value == bytes([number]) * 30_000 for number, value in found.items())
    assert len(found) == len(entries(cache_folder)) < 50
