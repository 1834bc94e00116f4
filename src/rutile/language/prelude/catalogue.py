"""Every stand-in of the prelude. Importing a module registers its own."""

from rutile.language.declare import SUBSTITUTES
from rutile.language.prelude import functions, iterables

__all__ = ["C_FUNCTIONS", "SUBSTITUTES", "iterables"]

C_FUNCTIONS = functions.C_FUNCTIONS
