import functools
import sys

import fuzz
from fuzz import trial
from fuzz.harness import command
from fuzz.kernels import generate
from fuzz.plants import PLANTS


def main():
    parser = command.make_parser(fuzz, "kernels", PLANTS)
    parser.add_argument("--launches", type=int, choices=(1, 2, 3), default=3, help="of each kernel, at most")
    parser.add_argument("--only-prove", action="store_true", help="run no compiled code, which is most of the time")
    options = parser.parse_args()
    attempt = functools.partial(
        trial.attempt, shrink=options.shrink, launches=options.launches, compiled=not options.only_prove
    )
    return command.run(options, attempt, lambda seed: generate(seed).source())


if __name__ == "__main__":
    sys.exit(main())
