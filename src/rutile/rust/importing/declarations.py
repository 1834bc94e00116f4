"""Finds what `#[kernel]` and `#[constant]` have declared, as the data of a `Catalogue`."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rutile.codegen import llvm
from rutile.rust import llvm_text
from rutile.rust.code import STATIC_PREFIX
from rutile.rust.importing.crates import Crates, Item
from rutile.rust.importing.excerpts import Excerpt
from rutile.rust.importing.types import type_of
from rutile.rust.llvm_text import NAME, Call
from rutile.rust.places import Place

_DECLARES = re.compile(r"call void @rutile_(?:kernel|generic|constant)\(")
_ENTRY = re.compile(rf"@rutile_kernel\(.*, ptr (?:\w+ )*(@{NAME}), i32 ")
_GENERATED = "__rutile_kernel_"


def declarations(crates: Crates) -> dict[str, Any]:
    """Only optimising the functions that declare them makes a kernel's id a constant."""
    excerpt, entries, kept = Excerpt(crates), dict[str, Item](), []
    for module in crates.modules:
        for symbol, text in module.entries.items():
            if text.startswith("define ") and _DECLARES.search(text):
                for entry in (crates.find(module, each) for each in _ENTRY.findall(text)):
                    excerpt.stand_in(entry, name := f"@entry.{len(entries)}")
                    entries[name] = entry
                kept.append(excerpt.add(Item(module, symbol)))
    sources = _sources(crates)
    data: dict[str, Any] = {"instances": [], "generics": [], "constants": {}, "constant_types": {}, "sources": sources}
    simplified = llvm.simplified(excerpt.text(kept))
    variables, instances = llvm_text.variables(simplified), {}
    for line in re.findall(r"(?m)^  (.*call void @rutile_(?:kernel|generic|constant)\(.*)", simplified):
        call = Call.of(line)
        assert call
        arguments = call.arguments
        text = llvm_text.constant_text(variables, *arguments[2 * (call.callee == "@rutile_kernel") :][:2]) or ""
        if call.callee == "@rutile_constant":
            static = excerpt.statics[int(arguments[2].value.removeprefix(f"@{STATIC_PREFIX}"))]
            type = crates.find(crates.modules[0], static.symbol).type
            data["constants"][text], data["constant_types"][text] = static.as_data(), type and type.as_data()
        elif call.callee == "@rutile_generic":
            data["generics"].append(json.loads(text))
        else:
            low, high, _, _, _, most, least = (each.integer or 0 for each in arguments)
            numbers = {"id": f"{low | high << 64:032x}", "most_threads": most, "least_blocks": least}
            instances[low, high] = _instance(crates, entries[arguments[4].value], json.loads(text) | numbers, sources)
    return data | {"instances": [*instances.values()]}


def _sources(crates: Crates) -> dict[str, list[str]]:
    """They are read now, as a kernel may be extracted after they have been edited."""
    sources = {}
    for path in sorted({path for module in crates.modules for path in module.debug.paths() if crates.is_users(path)}):
        with suppress(OSError, UnicodeError):
            sources[path] = Path(path).read_text(encoding="utf-8-sig").split("\n")
    return sources


def _instance(
    crates: Crates, entry: Item, described: dict[str, Any], sources: Mapping[str, list[str]]
) -> dict[str, Any]:
    types, place, spelled = {}, Place("", 0, 0, described["name"]), ""
    for line, callee in _calls(crates, entry):
        if not (node := callee.debug_node):
            continue
        debug = callee.module.debug
        if (declared := debug.declaration(node)).function == "rutile_parameter":
            (parameter,) = debug.items(debug[node]["templateParams"])
            types[int(re.findall(r"i32 (\d+)\)", line)[-1])] = type_of(debug, parameter["type"]).as_data()
        elif declared.function == described["name"].removeprefix("r#"):
            place, spelled = declared, debug[node]["name"]
    return described | {
        "types": [types[at] for at in sorted(types)],
        "spelled": spelled,
        "place": list(place),
        "quote": "".join(sources.get(place.path, [])[place.line - 1 : place.line]),
        "entry": [crates.modules.index(entry.module), entry.symbol],
    }


def _calls(crates: Crates, function: Item) -> Iterator[tuple[str, Item]]:
    """Those that the generated entry makes, each with its line."""
    for line, symbol in re.findall(rf"(?m)^(  .*\b(?:call|invoke) [^@\n]*(@{NAME})\(.*)", function.text):
        callee = crates.find(function.module, symbol)
        yield from _calls(crates, callee) if _GENERATED in symbol else [(line, callee)]
