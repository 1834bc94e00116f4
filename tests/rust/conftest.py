"""Every test has a cache of its own, which starts with Rutile's crates in it, so that they are built only once."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Changing the source each time makes a real build, which reads every entry that one needs.
_BUILD_ANYTHING = """
import sys
from rutile.rust.building import Package, device_build

device_build(Package.at(sys.argv[1])).core()
"""


def _link(entries, cache):
    folder = Path(cache, "rutile-entries")
    folder.mkdir(parents=True, exist_ok=True)
    for entry in entries:
        if not os.path.lexists(folder / entry.name):
            (folder / entry.name).symlink_to(entry)


@pytest.fixture(autouse=True, scope="session")
def crate_entries(_cache_of_the_session, pytestconfig, tmp_path_factory):
    """They are kept in pytest's own cache, for the other workers and for later runs."""
    kept = pytestconfig.cache.mkdir("rust") if hasattr(pytestconfig, "cache") else tmp_path_factory.mktemp("rust")
    source = tmp_path_factory.mktemp("source") / "empty.rs"
    source.write_text(f"// {os.urandom(8).hex()}\n")
    with open(kept / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # If this fails, as it does without rustc, the tests say why.
        environment = {**os.environ, "RUTILE_CACHE_DIR": str(kept)}
        subprocess.run([sys.executable, "-c", _BUILD_ANYTHING, source], env=environment, capture_output=True)
        used_since = source.stat().st_mtime_ns
        entries = [entry for entry in kept.glob("rutile-entries/*.rutile") if entry.stat().st_mtime_ns >= used_since]
    _link(entries, os.environ["RUTILE_CACHE_DIR"])
    return entries


@pytest.fixture(autouse=True)
def _start_with_the_crates(crate_entries, cache_folder):
    _link(crate_entries, cache_folder)
