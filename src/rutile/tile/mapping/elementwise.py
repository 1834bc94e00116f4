"""The ops that make each element by itself."""

import functools

import numpy as np

from rutile.frontend.merge import zero
from rutile.ir import ops, tiles
from rutile.ir.values import TRUE, Value
from rutile.tile.mapping.crew import Held, tabulated
from rutile.tile.mapping.registers import Registers


def count(registers: Registers, op: tiles.Counting) -> None:
    layout = registers.spreading[op.results[0]]
    registers.set(op.results, layout, [registers.crew.positions(layout, [1])])


def apply(registers: Registers, op: tiles.Apply) -> None:
    crew, inside = registers.crew, op.regions[0].walk()
    layout = registers.spreading[op.results[0]] if op.results else registers.spreading.blocked(op.shape)
    planes = [registers.get(operand, layout) for operand in op.operands]
    minds_padding = any(isinstance(x, ops.Loop | ops.For | ops.Check | ops.Access | ops.Exit) for x in inside)
    guards = crew.real(layout) if minds_padding else np.full(layout.held, TRUE, object)

    @functools.cache
    def results(guard: Value, *arguments: Value) -> list[Value]:
        """Broadcast elements repeat, and need the function only once in each branch."""
        return registers.run(op, arguments)

    unset = [zero(result.type) for result in op.results]
    found = crew.where(guards, lambda place: results(guards[place], *(plane[place] for plane in planes)), unset)
    registers.set(op.results, layout, [found[..., at] for at in range(len(unset))])


def select(registers: Registers, op: ops.Select) -> None:
    layout, condition = registers.spreading[op.results[0]], registers.number(op.operands[0])
    a, b = (registers.get(operand, layout) for operand in op.operands[1:])
    chosen = tabulated(layout.held, lambda place: registers.crew.builder.select(condition, a[place], b[place]))
    registers.set(op.results, layout, [chosen])


def pick(registers: Registers, op: tiles.Pick) -> None:
    for operand, result in zip(op.operands, op.results, strict=True):
        layout = registers.spreading[result]
        if not registers.is_tile(operand):
            values = registers.get(operand, layout)
        elif op.picking.moves_nothing:
            held = registers.held(operand, op.picking.source)
            own = held.layout.reshaped(op.shape)
            values = registers.crew.moved(Held(own, held.values.reshape(own.held)), layout)
        else:
            values = registers.crew.moved(registers.held(operand, op.picking.source), layout, op.picking)
        registers.set([result], layout, [values])


def item(registers: Registers, op: tiles.Item) -> None:
    """Every thread holds a tile of one element."""
    for operand, result in zip(op.operands, op.results, strict=True):
        registers.names[result] = registers.held(operand, ()).values.flat[0]
