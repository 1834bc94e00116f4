"""Whole Rust programs: their host code runs as a library, whose calls Rutile's runtime serves."""

from rutile.rust.programs.devices import check_device
from rutile.rust.programs.files import read_program, write_program
from rutile.rust.programs.program import RustProgram
from rutile.rust.programs.running import run_program

__all__ = ["RustProgram", "check_device", "read_program", "run_program", "write_program"]
