"""Shared and local arrays. Only the first block to ask for a cluster's array is charged for its part."""

import math
from collections.abc import Callable
from typing import Any

from rutile.codegen.architectures import MOST_SHARED_BYTES
from rutile.codegen.shared_memory import RESERVED_BYTES
from rutile.devices.sanitizer import elements, places
from rutile.devices.sanitizer.arrays import Array, variable_at
from rutile.devices.sanitizer.history import History
from rutile.devices.sanitizer.indices import integer
from rutile.devices.sanitizer.threads import Block, current_worker
from rutile.devices.sanitizer.views import View
from rutile.diagnostics.errors import CompileError, LaunchError
from rutile.diagnostics.render import render
from rutile.language import layouts, numbers
from rutile.language.layouts import ElementType
from rutile.language.numbers import NumberType

_Make = Callable[[tuple[int, ...], ElementType], View]


def allocate(space: str, shape: Any, dtype: Any, make: _Make | None = None, tag: object = None) -> View:
    """One call gives an array for each tag. `make` builds one that is not ordinary."""
    element = _element_type(dtype)
    listed = shape if isinstance(shape, tuple | list) else [shape]
    extents = tuple([integer(extent, "an extent") for extent in listed])
    thread, is_shared = current_worker().thread, space != "local"
    if not is_shared and thread.local is None:
        thread.local = {}
    group = thread.block.cluster if space == "cluster" else thread.block
    known = group.shared if is_shared or thread.local is None else thread.local
    key = places.place(with_turns=False), element, extents, tag
    if is_shared and group.asked_for.setdefault(places.place(with_turns=True), key) != key:
        raise CompileError(
            f"the threads of a {group.name} ask for different shapes or types of one shared array",
            span=places.innermost_span(),
            help="use a shape that all of them agree on, and name the type, as in `f32` or `x.dtype`",
        )
    if key not in known:
        if space == "cluster" and not known:
            thread.block.shared_bytes += RESERVED_BYTES
        if is_shared:
            _reserve(thread.block, extents[space == "cluster" :], element)
        if not all(0 <= extent < 2**31 for extent in extents):
            raise CompileError(f"an array cannot have the shape {extents}")
        if make:
            known[key] = make(extents, element)
        else:
            known[key] = View.of(elements.build(element, lambda type, _: _array(extents, type, is_shared)))
    return known[key]


def _element_type(dtype: Any) -> ElementType:
    if number_type := numbers.of_dtype(dtype):
        return number_type
    known = current_worker().thread.block.run.layouts
    if id(dtype) not in known:  # dtypes that name different classes may be equal
        try:
            known[id(dtype)] = dtype, layouts.of_annotation(dtype)
        except layouts.BadLayout as error:
            help = "name a type such as `f32`, a record class or an enum, or pass `x.dtype`"
            raise CompileError(f"`{dtype}` is not an element type: {error}", help=help) from None
    return known[id(dtype)][1]


def _reserve(block: Block, extents: tuple[int, ...], element: ElementType) -> None:
    """The shape may come from the arguments, so it is the launch that is refused."""
    block.shared_bytes += math.prod(extents) * element.element.size
    if min(extents, default=0) < 0:
        complaint = "but an extent cannot be negative"
    elif block.shared_bytes > MOST_SHARED_BYTES:
        complaint = (
            f"which brings shared memory to {block.shared_bytes:,} bytes, and the limit is {MOST_SHARED_BYTES:,}"
        )
    else:
        return
    name = variable_at(places.innermost_span())
    raise LaunchError(render(f"`{name}` has the shape {extents}, {complaint}", places.here()))


def _array(extents: tuple[int, ...], type: NumberType, is_shared: bool) -> Array:
    array = Array(extents, type, [type.python_class(0)] * math.prod(extents))
    if is_shared:
        array.history, array.allocated_at = History(), places.innermost_span()
    return array
