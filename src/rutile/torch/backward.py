"""Matches the parameters of backward kernels, by name, to the forward op's values and their gradients."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from rutile.diagnostics.errors import Error, LaunchError
from rutile.torch.formulas import choices
from rutile.torch.operators import Operator
from rutile.torch.schema import Argument

_PREFIX = "grad_"


class GradientError(Error, RuntimeError):
    """Autograd needs a gradient that no kernel gives."""


class _Source(NamedTuple):
    """What a backward op is passed for one argument."""

    at: int  # among the forward op's values
    is_gradient: bool
    is_optional: bool


class Step:
    """One backward op."""

    def __init__(self, forward: Operator, operator: Operator) -> None:
        self.operator, self._forward = operator, forward
        names = [each.name for each in forward.arguments]
        tensors = [at for at, each in enumerate(forward.arguments) if each.is_tensor]
        self._values = {name: at for at, name in enumerate(names)}
        self._outgoing = {_PREFIX + names[at]: at for at in tensors if at < len(forward.inputs)}
        self._incoming = {_PREFIX + names[at]: at for at in tensors if at >= len(forward.inputs)}
        self._sources = [self._source(argument) for argument in operator.inputs]

        written = [(at, each.name) for at, each in enumerate(operator.arguments) if each.is_mutable]
        self._results = {self._outgoing[name]: at for at, name in written if name in self._outgoing}
        self.gives = set(self._results)
        self.reads = {source.at for source in self._sources if not source.is_gradient}
        self.gradients = {source.at for source in self._sources if source.is_gradient}
        if not self.gives:
            raise self._refusal(f"writes no gradient: it needs a `MutArray` called {_one_of(self._outgoing)}")
        if self.gradients.isdisjoint(self._incoming.values()):
            raise self._refusal(f"reads no gradient: it needs an `Array` called {_one_of(self._incoming)}")

    def _source(self, argument: Argument) -> _Source:
        name = argument.name
        known = self._outgoing if argument.is_mutable else self._incoming | self._values
        if name not in known:
            verb = "writes" if argument.is_mutable else "takes"
            kind = "the gradient of an input" if argument.is_mutable else "a parameter or the gradient of an output"
            raise self._refusal(f"{verb} `{name}`, which is not {kind}: {choices(name, known)}")
        original = self._forward.arguments[known[name]]
        if argument.is_tensor != original.is_tensor:
            raise self._refusal(f"must take `{name}` as {'an array' if original.is_tensor else 'no array'}")
        if original.is_optional and not argument.is_optional:
            raise self._refusal(f"must allow `None` for `{name}`, as `{original.name}` is optional")
        return _Source(known[name], argument.is_mutable or name not in self._values, argument.is_optional)

    def _refusal(self, reason: str) -> LaunchError:
        return LaunchError(f"`{self.operator.name}`, the backward of `{self._forward.name}`, {reason}")

    def run(self, values: Mapping[int, Any], forms: Mapping[int, Any], gradients: list[Any], needed: set[int]) -> None:
        """Reads the outputs' entries of `gradients`, and fills in those of the inputs that it gives."""
        passed: list[Any] = []
        for at, is_gradient, is_optional in self._sources:
            if not is_gradient:
                passed.append(values[at])
            elif gradients[at] is not None:  # its strides are autograd's choice, and a CUDA C++ kernel takes none
                passed.append(gradients[at].contiguous())
            elif is_optional and at not in needed:
                passed.append(None)
            else:
                shape, dtype, device = forms[at]
                passed.append(torch.zeros(shape, dtype=dtype, device=device))
        if self.operator.mutated and torch.is_grad_enabled() and torch._C._any_requires_grad(*passed):
            raise GradientError(
                f"`{self._forward.name}` has no double backward, which `create_graph=True` asks for. For that, make "
                f"`{self.operator.name}` an op with `outputs` and a `backward` of its own"
            )
        args, kwargs = self.operator.as_call(passed)
        result = self.operator.op(*args, **kwargs)
        passed += result if isinstance(result, tuple) else [result]
        for at, place in self._results.items():
            if at in needed:
                gradients[at] = passed[place]


def steps_of(forward: Operator, operators: Sequence[Operator]) -> list[Step]:
    steps = [Step(forward, operator) for operator in operators]
    for at, argument in enumerate(forward.inputs):
        if len(givers := [f"`{step.operator.name}`" for step in steps if at in step.gives]) > 1:
            raise LaunchError(f"`{_PREFIX}{argument.name}` must have one writer, but it has {' and '.join(givers)}")
    return steps


class Route(NamedTuple):
    """What the backward pass does when some inputs need gradients. Each number is a place among the op's values."""

    needed: set[int]
    steps: list[Step]
    tensors: list[int]  # to save
    numbers: list[int]  # to save
    zeroed: set[int]  # whose gradients may have to be made as zeros
    missing: list[int]  # inputs whose gradients no kernel writes, and outputs whose gradients none reads


def route_for(forward: Operator, steps: Sequence[Step], needs: tuple[bool, ...]) -> Route:
    needed = {at for at, is_needed in enumerate(needs) if is_needed}
    taken = [step for step in steps if not needed.isdisjoint(step.gives)]
    reads = sorted({at for step in taken for at in step.reads})
    tensors = [at for at in reads if forward.arguments[at].is_tensor]
    missing = [at for at in sorted(needed) if not any(at in step.gives for step in steps)]
    outputs = range(len(forward.inputs), len(forward.arguments))
    missing += [at for at in outputs if not any(at in step.gradients for step in steps)]
    zeroed = {at for step in taken for at in step.gradients}
    return Route(needed, taken, tensors, [at for at in reads if at not in tensors], zeroed, missing)


def missing_gradient(forward: Operator, steps: Sequence[Step], at: int) -> GradientError:
    name = forward.arguments[at].name
    if not steps:
        remedy = f"has no backward, but `{name}` needs a gradient. Give `custom_op` a `backward` kernel"
    elif at < len(forward.inputs):
        remedy = f"gives no gradient for `{name}`, which needs one. Have its backward kernel write `{_PREFIX}{name}`"
    else:
        remedy = f"would ignore the gradient of its output `{name}`. Have its backward kernel read `{_PREFIX}{name}`"
    return GradientError(f"the op `{forward.name}` {remedy}, or use `{name}.detach()`")


def _one_of(names: Mapping[str, int]) -> str:
    return " or ".join(f"`{name}`" for name in names)
