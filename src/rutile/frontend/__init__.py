"""Python source and argument types to IR.

The front end is an interpreter that runs the kernel on `values.Value`s: what is known now is computed now, and the rest
becomes IR. Every call is inlined.
"""
