"""Compiles the rewritten tree of a function, and decides what each call in it runs."""

import ast
import warnings
from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Any

from rutile.devices.sanitizer import operators, scheduler, subscripts
from rutile.devices.sanitizer.conversions import converter
from rutile.devices.sanitizer.functions import STAND_INS, constructor
from rutile.devices.sanitizer.places import Sites, sites_of
from rutile.devices.sanitizer.primitives import PRIMITIVES, SHORTCUTS
from rutile.devices.sanitizer.rewriting import Rewriter, at
from rutile.devices.sanitizer.threads import current_worker
from rutile.devices.sanitizer.views import FromEnd
from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Span
from rutile.frontend.source import Definition, find_definition
from rutile.language import numbers
from rutile.language.declare import INSTRUCTIONS, is_library, is_primitive

_MOST_FUNCTIONS = 1024

_FIXED: dict[object, Callable[..., Any]] = STAND_INS | PRIMITIVES | SHORTCUTS
for _original, _stand_in in _FIXED.items():
    if isinstance(_stand_in, FunctionType):
        _stand_in.__qualname__ = getattr(_original, "__name__", "")  # which Python's messages about arguments show

_instrumented: dict[object, tuple[CodeType, Definition]] = {}


def resolve(callee: Any) -> Any:
    """What a call of `callee` runs in a kernel."""
    try:
        known = _FIXED.get(callee)
    except TypeError:  # it has no hash
        return callee
    if known or (type(callee) is FunctionType and sites_of(callee.__code__)):
        return known or callee
    return current_worker().thread.block.run.resolved.get(callee) or _resolve_anew(callee)


def resolve_with_index(callee: Any) -> Any:
    """For a call with a negative literal where an atomic has its index. To any other function it is a plain `int`."""
    target = resolve(callee)
    if is_primitive(callee):
        return target
    return lambda *args, **kwargs: target(*map(_plain, args), **{name: _plain(item) for name, item in kwargs.items()})


def _plain(value: Any) -> Any:
    if type(value) is tuple and any(type(item) is FromEnd for item in value):
        return tuple(map(_plain, value))
    return int(value) if type(value) is FromEnd else value


def _resolve_anew(callee: Any) -> Any:
    if isinstance(callee, MethodType):
        return MethodType(resolve(callee.__func__), callee.__self__) if _is_kernel_code(callee.__func__) else callee
    if number_type := numbers.of_class(callee):
        return _FIXED.setdefault(callee, constructor(number_type))
    if not _is_kernel_code(callee):
        return callee
    if is_primitive(callee):
        raise CompileError(f"the sanitizer cannot run `{callee.__name__}`")
    run = current_worker().thread.block.run
    function, _ = instrument(callee, run.lift)
    known = _FIXED if is_library(callee) and not callee.__closure__ else run.resolved
    return known.setdefault(callee, _intrinsic(callee, function) if callee in INSTRUCTIONS else function)


def _is_kernel_code(callee: object) -> bool:
    """Whether it is a function still to be instrumented. NumPy's and the sanitizer's own run as they are."""
    if not isinstance(callee, FunctionType) or sites_of(callee.__code__):
        return False
    module = str(callee.__globals__.get("__name__"))
    return not (module.partition(".")[0] in ("numpy", "collections") or module.startswith(("namedtuple_", __package__)))


def _intrinsic(declared: FunctionType, body: FunctionType) -> Callable[..., Any]:
    types = {name: numbers.of_class(cls) for name, cls in declared.__annotations__.items()}
    convert = {name: converter(type) for name, type in types.items() if type}

    def call(*args: Any, **kwargs: Any) -> Any:
        given = [convert[name](value) for name, value in zip(declared.__code__.co_varnames, args, strict=False)]
        result = body(*given, **{name: convert[name](value) for name, value in kwargs.items()})
        return convert["return"](result) if "return" in convert else result

    return call


def instrument(
    function: FunctionType, lift: Callable[[Any, str], Any], kernel_constants: tuple[str, ...] | None = None
) -> tuple[FunctionType, Definition]:
    """The function's twin, which shares its globals and cells. Only a kernel has `kernel_constants`."""
    original = function.__code__
    key = original, original.co_filename, kernel_constants
    found = _instrumented.get(key)
    if not found:
        if len(_instrumented) >= _MOST_FUNCTIONS:
            _instrumented.clear()
        found = _instrumented[key] = _compile(function, kernel_constants)
    code, definition = found
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
    twin = FunctionType(code, function.__globals__, closure=tuple(cells[name] for name in code.co_freevars))
    if kernel_constants is None:  # a launch has filled in the kernel's own
        defaults = function.__defaults__ or ()
        names = original.co_varnames[original.co_argcount - len(defaults) :]
        twin.__defaults__ = tuple(map(lift, defaults, names))
        twin.__kwdefaults__ = {name: lift(value, name) for name, value in (function.__kwdefaults__ or {}).items()}
    return twin, definition


def _compile(function: FunctionType, kernel_constants: tuple[str, ...] | None) -> tuple[CodeType, Definition]:
    original, definition, in_library = function.__code__, find_definition(function), is_library(function)
    node = definition.node
    if isinstance(node, ast.AsyncFunctionDef) or (kernel_constants is not None and definition.suspension):
        raise CompileError("a kernel cannot be a generator or a coroutine", span=definition.span(node))
    rewriter = Rewriter(definition, _HELPERS, is_library=in_library, kernel_constants=kernel_constants)
    # Only inside a function that has the captured variables does Python compile them as such.
    module = ast.parse("def outer(): pass")
    outer: Any = module.body[0]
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

    code = finished(_inner(_inner(compiled)))
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname), definition


def _inner(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def _leave(span: Span, result: object) -> None:
    current_worker().thread.returned_at = span


_HELPERS: dict[str, object] = {
    **operators.BINARY,
    **operators.COMPARISONS,
    **operators.UNARY,
    **{f"exact {name}": exact for name, exact in operators.EXACT.items()},
    **{
        helper.__name__: helper
        for helper in (
            *(subscripts.attribute, subscripts.fetch, subscripts.lift, subscripts.load, subscripts.store),
            *(subscripts.update, operators.Compared, operators.power_by_constant),
            *(FromEnd, enumerate, resolve, resolve_with_index, scheduler.pause, slice),
        )
    },
    "leave": _leave,
    "targets": subscripts.Targets(),
}
