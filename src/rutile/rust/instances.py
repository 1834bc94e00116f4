"""One kernel, with a type for each of its generic parameters."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from rutile.codegen.abi import Tuning
from rutile.diagnostics.errors import CompileError, locate
from rutile.diagnostics.span import Span
from rutile.runtime.options import padded
from rutile.rust.code import Code
from rutile.rust.leaves import Leaf, Parameter, leaves_of
from rutile.rust.places import Place, Sources
from rutile.rust.rust_types import RustType
from rutile.rust.statics import Static


class Instance:
    def __init__(self, data: Mapping[str, Any], extract: Callable[[Instance], Code]) -> None:
        """`data` is what `#[kernel]` says of it, with what `importing/declarations.py` adds."""
        self.data, self._extract = data, extract
        self.id = int(data["id"], 16)
        self.name: str = data["name"]
        self.path = f"{data['module']}::{self.name}"
        self.is_unsafe: bool = data["unsafe"]
        self.contract: Mapping[str, Any] = data["contract"] or {}
        self.cluster = padded(data["cluster"] or ())
        self.most_threads: int | None = data["most_threads"] or None
        self.tuning = Tuning(fma=True, fast_math=False, min_blocks=data["least_blocks"] or None)
        self.parameters = [
            Parameter(each["name"], RustType.from_data(type))
            for each, type in zip(data["parameters"], data["types"], strict=True)
        ]

    @functools.cached_property
    def span(self) -> Span:
        place = Place(*self.data["place"])
        return Sources({place.path: {str(place.line): self.data["quote"]}}).span(place)

    @functools.cached_property
    def leaves(self) -> list[Leaf]:
        """Raises if no launch could pass its parameters."""
        try:
            return leaves_of(self.parameters, is_unsafe=self.is_unsafe)
        except CompileError as error:
            locate(error, self.span)
            raise

    @functools.cached_property
    def code(self) -> Code:
        return self._extract(self)

    @property
    def statics(self) -> list[Static]:
        """Those that a launch passes, after the other arrays."""
        return [static for static in self.code.statics if not static.is_shared]

    @functools.cached_property
    def index_axes(self) -> int:
        """The indices that it writes by are unique only if a launch extends along no more axes."""
        return min(map(int, re.findall(r"@rutile_limit_axes\(i32 [a-z ]*(\d)\)", self.code.for_gpu)), default=3)

    def __repr__(self) -> str:
        return f"<Instance of {self.path}>"
