"""Tries one seed."""

from fuzz.differential.programs import FEATURES, generate
from fuzz.differential.shrinking import shrink
from fuzz.differential.trial import compare


def report(program, difference):
    return f"seed {program.seed}: {difference.kind}\n\n{program.source}\n{difference.detail}\n"


def attempt(seed, counts, features=FEATURES, seconds_to_shrink=0, assemble=False):
    """Yields the report of the seed's difference, if it has one, and then that of a smaller program."""
    program = generate(seed, features)
    if difference := compare(program, counts, assemble):
        yield report(program, difference)
        if difference.kind != "invalid program":
            yield report(*shrink(program, difference, seconds_to_shrink, assemble))
