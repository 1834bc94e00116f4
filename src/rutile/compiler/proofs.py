"""The proofs that one program has so far."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from rutile.compiler import pipeline
from rutile.compiler.program import Merged, Program

if TYPE_CHECKING:
    from rutile.prove.proof import Numbers, Proof

_MOST_PROOFS = 128


class Proved(NamedTuple):
    proof: Proof
    entry_limit: int | None  # how far from 0 the entries of validated arrays may be


class Proofs:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Merged, list[Proof]] = {}

    def get(self, merged: Merged, numbers: Numbers) -> Proved:
        """Raises a `SafetyError` if the launch cannot be proved."""
        known = self._known.get(merged, [])
        for proof in known:
            if coverage := proof.cover(numbers):
                return Proved(proof, coverage.entry_limit)
        proof = self._prove(merged, numbers)
        self._known[merged] = [proof, *known[: _MOST_PROOFS - 1]]
        coverage = proof.cover(numbers)
        assert coverage, "a proof assumes only what its own launch meets"
        return Proved(proof, coverage.entry_limit)

    def so_far(self) -> dict[Merged, list[Proof]]:
        return dict(self._known)

    def _prove(self, merged: Merged, numbers: Numbers) -> Proof:
        return pipeline.prove(self._program, merged, numbers)
