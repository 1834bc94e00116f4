"""Tells, with no compiler, whether an object in one process would compile as an object in another did.

Equal digests mean that it would. What cannot be told for sure, such as an instance of a user's class, has none.
"""

import dis
import enum
import hashlib
import json
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rutile.frontend.host import defaults_of
from rutile.frontend.signature import ArraySpec, CapturedSpec, ConstantSpec, FunctionSpec, MethodSpec, RecordSpec, Spec
from rutile.language import numbers
from rutile.runtime.saving.elements import number_name, write_element

_LIBRARIES = {"builtins", "math", "cmath", "operator", "_operator", "functools", "_functools", "itertools"}
_LIBRARIES |= {"numpy", "ml_dtypes", "rutile"}


class _Untold(Exception):
    pass


class Digest:
    """`text` is None if there is none. If it `can_change`, the same object may have another later."""

    def __init__(self, spec: Spec) -> None:
        self.can_change = not isinstance(spec, ConstantSpec)
        self._seen: dict[object, int] = {}
        try:
            self.text: str | None = hashlib.sha256(json.dumps(self._spec(spec)).encode()).hexdigest()
        except (_Untold, RecursionError):
            self.text = None

    def _spec(self, spec: Spec) -> object:
        """Captured numbers and arrays count by their types, as they are passed."""
        match spec:
            case ConstantSpec():
                return self._value(spec.value)
            case CapturedSpec():
                return ["passed", number_name(spec.type)]
            case ArraySpec() if isinstance(spec.dtype, numbers.NumberType):
                return ["array", write_element(spec.dtype), spec.rank]
            case FunctionSpec():
                code = self._code(spec.function.__code__, spec.function.__globals__)
                return ["closure", code, spec.captures, spec.defaults, [*map(self._spec, spec.items)]]
            case MethodSpec():
                return ["bound", spec.keywords, [*map(self._spec, spec.items)]]
            case RecordSpec() if spec.python_class in (tuple, list):
                return [spec.python_class.__name__, [*map(self._spec, spec.items)]]
        raise _Untold

    def _value(self, value: Any) -> object:
        cls = type(value)
        if isinstance(value, enum.Enum):
            return ["enum", cls.__name__, value.name, self._value(value.value)]
        if value is None or value is ... or cls in (str, bytes, range):
            return ["plain", ascii(value)]
        if number := numbers.of_class(cls):
            return [number_name(number), hex(value) if cls is int else np.asarray(value).tobytes().hex()]
        if cls in (tuple, list):
            return [cls.__name__, [*map(self._value, value)]]
        if cls is frozenset:
            return ["set", sorted(json.dumps(self._value(item)) for item in value)]
        if cls is slice:
            return ["slice", self._value((value.start, value.stop, value.step))]
        if isinstance(value, np.dtype) and not value.metadata and (number := numbers.of_dtype(value)):
            return ["dtype", number_name(number)]
        if name := _library_name(value):
            return ["library", name]
        if cls is FunctionType and not vars(value):
            return self._function(value)
        raise _Untold

    def _function(self, function: FunctionType) -> object:
        self.can_change = True
        if function in self._seen:
            return ["again", self._seen[function]]
        self._seen[function] = len(self._seen)
        try:
            captures = [self._value(cell.cell_contents) for cell in function.__closure__ or ()]
        except ValueError:  # a capture is not set
            raise _Untold from None
        defaults = [[name, self._value(value)] for name, value in defaults_of(function).items()]
        return ["function", self._code(function.__code__, function.__globals__), captures, defaults]

    def _code(self, code: CodeType, namespace: dict[str, Any]) -> object:
        """Bytecode has a meaning only within one version of Python."""
        parameters = code.co_varnames, code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount
        variadic = code.co_flags & 0b1100
        constants = [self._code(c, namespace) if isinstance(c, CodeType) else self._value(c) for c in code.co_consts]
        read = [[name, self._value(found)] for name, found in _globals_read(code, namespace)]
        return [sys.version_info[:2], code.co_code.hex(), parameters, variadic, code.co_names, constants, read]


def _globals_read(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Where an attribute of a user's module is read, it gives that."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname == "LOAD_GLOBAL" and step.argval in namespace:
            found = namespace[step.argval]
            for following in steps[at + 1 :]:
                is_users = isinstance(found, ModuleType) and not _library_name(found)
                if not is_users or following.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                    break
                found = vars(found).get(following.argval, found)
            yield step.argval, found


def _library_name(value: object) -> str | None:
    """For Python's, NumPy's and Rutile's own modules, functions and classes. It names no inner package."""
    if isinstance(value, np.ufunc):
        return f"numpy.{name}" if vars(np).get(name := value.__name__) is value else None
    if isinstance(value, ModuleType):
        module, name = value.__name__, value.__name__.rpartition(".")[2]
    elif callable(value):
        module, name = (str(getattr(value, attribute, "")) for attribute in ("__module__", "__name__"))
        if getattr(sys.modules.get(module), name, None) is not value:
            return None
        name = f"{module.rpartition('.')[2]}.{name}" if module.startswith("rutile.") else name
    else:
        return None
    package = module.partition(".")[0]
    return f"{package.lstrip('_')}.{name}" if package in _LIBRARIES else None
