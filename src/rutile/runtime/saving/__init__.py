"""Writes a compiled kernel to a file, and makes a `Kernel` from one. docs/saving.md specifies the format.

Every later release must load what this one saves. So the file has a schema of its own (`schema.py`), which is mapped to
the compiler's classes field by field, and the calling convention of the code in it is part of its version. To change
either, add a version, and keep the reader and the sample of each earlier one.
"""
