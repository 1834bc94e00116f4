"""Checks that what a kernel was compiled with is unchanged: constant arguments, globals and called functions."""

from rutile.devices.script import Script
from rutile.frontend import reads
from rutile.frontend.fingerprints import can_change, fingerprint
from rutile.frontend.host import Guard, Read


def require_same(script: Script, expression: str, seen: object) -> None:
    """That the value is interchangeable with the one that was seen."""
    value = script.let(expression)
    if type(seen) in (int, str):
        is_alike = f"type({value}) is {script.constant(type(seen))} and {value} == {script.constant(seen)}"
    else:
        is_alike = f"{script.constant(fingerprint)}({value}) == {script.constant(fingerprint(seen))}"
    script.require(is_alike if can_change(seen) else f"{value} is {script.constant(seen)} or {is_alike}")


def require_guard(script: Script, guard: Guard) -> None:
    holds = f"{script.constant(guard.holds)}()"
    is_same = f"{expression_for(script, guard.read)} is {script.constant(guard.unchanging)}"
    script.require(f"{is_same} or {holds}" if guard.is_told_by_identity else holds)


def expression_for(script: Script, read: Read) -> str:
    """It gives what `read` gives, or raises."""
    match read:
        case reads.Global(namespace, name) if name in namespace:
            return f"{script.constant(namespace)}[{script.constant(name)}]"
        case reads.Global(namespace, name) if name in reads.BUILT_IN:
            own, built_in, key = map(script.constant, (namespace, reads.BUILT_IN, name))
            return f"({own} if {key} in {own} else {built_in})[{key}]"
        case reads.Capture(cell) if read() is not reads.MISSING:
            return f"{script.constant(cell)}.cell_contents"
        case reads.Code(function):
            return f"{script.constant(function)}.__code__"
    return f"{script.constant(read)}()"
