import functools
import sys

from fuzz import differential
from fuzz.differential import attempts
from fuzz.differential.plants import PLANTS
from fuzz.differential.programs import FEATURES, generate
from fuzz.harness import command


def main():
    parser = command.make_parser(differential, "programs", PLANTS, devices=("cpu", "cuda", "sanitizer"))
    parser.add_argument(
        "--without", nargs="+", choices=FEATURES, default=(), metavar="FEATURE", help=", ".join(FEATURES)
    )
    parser.add_argument("--assemble", action="store_true", help="also compile each kernel to a cubin")
    options = parser.parse_args()
    features = set(FEATURES) - set(options.without)
    attempt = functools.partial(
        attempts.attempt, features=features, seconds_to_shrink=options.shrink, assemble=options.assemble
    )
    return command.run(options, attempt, lambda seed: generate(seed, features).source)


if __name__ == "__main__":
    sys.exit(main())
