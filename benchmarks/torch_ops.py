"""Times what a call of a PyTorch op costs the host, beside a plain launch and an op that is registered by hand."""

import functools
import statistics
from collections.abc import Callable

import rutile as rt
from benchmarks import reports
from benchmarks.launching import ROUNDS, seconds_of_a_launch
from benchmarks.rounds import interleaved
from rutile import Array, MutArray, f32, thread

LENGTH = 1024


@rt.kernel
def add(x: Array[f32], y: Array[f32], out: MutArray[f32]) -> None:
    if (i := thread.index_1d()) < len(out):
        out[i] = x[i] + y[i]


@rt.kernel
def add_backward(grad_out: Array[f32], grad_x: MutArray[f32]) -> None:
    if (i := thread.index_1d()) < len(grad_x):
        grad_x[i] = grad_out[i]


def calls() -> dict[str, Callable[[], object]]:
    import torch

    @torch.library.custom_op("benchmarks::add", mutates_args=["out"])
    def by_hand(x: torch.Tensor, y: torch.Tensor, out: torch.Tensor) -> None:
        add.over(out.shape)(x, y, out)

    x, y, out = (torch.randn(LENGTH, device="cuda") for _ in range(3))
    leaf = x.clone().requires_grad_()
    in_place, zeroing = rt.torch.custom_op(add), rt.torch.custom_op(add, outputs={"out": "x"})
    allocating = rt.torch.custom_op(add, outputs={"out": lambda x: torch.empty_like(x)}, backward=add_backward)
    return {
        "A plain launch": lambda: add.over(LENGTH)(x, y, out),
        "The op, in place": lambda: in_place(x, y, out),
        "The same launch in `torch.library.custom_op`": lambda: by_hand(x, y, out),
        "The op, with an output from `torch.empty_like`": lambda: allocating(x, y),
        "The op, with an output of zeros": lambda: zeroing(x, y),
        "The op, with an output from `torch.empty_like`, recorded by autograd": lambda: allocating(leaf, y),
        "`torch.add`": lambda: torch.add(x, y),
    }


def main() -> None:
    card = reports.card()

    import torch

    wait = torch.cuda.synchronize
    timers = {title: functools.partial(seconds_of_a_launch, call, wait) for title, call in calls().items()}
    rows = [[title, f"{1e6 * statistics.median(times):.1f}"] for title, times in interleaved(timers, ROUNDS).items()]
    print(reports.markdown(["A call", "µs"], rows))
    print(f"\nMeasured on an {card}, with PyTorch {torch.__version__}.")


if __name__ == "__main__":
    main()
