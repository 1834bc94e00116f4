"""Whether the `[target.…]` section of a manifest is for this machine."""

import re

from rutile.diagnostics.errors import CompileError
from rutile.rust.building.toolchain import toolchain


def is_this_platform(platform: str | None, manifest: str) -> bool:
    """`platform` is a triple, or `cfg(…)`. Kernels are compiled for the host too, so both passes get one answer."""
    if platform is None:
        return True
    tools = toolchain()
    if not platform.startswith("cfg("):
        return platform == tools.host
    words = [re.sub(r"\s*=\s*", "=", word) for word in re.findall(r'\w+\s*=\s*"[^"]*"|\w+|\S', platform)]

    def evaluate() -> bool:
        word = words.pop(0)
        if words[:1] != ["("]:
            return word == "true" or word in tools.configuration.splitlines()
        parts = []
        while words.pop(0) in "(," and words[0] != ")":
            parts.append(evaluate())
            if words[0] == ")":
                break
        words.pop(0)
        return {"cfg": all(parts), "all": all(parts), "any": any(parts), "not": not any(parts)}[word]

    try:
        return evaluate()
    except LookupError:
        raise CompileError(f"{manifest}: `target.{platform}` is not a valid condition") from None
