"""Every stand-in of the prelude. Importing a module registers its own."""

from rutile.language.declare import SUBSTITUTES
from rutile.language.prelude import (
    complex_math,
    functions,
    iterables,
    iterators,
    methods,
    numpy_reductions,
    sums,
    words,
)

__all__ = [
    "C_FUNCTIONS",
    "SUBSTITUTES",
    "complex_math",
    "iterables",
    "iterators",
    "methods",
    "numpy_reductions",
    "sums",
    "words",
]

C_FUNCTIONS = functions.C_FUNCTIONS
