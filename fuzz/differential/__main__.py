import argparse
import math
import os
import sys
import time
from collections import Counter

import rutile as rt
from fuzz import differential
from fuzz.differential.plants import PLANTS
from fuzz.differential.programs import FEATURES, generate
from fuzz.differential.workers import try_seeds


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz.differential", description=differential.__doc__)
    parser.add_argument("--programs", type=int, default=1000, help="how many to try")
    parser.add_argument("--seed", type=int, default=0, help="the first program's; the others count up from it")
    parser.add_argument("--device", choices=("cpu", "cuda", "sanitizer"), default="cpu", help="where kernels run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes to use")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no program after this long")
    parser.add_argument("--shrink", type=float, default=20, metavar="SECONDS", help="to spend on each finding")
    parser.add_argument(
        "--without", nargs="+", choices=FEATURES, default=(), metavar="FEATURE", help=", ".join(FEATURES)
    )
    parser.add_argument("--assemble", action="store_true", help="also compile each kernel to a cubin")
    parser.add_argument("--plant", choices=PLANTS, help="put this bug in the compiler first, to see it caught")
    parser.add_argument("--show", action="store_true", help="only print the programs")
    options = parser.parse_args()
    if options.jobs < 1 or options.programs < 1:
        parser.error("--jobs and --programs must be at least 1")
    options.features = set(FEATURES) - set(options.without)
    seeds = range(options.seed, options.seed + options.programs)
    if options.show:
        print(*(f"# seed {seed}\n{generate(seed, options.features).source}" for seed in seeds), sep="\n")
        return 0
    try:
        rt.device(options.device)
    except rt.DeviceError as error:
        parser.error(str(error))

    counts, start = Counter(findings=0), time.monotonic()
    for more, report in try_seeds(seeds, options):
        counts.update(more, findings=bool(report))
        if report:
            print(report, flush=True)
    print(f"On {options.device}, in {time.monotonic() - start:.0f} s:")
    for outcome, count in sorted(counts.items()):
        print(f"{count:>12,}  {outcome}")
    return int(counts["findings"] > 0)


if __name__ == "__main__":
    sys.exit(main())
