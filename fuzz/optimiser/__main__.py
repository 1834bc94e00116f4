import functools
import sys

from fuzz import optimiser
from fuzz.harness import command
from fuzz.optimiser import trial
from fuzz.optimiser.kernels import generate
from fuzz.optimiser.plants import PLANTS


def main():
    options = command.make_parser(optimiser, "kernels", PLANTS).parse_args()
    attempt = functools.partial(trial.attempt, seconds_to_shrink=options.shrink)
    return command.run(options, attempt, lambda seed: trial.shown(generate(seed)))


if __name__ == "__main__":
    sys.exit(main())
