"""Help for misspelt names."""

import difflib
from collections.abc import Iterable

_MOST_NAMES_SHOWN = 12


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    public = sorted({candidate for candidate in candidates if not candidate.startswith("_")} - {name})
    matches = [candidate for candidate in public if candidate.lower() == name.lower()]
    matches += difflib.get_close_matches(name, public, n=1)
    return f"did you mean `{matches[0]}`?" if matches else None


def first_names(candidates: Iterable[str]) -> str:
    names = sorted(candidates)
    return ", ".join(names[:_MOST_NAMES_SHOWN] + ["..."] * (len(names) > _MOST_NAMES_SHOWN)) or "none"
