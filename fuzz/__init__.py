"""Looks for kernels that the prover accepts and the sanitizer finds unsafe. Run it with `python -m fuzz`."""

from fuzz.trial import OUTCOMES, Finding, findings

__all__ = ["OUTCOMES", "Finding", "findings"]
