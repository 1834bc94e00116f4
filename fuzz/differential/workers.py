"""Tries seeds in several processes, and outlives one that the compiler crashes or a kernel hangs."""

import faulthandler
import multiprocessing
import time
from collections import Counter
from multiprocessing.connection import wait

import rutile as rt
from fuzz.differential.plants import PLANTS
from fuzz.differential.programs import generate
from fuzz.differential.shrinking import shrink
from fuzz.differential.trial import compare

_HUNG_AFTER_SECONDS = 120


def report(program, difference):
    return f"seed {program.seed}: {difference.kind}\n\n{program.source}\n{difference.detail}\n"


def _serve(pipe, options):
    faulthandler.enable()
    if options.plant:
        PLANTS[options.plant](setattr)
    with rt.device(options.device):
        for seed in iter(pipe.recv, None):
            faulthandler.dump_traceback_later(_HUNG_AFTER_SECONDS + options.shrink, exit=True)
            counts, program = Counter(programs=1), generate(seed, options.features)
            difference = compare(program, counts, options.assemble)
            if difference and difference.kind != "invalid program":
                program, difference = shrink(program, difference, options.shrink, options.assemble)
            faulthandler.cancel_dump_traceback_later()
            pipe.send((counts, difference and report(program, difference)))


def try_seeds(seeds, options):
    """Yields the counts of each, and the report of its difference or None."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    seeds, deadline, busy = iter(seeds), time.monotonic() + options.seconds, {}

    def feed(pipe=None):
        seed = next(seeds, None) if time.monotonic() < deadline else None
        if seed is not None and not pipe:
            pipe, theirs = context.Pipe()
            context.Process(target=_serve, args=(theirs, options), daemon=True).start()
            theirs.close()
        if pipe:
            pipe.send(seed)
        if seed is not None:
            busy[pipe] = seed

    for _ in range(options.jobs):
        feed()
    while busy:
        for pipe in wait(list(busy)):
            seed = busy.pop(pipe)
            try:
                yield pipe.recv()
            except (EOFError, ConnectionError):
                yield Counter(programs=1), f"seed {seed}: the process crashed or hung. `--show` prints the program.\n"
                pipe = None
            feed(pipe)
