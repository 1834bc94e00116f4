"""The options of a Rust kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from rutile.diagnostics.errors import LaunchError
from rutile.ir.ops import Dim3
from rutile.runtime.options import OptionNames, Options, checked_shared_bytes, padded, within_bounds


class RustOptionNames(OptionNames, total=False):
    shared_bytes: int | None


@dataclass(frozen=True)
class RustOptions(Options):
    shared_bytes: int | None = None
    most_threads: int | None = None  # by `#[launch_bounds]`

    @classmethod
    def declared(cls, described: Mapping[str, Any]) -> Self:
        """What the kernel's attributes say."""
        contract = described["contract"] or {}
        return cls(
            block=contract.get("block") and tuple(contract["block"]),
            cluster=padded(described["cluster"] or ()),
            min_blocks=described.get("least_blocks") or None,
            shared_bytes=(contract.get("dynamic_shared") or [None])[0],
            most_threads=described.get("most_threads") or None,
        )

    def changed(self, changes: Mapping[str, Any], described: Mapping[str, Any]) -> Self:
        others: Any = {name: value for name, value in changes.items() if name != "shared_bytes"}
        options = cast(Self, self.updated(others, ["shared_bytes"]))
        if (cluster := described["cluster"]) and options.cluster != tuple(cluster):
            raise LaunchError(f"`{described['name']}` has `#[cluster_launch{tuple(cluster)}]`, which cannot change")
        return replace(options, shared_bytes=checked_shared_bytes(changes.get("shared_bytes", self.shared_bytes)))

    def block_for(self, rank: int) -> Dim3:
        return self.block or within_bounds(super().block_for(rank), rank, self.most_threads)
