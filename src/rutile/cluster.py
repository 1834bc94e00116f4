"""Clusters of blocks, their barrier and their distributed shared memory. These work only in a kernel."""

from rutile.language.cluster import dim, idx, rank, shared, size, sync

__all__ = ["dim", "idx", "rank", "shared", "size", "sync"]
