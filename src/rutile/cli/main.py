"""The command line's entry, and `rutile run`."""

import os
import runpy
import sys
import traceback
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

import rutile as rt

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_OWN_FOLDER = Path(rt.__file__).parent


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rutile {metadata.version('rutile')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Compile ordinary Python functions to CUDA kernels."""


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A Python program.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Passed to it. Any after `--` go unread.")] = None,
    device: Annotated[
        str | None, typer.Option(help="cuda, cuda:1 and so on, cpu or sanitizer. By default the GPU if there is one.")
    ] = None,
) -> None:
    """Run a Python program, and say which device its kernels run on.

    The exit status is the program's own, or 1 if it raises or leaves a kernel's fault unseen.
    """
    if device:
        os.environ["RUTILE_DEVICE"] = device  # so that it holds in every thread and child process
    sys.argv = [str(file), *(arguments or [])]
    sys.path.insert(0, str(file.resolve().parent))
    try:
        print(f"rutile: the device is {rt.device()}", file=sys.stderr)
        runpy.run_path(str(file.absolute()), run_name="__main__")
        rt.synchronize()
    except Exception as error:
        _report(error)
        raise typer.Exit(1) from None


def _report(error: Exception) -> None:
    """Prints the error without the frames that lead from here to the program."""
    sys.stdout.flush()
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    if not isinstance(error, rt.Error):
        traceback.print_exception(error.with_traceback(frames))
        return
    kind = next(cls.__name__ for cls in type(error).__mro__ if cls.__name__ in rt.__all__)
    print(f"error[{kind}]: {error}", file=sys.stderr)
    outside = [frame for frame in traceback.extract_tb(frames) if not Path(frame.filename).is_relative_to(_OWN_FOLDER)]
    if outside:
        print("raised at:", *traceback.format_list(outside), sep="\n", end="", file=sys.stderr)
