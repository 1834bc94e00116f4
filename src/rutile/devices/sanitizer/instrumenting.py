"""Compiles the rewritten tree of a function, and decides what each call in it runs."""

import ast
import functools
import inspect
import itertools
import warnings
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any, NoReturn

from rutile.devices.sanitizer import (
    attributes,
    callables,
    callbacks,
    generators,
    operators,
    protocols,
    scheduler,
    subscripts,
)
from rutile.devices.sanitizer.conversions import converter
from rutile.devices.sanitizer.functions import EXACT_ON_CONSTANTS, STAND_INS, constructor
from rutile.devices.sanitizer.indices import FromEnd, plain
from rutile.devices.sanitizer.methods import number_method
from rutile.devices.sanitizer.places import Sites, sites_of
from rutile.devices.sanitizer.primitives import PLAIN, PRIMITIVES, SHORTCUTS
from rutile.devices.sanitizer.rewriting import Rewriter
from rutile.devices.sanitizer.syntax import at
from rutile.devices.sanitizer.threads import current_worker
from rutile.devices.sanitizer.views import View
from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Span
from rutile.frontend.source import Definition, find_definition
from rutile.language import helpers, numbers
from rutile.language.declare import INSTRUCTIONS, is_library, is_primitive

_MOST_FUNCTIONS = 1024
_NOT_KERNEL_CODE = "numpy", "collections", "copy", "dataclasses", "enum", "fractions", "types", "typing"

_FIXED: dict[object, Callable[..., Any]] = STAND_INS | callbacks.CALLBACKS | PRIMITIVES | SHORTCUTS
for _original, _stand_in in _FIXED.items():
    if isinstance(_stand_in, FunctionType):
        _stand_in.__qualname__ = getattr(_original, "__name__", "")  # which Python's messages about arguments show
_FIXED.update({function: function for function in PLAIN})
_FIXED[helpers.unsafe] = generators.Unsafe

_instrumented: dict[object, tuple[CodeType, Definition]] = {}


def resolve(callee: Any) -> Any:
    """What a call of `callee` runs in a kernel."""
    try:
        known = _FIXED.get(callee)
    except TypeError:  # it has no hash
        return callables.unwrapped(callee)
    if known or (type(callee) is FunctionType and sites_of(callee.__code__)):
        return known or callee
    return current_worker().thread.block.run.resolved.get(callee) or _resolve_anew(callee)


def resolve_with_index(callee: Any) -> Any:
    """For a call with a negative literal where an atomic has its index. To any other function it is a plain `int`."""
    target = resolve(callee)
    if is_primitive(callee):
        return target
    return lambda *args, **kwargs: target(*map(plain, args), **{name: plain(item) for name, item in kwargs.items()})


def resolve_exactly(callee: Any) -> Any:
    """For a call whose arguments are constants."""
    return callee if callee in EXACT_ON_CONSTANTS else resolve(callee)


def resolve_with_extents(callee: Any) -> Any:
    """For a `reshape` whose extents are computed, so that -1 is a negative extent like any other."""
    is_of_view = type(getattr(callee, "__self__", None)) is View
    return functools.partial(callee, may_infer=False) if is_of_view else resolve(callee)


def _resolve_anew(callee: Any) -> Any:
    if method := number_method(callee):
        return method
    if number_type := numbers.of_class(callee):
        return _FIXED.setdefault(callee, constructor(number_type))
    if type(callee) is not FunctionType:
        return callables.unwrapped(callee)
    if callables.is_generated(callee):
        return callables.generated(callee)
    if not _is_kernel_code(callee):
        return callee
    if is_primitive(callee):
        raise CompileError(f"the sanitizer cannot run `{callee.__name__}`")
    run = current_worker().thread.block.run
    function, _ = instrument(callee, run.lift, is_passed=id(callee) in run.passed)
    known = _FIXED if is_library(callee) and not callee.__closure__ else run.resolved
    if callee.__code__.co_flags & inspect.CO_GENERATOR:
        return known.setdefault(callee, callables.driven(function))
    return known.setdefault(callee, _intrinsic(callee, function) if callee in INSTRUCTIONS else function)


def _is_kernel_code(function: FunctionType) -> bool:
    """The sanitizer's own functions run as they are, and so do those that implement records, enums and numbers."""
    module = str(function.__globals__.get("__name__"))
    return not (module.partition(".")[0] in _NOT_KERNEL_CODE or module.startswith(("namedtuple_", __package__)))


def _intrinsic(declared: FunctionType, body: FunctionType) -> Callable[..., Any]:
    types = {name: numbers.of_class(cls) for name, cls in declared.__annotations__.items()}
    convert = {name: converter(type) for name, type in types.items() if type}

    def call(*args: Any, **kwargs: Any) -> Any:
        given = [convert[name](value) for name, value in zip(declared.__code__.co_varnames, args, strict=False)]
        result = body(*given, **{name: convert[name](value) for name, value in kwargs.items()})
        return convert["return"](result) if "return" in convert else result

    return call


