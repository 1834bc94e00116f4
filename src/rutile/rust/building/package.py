"""What the user names: a Rust file, or a Cargo package."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from rutile.diagnostics.errors import CompileError
from rutile.rust.building.crate import Crate, own_crates


@dataclass(frozen=True)
class Package:
    name: str
    root: str

    @staticmethod
    def at(path: str | os.PathLike[str]) -> Package:
        path = os.path.abspath(path)
        if not os.path.isfile(path):
            raise CompileError(f"{path} does not exist")
        return Package(re.sub(r"\W", "_", os.path.splitext(os.path.basename(path))[0]), path)

    def crate(self, *, is_program: bool) -> Crate:
        return Crate(self.name, self.root, dependencies=own_crates())
