"""The pipeline from a Python function to machine code, and what a launch must know about the result."""

import time

IMPORTED_AT = time.time_ns()
"""For the cache, which is imported later and must notice any edit to Rutile's source since."""
