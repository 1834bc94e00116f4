"""Lets rustc see a file with a line appended, without touching the user's folder."""

import contextlib
import os
from pathlib import Path

_MOST_LINKS = 100  # in one folder, of a shadow that need not be whole


def make_shadow(shadow: str, root: str, appended: str, *, must_be_whole: bool) -> bool:
    """Makes `shadow` look like `/`, by links, so that every relative path in the source finds what it would have.

    Of a large folder it may link only what the root file mentions. It says whether it has left nothing out.
    """
    path, is_whole = Path(root), True
    source = path.read_bytes()
    for step in reversed([path, *path.parents[:-1]]):
        folder = f"{shadow}{step.parent}"
        os.mkdir(folder)
        with contextlib.suppress(PermissionError):  # a folder that may be entered but not listed
            names = os.listdir(step.parent)
            if len(names) > _MOST_LINKS and not must_be_whole:
                names, is_whole = [name for name in names if os.fsencode(name.removesuffix(".rs")) in source], False
            for name in names:
                if name != step.name:
                    os.symlink(os.path.join(step.parent, name), os.path.join(folder, name))
    Path(shadow + root).write_bytes(source + appended.encode())
    return is_whole
