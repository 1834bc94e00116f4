"""Lets rustc see a file with a line appended, without touching the user's folder."""

import contextlib
import os
from pathlib import Path


def make_shadow(shadow: str, root: str, appended: str) -> None:
    """Makes `shadow` look like `/`, by links, so that every relative path in the source finds what it would have."""
    path = Path(root)
    for step in reversed([path, *path.parents[:-1]]):
        folder = f"{shadow}{step.parent}"
        os.mkdir(folder)
        with contextlib.suppress(PermissionError):  # a folder that may be entered but not listed
            for name in os.listdir(step.parent):
                if name != step.name:
                    os.symlink(os.path.join(step.parent, name), os.path.join(folder, name))
    Path(shadow + root).write_bytes(path.read_bytes() + appended.encode())
