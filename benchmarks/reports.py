"""What the benchmarks' commands share: figures as JSON, tables in Markdown, and their places in the manual."""

import argparse
import json
import platform
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"

Figures = dict[str, Any]


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """A table whose columns hold numbers, but for the first `labels`."""
    rule = ["---"] * labels + ["--:"] * (len(head) - labels)
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [head, rule, *rows])


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    return model[1] if model else platform.machine()


def card() -> str:
    import torch

    if not torch.cuda.is_available():
        sys.exit("This benchmark needs an NVIDIA GPU.")
    return torch.cuda.get_device_name()


def write_section(name: str, text: str) -> None:
    marked = rf"(?s)(?<=<!-- {name} -->\n).*(?=<!-- end of {name} -->)"
    page, count = re.subn(marked, lambda _: text + "\n", PAGE.read_text(encoding="utf-8"))
    if not count:
        sys.exit(f"{PAGE} has no markers for the table `{name}`.")
    PAGE.write_text(page, encoding="utf-8")


class Command(argparse.ArgumentParser):
    """Measures or loads figures, prints their table, and saves or publishes them."""

    def __init__(self, name: str, description: str, program: str | None = None) -> None:
        super().__init__(prog=f"python -m {program or f'benchmarks.{name}'}", description=description)
        self.name, self.file = name, f"{name}.json"
        source = self.add_mutually_exclusive_group()
        source.add_argument("--save", type=Path, metavar="FOLDER", help=f"keep the raw figures there, as {self.file}")
        source.add_argument("--load", type=Path, metavar="FOLDER", help="measure nothing, and show the saved figures")
        self.add_argument("--write", action="store_true", help=f"put the table into docs/{PAGE.name}")

    def run(
        self,
        measure: Callable[[argparse.Namespace], Figures],
        table: Callable[[Figures], str],
        before_writing: Callable[[Figures], None] = lambda _: None,
    ) -> None:
        options = self.parse_args()
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
        try:
            figures = json.loads((options.load / self.file).read_bytes()) if options.load else measure(options)
        except (ModuleNotFoundError, FileNotFoundError) as missing:
            sys.exit(f"{self.prog}: {missing}. docs/{PAGE.name} says what each benchmark needs.")
        if options.save:
            (options.save / self.file).write_text(json.dumps(figures), encoding="utf-8")
        print(text := table(figures))
        if failures := figures.get("failures"):
            sys.exit("\n".join(f"Failed: {failure}" for failure in failures))
        if options.write:
            before_writing(figures)
            write_section(self.name, text)
