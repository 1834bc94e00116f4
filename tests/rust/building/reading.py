"""Gets facts out of what a build gives."""

import ctypes
import os
import re

import pytest

import rutile as rt
from rutile.rust.building import Package, device_build, host_library


def returning(expression, name="answer"):
    """A function that stays in the IR."""
    return f'#[unsafe(no_mangle)] pub extern "C" fn {name}() -> u64 {{ {expression} }}\n'


def constant_in(build, name="answer"):
    """What a function of `returning` gives, if that is a constant."""
    return int(re.search(rf"define .*@{name}\(.*\n(?:.*\n)*? *ret i64 (\d+)", "".join(build.modules()))[1])


def source_files(text):
    found = re.findall(r'DIFile\(filename: "(.*?)", directory: "(.*?)"', text)
    paths = [os.path.join(folder, name).encode() for name, folder in found]
    return {re.sub(rb"\\(\w\w)", lambda code: bytes([int(code[1], 16)]), path).decode() for path in paths}


def load_on_host(path, scratch):
    (scratch / "host.so").write_bytes(host_library(Package.at(path)))
    return ctypes.CDLL(str(scratch / "host.so"))


def built(path, **options):
    return device_build(Package.at(path), **options)


def refusal(path, **options):
    with pytest.raises(rt.CompileError) as caught:
        built(path, **options)
    return caught.value
