import argparse
import functools
import math
import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed

import fuzz
from fuzz.kernels import generate
from fuzz.plants import PLANTS

_BATCH = 25


def run_batch(seeds, deadline, **options):
    """The counts, the findings, and how long each seed took."""
    counts, found, times = Counter(), [], []
    for seed in seeds:
        if (start := time.time()) < deadline:
            found += fuzz.findings([seed], counts, **options)
            times.append((time.time() - start, seed))
    return counts, found, times


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=fuzz.__doc__)
    parser.add_argument("--kernels", type=int, default=1000, help="how many to try")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the others count up from it")
    parser.add_argument("--launches", type=int, choices=(1, 2, 3), default=3, help="of each kernel, at most")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes to use")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no kernel after this long")
    parser.add_argument("--plant", choices=PLANTS, help="put this bug in the prover first, to see it caught")
    parser.add_argument("--no-shrink", action="store_true", help="print findings as they were generated")
    parser.add_argument("--show", action="store_true", help="only print the kernels")
    options = parser.parse_args()
    if options.jobs < 1 or options.kernels < 1:
        parser.error("--jobs and --kernels must be at least 1")
    seeds = range(options.seed, options.seed + options.kernels)
    if options.show:
        print(*(f"# seed {seed}\n{generate(seed).source()}" for seed in seeds), sep="\n")
        return 0

    if options.plant:
        PLANTS[options.plant](setattr)
    counts, times, start = Counter(), [], time.time()
    run = functools.partial(
        run_batch, deadline=start + options.seconds, shrink=not options.no_shrink, launches=options.launches
    )
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        try:
            for batch in as_completed(pool.submit(run, seeds[at : at + _BATCH]) for at in range(0, len(seeds), _BATCH)):
                more, found, taken = batch.result()
                counts += more
                times += taken
                for finding in found:
                    print(finding, flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"{len(times):,} kernels and {counts.total():,} launches in {time.time() - start:.0f} s")
    if times:
        mean, (longest, seed) = sum(taken for taken, _ in times) / len(times), max(times)
        print(f"{1000 * mean:.0f} ms a kernel; the slowest, seed {seed}, took {longest:.1f} s")
    for outcome in fuzz.OUTCOMES:
        print(f"{counts[outcome]:>9,}  {outcome}")
    return int(counts["findings"] > 0)


if __name__ == "__main__":
    sys.exit(main())
