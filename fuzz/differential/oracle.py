"""Runs a program in plain CPython, with none of Rutile's code.

Two things are added to its syntax tree. Values pass through `watch`, which changes none but notices an `int` that needs
more than 64 bits. And `array[i].field = v` replaces the element, since records are values.
"""

import ast
import dataclasses
import sys
from types import ModuleType, SimpleNamespace
from typing import NamedTuple
from unittest import mock

import ml_dtypes
import numpy as np

from fuzz.differential.types import Enum, Record, View

MOST_VALUES = 200_000
FAULTS = (AssertionError, IndexError, KeyError, RuntimeError, ValueError, ZeroDivisionError)


class Departure(Exception):
    """Rutile is documented to differ on this input."""


class Outcome(NamedTuple):
    seen: list  # of each number, with its line
    error: Exception | None
    row: list  # the inputs, as the program left them


class Bits:
    """Stands in for `rutile.bits`."""

    @staticmethod
    def popcount(x):
        return _digits(x).count("1")

    @staticmethod
    def leading_zeros(x):
        return (_digits(x) + "1").index("1")

    @staticmethod
    def reverse(x):
        return np.uint64(int(_digits(x)[::-1], 2)).astype(type(x))

    @staticmethod
    def mul_high(a, b):
        return type(a)(int(a) * int(b) >> 8 * a.itemsize)

    @staticmethod
    def bitcast(x, cls):
        return x.view(cls)


def _digits(x):
    return np.binary_repr(x, 8 * x.itemsize)


class _Place:
    """An element or one of its fields, which is changed by replacing the whole."""

    def __init__(self, get, put):
        vars(self).update(_get=get, _put=put)

    def __getattr__(self, name):
        return getattr(self._get(), name)

    def __setattr__(self, name, value):
        old = self._get()
        self._put(
            old._replace(**{name: value}) if isinstance(old, tuple) else dataclasses.replace(old, **{name: value})
        )


def _place(array, index, *path):
    if not path:
        return _Place(lambda: array[index], lambda value: array.__setitem__(index, value))
    owner = _place(array, index, *path[:-1])
    return _Place(lambda: getattr(owner, path[-1]), lambda value: setattr(owner, path[-1], value))


class _Instrument(ast.NodeTransformer):
    def visit(self, node):
        if isinstance(node, ast.pattern | ast.AnnAssign):
            return node
        node = self.generic_visit(node)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            owner, path = node.value, []
            while isinstance(owner, ast.Attribute):
                owner, path = owner.value, [ast.Constant(owner.attr), *path]
            node.value = _call("_place", node, owner.value, owner.slice, *path)
        is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        return _call("_watch", node, node) if is_read or isinstance(node, ast.BinOp | ast.Call | ast.UnaryOp) else node


def _call(name, where, *args):
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(args), []), where)


class Oracle:
    def __init__(self, program):
        self._program, self._values = program, 0
        tree = ast.fix_missing_locations(_Instrument().visit(ast.parse(program.source)))
        self._module = module = ModuleType("in_cpython")
        vars(module).update(_watch=self._watch, _place=_place)
        with np.errstate(all="ignore"), mock.patch.dict(sys.modules, in_cpython=module):
            exec(compile(tree, "<program>", "exec"), vars(module))
        rt = SimpleNamespace(unroll=iter, f8e4m3=ml_dtypes.float8_e4m3fn, f8e5m2=ml_dtypes.float8_e5m2)
        vars(module).update(thread=SimpleNamespace(local=self._local), bits=Bits, rt=rt)

    def _watch(self, value):
        self._values += 1
        if self._values > MOST_VALUES:
            raise Departure("too long a run")
        if type(value) is int and not -(2**63) <= value < 2**63:
            raise Departure("an `int` past 64 bits")
        return value

    def _local(self, shape, cls):
        element = next((type for type in self._program.classes if type.name == cls.__name__), None)
        return self._objects(element, [None] * shape[0]) if element else np.zeros(shape, cls)

    def _objects(self, type, elements):
        return np.fromiter((self._object(type, element) for element in elements), object)

    def _object(self, type, element):
        """From an element of a structured array, or None for zeros."""
        if isinstance(type, Record):
            fields = (
                self._object(member, element[name] if element is not None else None)
                for name, member in type.fields.items()
            )
            return getattr(self._module, type.name)(*fields)
        number = 0 if element is None else element
        return getattr(self._module, type.name)(int(number)) if isinstance(type, Enum) else type(number)

    def run(self, row):
        """Raises `Departure`, or any error that shows the program to be invalid."""
        row = [
            self._objects(type.element, x) if isinstance(type, View) and x.dtype.names else x.copy()
            for type, x in zip(self._program.columns, row, strict=True)
        ]
        seen, self._values = [], 0

        def see(value, cls):
            if type(value) is not cls:
                raise TypeError(f"the generator expected {cls}, and CPython gives {value!r}")
            seen.append((value, sys._getframe(1).f_lineno))

        try:
            with np.errstate(all="ignore"):
                self._module.program(see, *row, *self._module.GIVEN)
        except OverflowError:
            raise Departure("a number that does not fit") from None
        except FAULTS as error:
            return Outcome(seen, error, row)
        return Outcome(seen, None, row)
