"""What each value of a tile kernel has become in the code of a thread."""

from collections.abc import Mapping, Sequence

import numpy as np

from rutile.frontend import values as front
from rutile.ir import ops
from rutile.ir.copying import fresh_copy
from rutile.ir.tiles import Shape
from rutile.ir.types import Type
from rutile.ir.values import Value
from rutile.tile.mapping.crew import Crew, Held, Values, tabulated
from rutile.tile.mapping.layouts import Layout
from rutile.tile.mapping.spreading import Spreading


class Registers:
    def __init__(self, crew: Crew, spreading: Spreading, shapes: Mapping[Value, Shape]) -> None:
        self.crew, self.spreading, self._shapes = crew, spreading, shapes
        self.names: dict[Value, Value] = {}  # of numbers
        self.targets: dict[ops.Op, ops.Op] = {}
        self._tiles: dict[Value, Held] = {}

    def is_tile(self, value: Value) -> bool:
        return value in self._shapes

    def number(self, value: Value) -> Value:
        return self.names.get(value, value)

    def view(self, template: front.Value) -> front.Value:
        """The front end's value, made of the new numbers."""
        if isinstance(template, front.Number):
            return front.Number(template.type, tuple(map(self.number, template.machine)))
        if isinstance(template, front.Reference):
            return front.Reference(self.number(template.machine))
        return template.with_parts([self.view(part) for part in template.parts])

    def layout(self, value: Value, shape: Shape) -> Layout:
        return self.spreading[value] if self.is_tile(value) else self.spreading.blocked(shape)

    def held(self, value: Value, shape: Shape) -> Held:
        """As it is. A number counts as a tile of the shape."""
        layout = self.layout(value, shape)
        return Held(layout, self.get(value, layout))

    def get(self, value: Value, layout: Layout) -> Values:
        """Moved and broadcast."""
        if not self.is_tile(value):
            return np.full(layout.held, self.number(value), object)
        held = self._tiles[value]
        return np.broadcast_to(self.crew.moved(held, layout.reduced_to(held.layout.shape)), layout.held)

    def set(self, results: Sequence[Value], layout: Layout, planes: Sequence[Values]) -> None:
        for result, values in zip(results, planes, strict=True):
            own = self.spreading[result]
            self._tiles[result] = Held(own, self.crew.moved(Held(layout, values), own))

    def passed(self, sources: Sequence[Value], destinations: Sequence[Value]) -> list[Value]:
        """What a jump passes for them."""
        flat: list[Value] = []
        for source, destination in zip(sources, destinations, strict=True):
            is_tile = self.is_tile(destination)
            flat += self.get(source, self.spreading[destination]).flat if is_tile else [self.number(source)]
        return flat

    def received(self, destinations: Sequence[Value]) -> list[Value]:
        """New values for them, in the order of `passed`."""
        flat: list[Value] = []
        for value in destinations:
            if self.is_tile(value):
                layout = self.spreading[value]
                self._tiles[value] = Held(layout, _new_values(layout, value.type))
                flat += self._tiles[value].values.flat
            else:
                self.names[value] = Value(value.type)
                flat.append(self.names[value])
        return flat

    def copy(self, op: ops.Op) -> None:
        self.crew.builder.region.ops.append(fresh_copy(op, self.names, self.targets))

    def run(self, op: ops.Op, arguments: Sequence[Value]) -> list[Value]:
        """The results of the op's function of elements."""
        (region,) = op.regions
        self.names.update(zip(region.parameters, arguments, strict=True))
        *body, end = region.ops
        for inner in body:
            self.copy(inner)
        return [self.number(operand) for operand in end.operands]


def _new_values(layout: Layout, type: Type) -> Values:
    return tabulated(layout.held, lambda _: Value(type))
