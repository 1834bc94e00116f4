"""What to say about Python that a kernel cannot contain."""

import ast
import builtins

from rutile.diagnostics.errors import CompileError
from rutile.frontend.values import Value, host_object

_NO_HEAP = "a kernel has no heap: use a tuple, or `thread.local(shape, dtype)`"
_WRITE_A_LOOP = "write a `for` loop"

_SYNTAX: dict[tuple[type[ast.AST], ...], tuple[str, str]] = {
    (ast.Try, ast.TryStar): ("`try`", "test the condition with `if`: a fault ends the whole launch"),
    (ast.Match,): ("`match`", "write `if` and `elif`"),
    (ast.Import, ast.ImportFrom): ("`import`", "import at the top of the file"),
    (ast.ClassDef,): ("`class`", "define the class outside the kernel"),
    (ast.Dict, ast.DictComp): ("a dict", _NO_HEAP),
    (ast.Set, ast.SetComp): ("a set", _NO_HEAP),
    (ast.ListComp,): ("a list comprehension", f"{_WRITE_A_LOOP}, or a generator expression"),
    (ast.Yield, ast.YieldFrom): ("a generator function", _WRITE_A_LOOP),
    (ast.AsyncFunctionDef, ast.Await): ("a coroutine", "write a plain `def`"),
    (ast.JoinedStr,): ("an f-string", "only the message of an `assert` or a `raise` can be one"),
    (ast.MatMult,): ("`@`", "a thread works on one element at a time: write the sum as a loop"),
}

_CALLS: dict[object, str] = {
    **dict.fromkeys([list, dict, set, frozenset, str, bytearray, sorted], _NO_HEAP),
    **dict.fromkeys([map, filter], "write a generator expression"),
    builtins.print: "store the value in a `MutArray`, or put it in the message of an `assert`",
}


def unsupported(node: ast.AST) -> CompileError:
    what, help = next((words for kinds, words in _SYNTAX.items() if isinstance(node, kinds)), ("this syntax", None))
    return CompileError(f"{what} cannot be used in a kernel", help=help)


def uncallable(callee: Value) -> CompileError:
    target = host_object(callee)
    if not callable(target):
        return CompileError(f"{callee} is not a function")
    help = next((help for function, help in _CALLS.items() if function is target), None)
    if type(target).__module__.startswith("numpy") or getattr(target, "__module__", None) == "numpy":
        help = "use `math` on numbers, and `thread.local` or `block.shared` for arrays"
    elif type(target).__module__.startswith("rutile"):
        help = "a kernel is launched from the host: move what the two share into a plain function"
    return CompileError(
        f"{callee} cannot be called in a kernel",
        help=help or "a kernel can call Python functions, `math`, `operator` and the numeric built-ins",
    )
