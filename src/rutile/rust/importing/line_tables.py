"""Debug information for an excerpt: only the places in the user's own files.

Other functions have none, so once they are inlined their instructions belong to the user's call.
"""

import os
import re

from rutile.codegen.writer import quoted
from rutile.rust.places import Place


class LineTables:
    def __init__(self) -> None:
        self._nodes: dict[str, str] = {}
        file = self._file("excerpt")
        self._unit = self._node(
            f"distinct !DICompileUnit(language: DW_LANG_Rust, file: {file}, emissionKind: LineTablesOnly)"
        )
        self._version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
        self.functions: dict[str, list[Place]] = {}  # each one's own place, and then all those within it

    def function(self, place: Place) -> str:
        name = quoted(re.sub(r"^\{closure.*", "a closure", place.function).encode())
        node = self._node(
            f'distinct !DISubprogram(name: {name}, linkageName: "{len(self._nodes)}", file: {self._file(place.path)}, '
            f"line: {place.line}, type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, "
            f"unit: {self._unit})"
        )
        self.functions[node] = [place]
        return node

    def location(self, function: str, place: Place) -> str:
        self.functions[function].append(place)
        scope = self._node(f"!DILexicalBlockFile(scope: {function}, file: {self._file(place.path)}, discriminator: 0)")
        return self._node(f"!DILocation(line: {place.line}, column: {place.column}, scope: {scope})")

    def _file(self, path: str) -> str:
        return self._node(f'!DIFile(filename: {quoted(os.fsencode(path))}, directory: "")')

    def _node(self, text: str) -> str:
        return self._nodes.setdefault(text, f"!{len(self._nodes)}")

    def __str__(self) -> str:
        rows = [f"!llvm.dbg.cu = !{{{self._unit}}}", f"!llvm.module.flags = !{{{self._version}}}"]
        return "\n".join([*rows, *(f"{name} = {text}" for text, name in self._nodes.items())])
