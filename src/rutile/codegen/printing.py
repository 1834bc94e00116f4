"""A thread's side of `print`: it appends a record to the buffer that `abi.PrintChannel` describes."""

from collections.abc import Sequence

from rutile.codegen import abi
from rutile.codegen.target import Target
from rutile.codegen.writer import Operand, i64
from rutile.ir import ops


def append_record(target: Target, op: ops.Print, values: Sequence[Operand]) -> None:
    code, (counters, buffer, first_site) = target.code, target.print_channel
    types = tuple(value.scalar_type for value in op.operands)
    site = code.binary("add", first_site, len(target.print_sites) + 1)
    target.print_sites.append(abi.PrintSite(op.text, types))

    def count(counter: int, amount: int) -> Operand:
        return code.let("i64", f"atomicrmw add {code.element('i64', counters, counter)}, {i64(amount)} monotonic")

    start = count(abi.WORDS_TAKEN, 1 + len(values))
    fits = code.compare("ult", start, abi.PRINT_WORDS - len(values))
    with code.when(fits):
        record = code.element("i64", buffer, start)
        for at, word in enumerate(target.words(values, types), 1):
            code.store(word, code.element("i64", record, at))
        target.publish(code.binary("or", site, code.binary("shl", target.print_order(), abi.SITE_BITS)), record)
    with code.when(code.binary("xor", fits, 1)):
        count(abi.PRINTS_DROPPED, 1)
