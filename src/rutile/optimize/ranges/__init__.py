"""Relates a kernel's integers to each other and to the launch's numbers, in one walk over its ops.

Only branches and loops give facts. A check gives none, as a thread may go on after it fails.
"""

from rutile.optimize.ranges.walk import Walk, analyse

__all__ = ["Walk", "analyse"]
