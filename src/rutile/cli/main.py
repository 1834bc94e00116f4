"""The command line's entry. Each command has a module of its own."""

from typing import Annotated

import typer

from rutile.cli.build import build
from rutile.cli.run import run

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command(context_settings={"ignore_unknown_options": True})(run)
app.command()(build)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata  # which is slow to import

        print(f"rutile {metadata.version('rutile')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Compile ordinary Python functions, and Rust, to CUDA kernels."""
