"""What an op does below autograd: it allocates its outputs and launches its kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

from rutile.devices import selection
from rutile.diagnostics.errors import Error, LaunchError
from rutile.runtime import scopes
from rutile.runtime.kernel import Kernel
from rutile.torch import grids, outputs, schema
from rutile.torch.formulas import Values, choices


class Operator:
    op: Any  # the `OpOverload`, once it is registered

    def __init__(self, kernel: Kernel, made: Mapping[str, object], over: object, grid: object) -> None:
        self.name, parameters = kernel.__name__, schema.arguments_of(kernel)
        mutable = {each.name: each for each in parameters if each.is_mutable}
        for name in made:
            if name not in mutable:
                raise LaunchError(f"the output `{name}` is not a `MutArray` of `{self.name}`: {choices(name, mutable)}")
        self.inputs = [each for each in parameters if each.name not in made]
        self.outputs = [mutable[name]._replace(is_optional=False) for name in made]
        self.arguments = arguments = [*self.inputs, *self.outputs]
        if not mutable:
            raise LaunchError(f"`{self.name}` has no `MutArray`, so PyTorch would drop its op as doing nothing")
        if not any(each.is_tensor for each in self.inputs):
            raise LaunchError(f"an op runs where its tensors are, and that of `{self.name}` would take none")
        self.schema = schema.schema_of(self.inputs, len(made))
        self.mutated = [at for at, each in enumerate(self.inputs) if each.is_mutable]

        places = {each.name: at for at, each in enumerate(arguments)}
        self._positional = [places[each.name] for each in parameters if not each.is_keyword_only]
        self._keywords = [(each.name, places[each.name]) for each in parameters if each.is_keyword_only]
        self._is_in_order = self._positional == list(range(len(arguments)))
        self._tensors = [at for at, each in enumerate(arguments) if each.is_tensor]
        self._changed = [(at, each) for at, each in enumerate(self.inputs) if each.is_list or each.has_stand_in]
        self._allocators = [outputs.allocator(name, given, arguments[: places[name]]) for name, given in made.items()]
        self._find_launch = grids.finder(kernel, arguments, over, grid, self._passed)

    def inputs_of(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """One for each input. The dispatcher leaves out those that equal their defaults."""
        values = [*args]
        if len(values) < len(self.inputs):
            values += [kwargs.get(each.name, each.default) for each in self.inputs[len(args) :]]
        for at, argument in self._changed:
            if values[at] is None and argument.has_stand_in:
                values[at] = argument.default
            elif isinstance(values[at], list):
                values[at] = tuple(values[at])
        return values

    def as_call(self, inputs: Values) -> tuple[Sequence[Any], dict[str, Any]]:
        """The reverse of `inputs_of`."""
        if not self.inputs[-1].is_keyword_only:
            return inputs, {}
        kwargs = {each.name: value for each, value in zip(self.inputs, inputs, strict=True) if each.is_keyword_only}
        return inputs[: -len(kwargs)], kwargs

    def fake(self, /, *args: Any, **kwargs: Any) -> Any:
        values = self._values(args, kwargs)
        if len({values[at].device for at in self._tensors if values[at] is not None}) > 1:
            raise self._mixed_devices(values)  # one meta tensor brings a call here, where nothing is written
        return self._result(values)

    def on_cpu(self, /, *args: Any, **kwargs: Any) -> Any:
        device = selection.current_device() if selection.current_interpreter() else selection.open_device("cpu")
        with selection.DeviceScope(device):
            return self._run(args, kwargs, False)

    def on_gpu(self, /, *args: Any, **kwargs: Any) -> Any:
        if not scopes.ENTERED.get():
            return self._run(args, kwargs, True)
        entered = scopes.ENTERED.set(())  # like any op it runs on PyTorch's stream, which may be capturing
        try:
            return self._run(args, kwargs, True)
        finally:
            scopes.ENTERED.reset(entered)

    def _run(self, args: Sequence[Any], kwargs: Mapping[str, Any], is_cuda: bool) -> Any:
        try:
            values = self._values(args, kwargs)
            for at in self._tensors:
                if (tensor := values[at]) is not None and tensor.is_cuda is not is_cuda:
                    raise self._mixed_devices(values)
            if self._is_in_order:
                self._find_launch(values)(*values)
            else:
                args, kwargs = self._passed(values)
                self._find_launch(values)(*args, **kwargs)
        except Error as error:
            raise error.with_traceback(None) from None
        return self._result(values) if self._allocators else None

    def _values(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Values:
        values = self.inputs_of(args, kwargs)
        for allocate in self._allocators:
            values.append(allocate(values))
        return values

    def _passed(self, values: Values) -> tuple[Sequence[Any], dict[str, Any]]:
        """The kernel's arguments."""
        return [values[at] for at in self._positional], {name: values[at] for name, at in self._keywords}

    def _result(self, values: Values) -> Any:
        return values[-1] if len(self.outputs) == 1 else tuple(values[len(self.inputs) :]) or None

    def _mixed_devices(self, values: Values) -> LaunchError:
        tensors = [(self.arguments[at].name, values[at]) for at in self._tensors if values[at] is not None]
        found = ", ".join(f"`{name}` is on {tensor.device}" for name, tensor in tensors)
        return LaunchError(f"the tensors of the op `{self.name}` must be on one device, but {found}")
