"""The command line that the fuzzers share."""

import argparse
import math
import os
import time
from collections import Counter

import rutile as rt
from fuzz.harness.workers import Job, try_seeds


def make_parser(package, noun, plants, devices=("cpu", "cuda")):
    """`noun` is the plural of what a seed makes."""
    parser = argparse.ArgumentParser(prog=f"python -m {package.__name__}", description=package.__doc__)
    many = "how many to try: by default 1,000, or all that `--seconds` allows"
    parser.add_argument(f"--{noun}", dest="count", type=positive, metavar="N", help=many)
    parser.add_argument("--seed", type=int, default=0, help="the first one's; the others count up from it")
    parser.add_argument("--device", choices=devices, default="cpu", help="where kernels run")
    parser.add_argument("--jobs", type=positive, default=os.cpu_count(), help="how many processes to use")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start none after this long")
    parser.add_argument("--shrink", type=float, default=20, metavar="SECONDS", help="to spend on each finding")
    parser.add_argument("--plant", choices=plants, help="put this bug in the compiler first, to see it caught")
    parser.add_argument("--show", action="store_true", help=f"only print the {noun}")
    parser.set_defaults(noun=noun, plants=plants, error=parser.error)
    return parser


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def run(options, attempt, show):
    """Prints each finding and then the counts, and gives the exit status. `show` gives the text for a seed."""
    is_timed = options.seconds < math.inf and not options.show
    seeds = range(options.seed, options.seed + (options.count or (10**9 if is_timed else 1000)))
    if options.show:
        print(*(f"# seed {seed}\n{show(seed)}" for seed in seeds), sep="\n")
        return 0
    try:
        device = rt.device(options.device)
    except rt.DeviceError as error:
        options.error(str(error))

    job = Job(attempt, options.device, options.plants.get(options.plant), options.shrink)
    counts, tried, findings, start = Counter(), 0, 0, time.monotonic()
    for result in try_seeds(job, seeds, options.jobs, options.seconds):
        counts, tried, findings = counts + result.counts, tried + 1, findings + bool(result.report)
        if result.report:
            print(result.report, flush=True)
    print(f"{tried:,} {options.noun} from seed {options.seed} on {device}, in {time.monotonic() - start:.0f} s:")
    for outcome, count in [*sorted(counts.items()), ("findings", findings)]:
        print(f"{count:>12,}  {outcome}")
    return int(findings > 0)
