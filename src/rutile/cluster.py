"""Clusters of blocks, their barrier and their distributed shared memory. These work only in a kernel."""

from rutile.language.cluster import dim, idx, rank, shared, size, sync
from rutile.language.tensor.launch_control import claimed

__all__ = ["claimed", "dim", "idx", "rank", "shared", "size", "sync"]
