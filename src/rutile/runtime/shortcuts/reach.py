"""What may differ among the launches that one shortcut takes."""

import enum


class Reach(enum.Enum):
    ADDRESSES = enum.auto()  # and the scalars that the proof does not read
    SCALARS = enum.auto()  # any of them too
    SHAPES = enum.auto()  # and the grid. It is called with that, the tuple of positional arguments, and the keywords.
