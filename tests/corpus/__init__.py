"""Correct kernels in the idioms of CUDA and Numba programmers, to measure the race prover's false alarms.

All but `cooperative` and `structures` were written without sight of the prover. Do not reword one to get it proved.
Each is free of races whatever its arrays hold, given sensible sizes and what `Distinct` and `Ascending` promise. A
barrier is marked `# needed` if taking out that one line makes the example of every kernel that reaches it race. A
helper that holds a barrier stays in its callers' module, where `twins` looks for it.
"""

import importlib

from tests.corpus.cases import Case, Example, examples_in
from tests.corpus.mutation import twins

__all__ = ["EXAMPLES", "UNPROVED", "Case", "Example", "twins"]

_FAMILIES = [
    "elementwise",
    "stencils",
    "convolutions",
    "transposes",
    "reductions",
    "scans",
    "transforms",
    "matmul",
    "solvers",
    "particles",
    "sorts",
    "normalisation",
    "transformers",
    "sparse",
    "graphs",
    "counting",
    "queues",
    "cooperative",
    "structures",
]

EXAMPLES: dict[str, Example] = {
    name: example
    for family in _FAMILIES
    for name, example in examples_in(vars(importlib.import_module(f"tests.corpus.{family}"))).items()
}

UNPROVED = {
    "rank_sort": "its index is a count of the smaller elements",
    "merge_by_rank": "its index comes from a binary search",
}
"""The false alarms."""