def instrument(
    function: FunctionType,
    lift: Callable[[Any, str], Any],
    kernel_constants: tuple[str, ...] | None = None,
    *,
    is_passed: bool = False,
) -> tuple[FunctionType, Definition]:
    """The function's twin, which shares its globals and cells. Only a kernel has `kernel_constants`."""
    original = function.__code__
    key = original, original.co_filename, kernel_constants, is_passed
    found = _instrumented.get(key)
    if not found:
        if len(_instrumented) >= _MOST_FUNCTIONS:
            _instrumented.clear()
        found = _instrumented[key] = _compile(function, kernel_constants, original.co_freevars if is_passed else ())
    code, definition = found
    cells = {"__class__": CellType(), **dict(zip(original.co_freevars, function.__closure__ or (), strict=True))}
    twin = FunctionType(code, function.__globals__, closure=tuple(cells[name] for name in code.co_freevars))
    if kernel_constants is None:  # a launch has filled in the kernel's own
        defaults = function.__defaults__ or ()
        names = original.co_varnames[original.co_argcount - len(defaults) :]
        twin.__defaults__ = tuple(map(lift, defaults, names))
        twin.__kwdefaults__ = {name: lift(value, name) for name, value in (function.__kwdefaults__ or {}).items()}
    return twin, definition


def _compile(
    function: FunctionType, kernel_constants: tuple[str, ...] | None, passed: tuple[str, ...]
) -> tuple[CodeType, Definition]:
    original, definition, in_library = function.__code__, find_definition(function), is_library(function)
    node = definition.node
    if isinstance(node, ast.AsyncFunctionDef) or (kernel_constants is not None and definition.suspension):
        raise CompileError("a kernel cannot be a generator or a coroutine", span=definition.span(node))
    class_name = _class_around(original)
    rewriter = Rewriter(
        definition,
        _HELPERS,
        is_library=in_library,
        class_name=class_name,
        kernel_constants=kernel_constants,
        passed=passed,
    )
    # Only inside a function that has the captured variables does Python compile them as such, and only inside the
    # class does it mangle private names.
    module: Any = ast.parse("class _:\n def outer(): pass")
    module.body[0].name = class_name
    outer = module.body[0].body[0]
    outer.args.args = [at(node, ast.arg(name)) for name in original.co_freevars]
    outer.body = [rewriter.outermost(node)]
    with warnings.catch_warnings(action="ignore"):  # calls of strings look like mistakes
        compiled = compile(module, original.co_filename, "exec", dont_inherit=True, optimize=0)

    def finished(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            sites = Sites(definition.file, rewriter.loops, in_library)
            return constant.replace(co_consts=(*map(finished, constant.co_consts), sites))
        if isinstance(constant, tuple):
            return tuple(map(finished, constant))
        return rewriter.embedded.get(constant, constant) if isinstance(constant, str) else constant

    code = finished(_inner(_inner(_inner(compiled))))
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname), definition


def _class_around(code: CodeType) -> str:
    """The innermost one's name. With none it is `_`, which mangles nothing."""
    scopes = code.co_qualname.split(".")
    classes = [name for name, inner in itertools.pairwise(scopes) if inner != "<locals>" and name.isidentifier()]
    return classes[-1] if classes else "_"


def _inner(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def _leave(span: Span, result: object) -> None:
    current_worker().thread.returned_at = span


def _formattable(value: Any) -> Any:
    """Older releases of ml_dtypes format their floats as strings."""
    return float(value) if (type := numbers.of_number(value)) and type.part.is_from_ml_dtypes else value


def _refuse_assignment(name: str) -> NoReturn:
    help = "store the result in a `MutArray`"
    raise CompileError(f"a kernel cannot assign to `{name}`, which lives on the host", help=help)


_HELPERS: dict[str, object] = {
    **operators.BINARY,
    **operators.COMPARISONS,
    **callbacks.UNARY,
    **{f"in place {name}": op for name, op in callbacks.IN_PLACE.items()},
    **{f"exact {name}": exact for name, exact in operators.EXACT.items()},
    **{
        helper.__name__: helper
        for helper in (
            *(attributes.attribute, attributes.reach_attribute, attributes.fetch_attribute),
            *(attributes.update_attribute, subscripts.fetch, subscripts.lift, subscripts.load, subscripts.reach),
            *(subscripts.store, subscripts.update, operators.Compared, operators.power_by_constant),
            *(protocols.contains, protocols.iterable, protocols.tested, protocols.unpackable, protocols.untested),
            *(resolve, resolve_exactly, resolve_with_extents, resolve_with_index),
            *(FromEnd, callables.driven, callbacks.numbered, scheduler.pause, slice),
        )
    },
    "formattable": _formattable,
    "leave": _leave,
    "refuse_assignment": _refuse_assignment,
    "attribute_targets": attributes.Targets(),
    "targets": subscripts.Targets(),
}
