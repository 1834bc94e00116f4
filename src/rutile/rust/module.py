"""`rt.rust.load`, and the module that it gives."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

from rutile.devices import selection
from rutile.devices.tracebacks import hides_frames
from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.suggest import did_you_mean
from rutile.rust.building import Package, device_build
from rutile.rust.catalogue import Catalogue
from rutile.rust.generics import GenericKernel
from rutile.rust.kernel import InstanceKernel
from rutile.rust.statics import Static, StaticMemory

_MOST_NAMES_SHOWN = 12


class Module:
    """Compiled Rust, whose kernels and `#[constant]` statics are its attributes, wherever they are declared.

    Brackets take a path too, or an instance of a generic kernel, as in `module["filters::blur<f32, 4>"]`.
    """

    def __init__(self, package: Package) -> None:
        self.__package, self.__build, self.__memory = package, device_build(package), StaticMemory()
        catalogue = self.__catalogue = Catalogue.of(self.__build)
        self.__found: dict[str, Any] = {**catalogue.constants}
        self.__found |= {each.path: each for each in catalogue.instances if not each.data["generics"]}
        self.__found |= {f"{each['module']}::{each['name']}": each for each in catalogue.generics}
        self.__kernel = functools.cache(self.__make_kernel)
        self.__instance = functools.cache(self.__instantiate)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_Module__")):
            raise AttributeError(name)
        try:
            found = self[name]
        except KeyError as error:
            raise AttributeError(error.args[0]) from None
        if isinstance(found, InstanceKernel | GenericKernel):  # a static depends on the current device
            vars(self)[name] = found
        return found

    @hides_frames
    def __getitem__(self, name: str) -> Any:
        if not (isinstance(name, str) and (parts := re.fullmatch(r" *([\w:#]+?)(?:(?:::)?<([^\"\n]*)>)? *", name))):
            raise KeyError(f"a module takes the name of a kernel or a static, not {name!r:.60}")
        found = self.__found[path := self.__path_of(parts[1])]
        if parts[2] is not None:
            if not isinstance(found, Mapping):
                raise KeyError(f"`{parts[1]}` is not generic")
            return self.__instance(path, parts[2])
        if isinstance(found, Static):
            whole = self.__memory.buffer(found, selection.current_device())[: found.size]
            type = self.__catalogue.constant_types[path]
            number = type.innermost.scalar
            return whole.view(number.numpy).reshape(type.extents) if number else whole
        return self.__kernel(path)

    def __paths_of(self, name: str) -> list[str]:
        ending = f"::{name.removeprefix('crate::').replace('r#', '')}"
        found = [path for path in self.__found if f"::{path.replace('r#', '')}".endswith(ending)]
        whole = [path for path in found if ending in (f"::{path}", path[path.index("::") :])]
        return whole if len(whole) == 1 else found

    def __path_of(self, name: str) -> str:
        if len(paths := self.__paths_of(name)) > 1:
            raise KeyError(
                f"`{name}` may be {' or '.join(f'`{path}`' for path in sorted(paths))}: name its path in brackets"
            )
        if not paths:
            hint = did_you_mean(name, dir(self)) or f"it has {self.__listed()}"
            raise KeyError(f"{self.__package.path} has no kernel `{name}`: {hint}")
        return paths[0]

    def __make_kernel(self, path: str) -> InstanceKernel | GenericKernel:
        if isinstance(found := self.__found[path], Mapping):
            return GenericKernel(found, functools.partial(self.__instance, path))
        return InstanceKernel(found, self.__memory)

    def __instantiate(self, path: str, arguments: str) -> InstanceKernel:
        """By compiling the crate again, unless its own code has that instance."""
        key, known = self.__found[path]["key"], self.__catalogue.instances
        own = [
            each
            for each in known
            if each.path == path and _bare(each.data["spelled"]).endswith(f"<{_bare(arguments)}>")
        ]
        if len(own) != 1:
            if device_build(self.__package).digest != self.__build.digest:
                raise CompileError(f"{self.__package.path} has changed since it was loaded", help="load it again")
            built = Catalogue.of(device_build(self.__package, instances=[f"{key}={arguments}"])).instances
            every = [each for each in built if each.path == path]
            own = [each for each in every if each.id not in {other.id for other in known}] or every
        if len(own) != 1:
            raise CompileError(f"`{arguments}` names no one instance of `{path}`", help="spell each type with no alias")
        return InstanceKernel(own[0], self.__memory)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self.__paths_of(name))

    __iter__ = None  # `__getitem__` alone would make it iterable

    def __dir__(self) -> list[str]:
        return sorted({path.rpartition("::")[2].removeprefix("r#") for path in self.__found})

    def __repr__(self) -> str:
        return f"<Module {self.__package.path}: {self.__listed()}>"

    def __listed(self) -> str:
        names = dir(self)
        return ", ".join(names[:_MOST_NAMES_SHOWN] + ["..."] * (len(names) > _MOST_NAMES_SHOWN)) or "none"


def _bare(types: str) -> str:
    """With no spaces, and no paths before names."""
    return re.sub(r"\w+::|\s", "", types)


@hides_frames
def load(path: str | os.PathLike[str]) -> Module:
    """Compiles a `.rs` file, or a Cargo package by its folder or its `Cargo.toml`. It needs rustc, but no GPU."""
    if not (isinstance(path, str | os.PathLike) and isinstance(os.fspath(path), str)):
        raise CompileError(f"`load` takes the path of a .rs file or of a Cargo package, not {path!r:.60}")
    return Module(Package.at(path))
