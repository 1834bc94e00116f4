"""Reads a module's debug information."""

import os
import re

from rutile.rust.llvm_text import unescaped
from rutile.rust.places import Place

Node = dict[str, str]

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')


class DebugInfo:
    def __init__(self, module: str) -> None:
        self._texts: dict[str, str] = dict(re.findall(r"(?m)^(!\d+) = (?:distinct )?(.*)", module))
        self._nodes: dict[str, Node] = {}

    def __getitem__(self, reference: str) -> Node:
        """Its fields, and its class as `is`."""
        if (node := self._nodes.get(reference)) is None:
            text = self._texts[reference]
            fields = {
                name: os.fsdecode(unescaped(value[1:-1])) if value.startswith('"') else value
                for name, value in _FIELD.findall(text)
            }
            node = self._nodes[reference] = {"is": text[1:].partition("(")[0], **fields}
        return node

    def items(self, reference: str | None) -> list[Node]:
        """Of a list."""
        return [self[each] for each in re.findall(r"!\d+", self._texts[reference])] if reference else []

    def paths(self) -> set[str]:
        return {self._path(reference) for reference, text in self._texts.items() if text.startswith("!DIFile(")}

    def _path(self, file: str) -> str:
        return os.path.normpath(os.path.join(self[file]["directory"], self[file]["filename"]))

    def declaration(self, reference: str) -> Place:
        """Of a function or a static."""
        node = self[self[reference].get("var", reference)]
        return Place(self._path(node["file"]), int(node.get("line", 0)), 0, node.get("name", "").partition("<")[0])

    def places(self, location: str | None) -> list[Place]:
        """The place, and then each call that it was inlined at."""
        chain = []
        while location:
            node = self[location]
            scope = function = self[node["scope"]]
            while function["is"] != "DISubprogram":
                function = self[function["scope"]]
            line, column = int(node.get("line", 0)), int(node.get("column", 0))
            chain.append(Place(self._path(scope["file"]), line, column, function["name"]))
            location = node.get("inlinedAt")
        return chain
