import argparse
import faulthandler
import sys

import rutile as rt
from fuzz import streams
from fuzz.harness.command import positive
from fuzz.streams import trial
from fuzz.streams.plants import PLANTS

_HUNG_AFTER_SECONDS, _MORE_FOR_A_STEP = 120, 0.005


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz.streams", description=streams.__doc__)
    parser.add_argument("--seed", type=int, default=0, help="it fixes the steps, but not how the threads interleave")
    parser.add_argument("--steps", type=positive, default=100_000, help="how many launches, copies, views and drops")
    parser.add_argument("--threads", type=positive, default=4, help="how many host threads share them")
    parser.add_argument("--streams", type=positive, default=8, help="how many streams, besides the default one")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="where kernels run")
    parser.add_argument("--tensors", action="store_true", help="also share buffers with PyTorch")
    parser.add_argument("--plant", choices=PLANTS, help="put this bug in the runtime first, to see it caught")
    options = parser.parse_args()
    try:
        device = rt.device(options.device)
    except rt.DeviceError as error:
        parser.error(str(error))

    faulthandler.dump_traceback_later(_HUNG_AFTER_SECONDS + _MORE_FOR_A_STEP * options.steps, exit=True)
    if options.plant:
        PLANTS[options.plant](setattr)
    with device:
        outcome = trial.attempt(
            options.seed, options.steps, options.threads, options.streams, has_tensors=options.tensors
        )
    print(f"{outcome.counts.total():,} steps from seed {options.seed} on {device}, in {outcome.seconds:.1f} s:")
    rows = [*sorted(outcome.counts.items()), ("began while another thread was in one", outcome.concurrent)]
    rows += [(f"more {name} than before", count) for name, count in outcome.growth.items()]
    for title, count in [*rows, ("findings", len(outcome.findings))]:
        print(f"{count:>12,}  {title}")
    for finding in outcome.findings:
        print(finding)
    return int(bool(outcome.findings))


if __name__ == "__main__":
    sys.exit(main())
