"""An op's kernel for the dispatcher's Autograd key. A gradient that it cannot give is an error, never left out."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from rutile.torch.backward import GradientError, Step, missing_gradient, route_for
from rutile.torch.formulas import Values
from rutile.torch.operators import Operator

_BELOW = torch._C._after_autograd_keyset


class Autograd:
    def __init__(self, operator: Operator, steps: Sequence[Step]) -> None:
        self._operator, self._steps = operator, steps
        self._backends = {torch._C.DispatchKey.CPU: operator.on_cpu, torch._C.DispatchKey.CUDA: operator.on_gpu}
        self._direct: dict[int, Callable[..., Any] | None] = {}  # by a set of dispatch keys
        methods = {"forward": staticmethod(self._forward), "backward": staticmethod(self._backward)}
        self._apply = type(operator.name, (torch.autograd.Function,), methods).apply  # type: ignore[attr-defined]
        self._route = functools.cache(functools.partial(route_for, operator, steps))

    def __call__(self, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        if forward_ad._current_level >= 0:
            self._refuse_tangents([*args, *kwargs.values()])
        if torch.is_grad_enabled() and torch._C._any_requires_grad(*args, **kwargs):
            inputs = self._operator.inputs_of(args, kwargs)
            self._refuse_overwriting(inputs)
            if self._operator.outputs:
                if torch._C._are_functorch_transforms_active():
                    raise GradientError(
                        f"`torch.func` cannot differentiate the op `{self._operator.name}`: use autograd"
                    )
                return self._apply(keys, *inputs)
        return self._below(keys, args, kwargs)

    def _below(self, keys: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Where only the backend is left, a second trip through the dispatcher would double the cost of a call."""
        try:
            run = self._direct[keys.raw_repr()]
        except KeyError:
            run = self._direct[keys.raw_repr()] = self._backends.get((keys & _BELOW).highestPriorityTypeId())
        if run:
            return run(*args, **kwargs)
        operator = self._operator
        inputs = operator.inputs_of(args, kwargs)  # a launch bumps versions too, but not those of wrappers and fakes
        torch.autograd.graph.increment_version([inputs[at] for at in operator.mutated if inputs[at] is not None])
        with torch._C._AutoDispatchBelowAutograd():
            return operator.op.redispatch(keys & _BELOW, *args, **kwargs)

    def _refuse_tangents(self, values: Values) -> None:
        for value in values:
            if isinstance(value, torch.Tensor) and forward_ad.unpack_dual(value).tangent is not None:
                raise GradientError(f"the op `{self._operator.name}` has no forward-mode derivative")

    def _refuse_overwriting(self, inputs: Values) -> None:
        operator = self._operator
        for at in operator.mutated:
            if (tensor := inputs[at]) is not None and (tensor.is_floating_point() or tensor.is_complex()):
                pairs = zip(operator.inputs, inputs, strict=True)
                tracked = next(each.name for each, value in pairs if getattr(value, "requires_grad", False))
                raise GradientError(
                    f"the op `{operator.name}` writes `{operator.inputs[at].name}` in place, which autograd cannot "
                    f"follow, and `{tracked}` requires grad. Give `custom_op` its `outputs` and a `backward` kernel, "
                    "or call the op under `torch.no_grad()`"
                )

    def _forward(self, context: Any, keys: Any, *inputs: Any) -> Any:
        result = self._below(keys, *self._operator.as_call(inputs))
        values = (*inputs, *result) if isinstance(result, tuple) else (*inputs, result)
        route = self._route(context.needs_input_grad[1:])
        numbers = {at: values[at] for at in route.numbers}
        forms = {at: (each.shape, each.dtype, each.device) for at in route.zeroed if (each := values[at]) is not None}
        context.kept = route, numbers, forms
        context.save_for_backward(*[values[at] for at in route.tensors])
        context.set_materialize_grads(False)  # so that an output which the loss does not use can be told apart
        return result

    def _backward(self, context: Any, *incoming: Any) -> tuple[Any, ...]:
        (route, numbers, forms), count = context.kept, len(self._operator.inputs)
        gradients = [*[None] * count, *incoming]
        if any(gradient is not None for gradient in incoming):
            for at in route.missing:
                if at < count or gradients[at] is not None:
                    raise missing_gradient(self._operator, self._steps, at)
            values = numbers | dict(zip(route.tensors, context.saved_tensors, strict=True))
            for step in route.steps:
                step.run(values, forms, gradients, route.needed)
        return None, *gradients[:count]
