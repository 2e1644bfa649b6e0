"""How subscripts, assignments, gathers and scatters are drawn."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from element_types import ANY, BITS, BOOL, COMPLEXES, F32, I32, I64, INTEGERS, ORDERED, Data, Type, cast
from elementwise import Map, as_operand, draw_scalar
from expected import Array, Function, derived, moved, require, summed, with_open_zeros
from inputs import Shape, draw_extent, draw_shape, generator
from movement import draw_axis
from program import Program, Scalar

Draw = Callable[[Program, str], None]


def draw_index(p: Program, extent: int, shape: Shape, of: Type = I64) -> Array:
    """Positions along an axis, which may repeat or count from the end. Some are computed as they are used."""
    require(extent > 0)
    p.fits(shape)
    most = min(extent, np.iinfo(of.dtype).max)
    if of == I64 and p.chance(0.3) and (x := p.find(lambda x: x.shape == shape and x.type.kind & BITS)):
        x = p.astype(x, I64)
        return p.emit("remainder", [x, Scalar(I32, extent)], derived(I64, x.data % extent, []))
    least = -most if of.dtype.kind == "i" and p.chance(0.5) else 0
    return p.load(of, cast(generator(p.dice).randint(least, most, shape), of))


def draw_slice(p: Program, extent: int) -> slice:
    def bound(usual: int) -> int | None:
        return p.dice.choice([None, None, usual, p.dice.randint(-extent - 2, extent + 2)])

    step = p.dice.choice([None, None, None, -1, 2, -2, 3, draw_extent(p.dice, extent)])
    return slice(bound(1), bound(-1), step) if step is None or step > 0 else slice(bound(-2), bound(0), step)


def draw_mask(p: Program, shape: Shape) -> Array:
    x = p.find(lambda x: x.shape == shape and x.type.kind & ORDERED and x.slack is None)
    if x is None or x.type == BOOL:
        return x or p.fresh(BOOL, shape)
    return p.emit("less", [x, Scalar(I32, 1)], derived(BOOL, x.data < 1, []))


def draw_subscripts(p: Program, x: Array, tensors: bool) -> list[Any]:
    """As many as replay/subscripts.cpp takes for the type."""
    kinds = p.dice.choices(
        ["slice", "integer", "newaxis", "ellipsis", "index", "mask"],
        [8, 2, 1, 2, 5 * tensors, 3 * tensors],
        k=p.dice.randint(1, 3 if x.type in (I32, F32) else 2),
    )
    ranks = [
        p.dice.randint(1, max(x.ndim, 1)) if kind == "mask" else kind not in ("newaxis", "ellipsis") for kind in kinds
    ]
    require(sum(ranks) <= x.ndim and kinds.count("ellipsis") <= 1)
    require("mask" not in kinds or kinds.count("mask") + kinds.count("index") == 1)
    subscripts: list[Any] = []
    axis, common = 0, None
    for kind, rank in zip(kinds, ranks, strict=True):
        if kind == "slice":
            subscripts.append(draw_slice(p, x.shape[axis]))
        elif kind == "integer":
            require(x.shape[axis] > 0)
            subscripts.append(p.dice.randrange(-x.shape[axis], x.shape[axis]))
        elif kind == "index":
            common = common or draw_shape(p.dice, max(x.shape[axis], 2), p.dice.randint(1, 2))
            subscripts.append(draw_index(p, x.shape[axis], tuple(1 if p.chance(0.2) else n for n in common)))
        elif kind == "mask":
            subscripts.append(draw_mask(p, x.shape[axis : axis + rank]))
        else:
            subscripts.append(None if kind == "newaxis" else ...)
        axis += x.ndim - sum(ranks) if kind == "ellipsis" else rank
    return subscripts


def key_of(subscripts: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(s.data if isinstance(s, Array) else s for s in subscripts)


def selected(x: Array, subscripts: Sequence[Any]) -> Array:
    return moved(lambda data: data[key_of(subscripts)], x)


def written(x: Array, subscripts: Sequence[Any], values: Array) -> Array:
    """Of repeated positions the last wins, which NumPy does only when both sides are flat."""
    places = np.arange(x.size).reshape(x.shape)[key_of(subscripts)]

    def write(data: Data, given: Data) -> Data:
        flat = data.flatten()
        flat[np.ravel(places)] = np.broadcast_to(given, np.shape(places)).flatten()
        return flat.reshape(data.shape)

    return moved(write, x, values)


def subscript(tensors: bool) -> Draw:
    def draw(p: Program, name: str) -> None:
        x = p.pick(ANY, rank=1)
        subscripts = draw_subscripts(p, x, tensors)
        p.emit(name, [x, *subscripts], selected(x, subscripts))

    return draw


def overlapping(p: Program, x: Array) -> tuple[list[Any], Array]:
    """Subscripts of `x`, and other elements of `x` in the same shape, as in `x(1:) = x(:-1)`."""
    last = p.chance(0.5)
    extent = x.shape[-1 if last else 0]
    shift = draw_extent(p.dice, extent // 2)
    sides = p.dice.choice(
        [
            [slice(shift, None), slice(None, -shift)],
            [slice(None), slice(None, None, -1)],
            [slice(0, extent - extent % 2, 2), slice(1, None, 2)],
            [slice(0, extent - extent % 2, 2), slice(extent // 2)],
        ]
    )
    p.dice.shuffle(sides)
    left, right = ([..., side] if last else [side] for side in sides)
    return left, p.emit("subscript", [x, *right], selected(x, right))


def assignment(combine: Map | None = None) -> Draw:
    """`x(...) = y`, or a compound assignment to `x(...)` or to `x`. Copies and earlier results must not change."""

    def draw(p: Program, name: str) -> None:
        x = p.pick(combine.kinds if combine else ANY, rank=1)
        if p.chance(0.2):
            p.emit("copy", [x], x)
        y: Array | Scalar
        if p.chance(0.35):
            subscripts, y = overlapping(p, x)
        else:
            subscripts = [] if combine and p.chance(0.3) else draw_subscripts(p, x, p.chance(0.5))
            kinds = ANY if x.type.kind == COMPLEXES else ORDERED
            shape = np.shape(x.data[key_of(subscripts)])
            if not combine and p.chance(0.25):
                y = draw_scalar(p, kinds, every_type=True)
            else:
                y = p.beside(shape, x.type if combine or p.chance(0.7) else p.some_type(kinds), grow=False)
        values = as_operand(y, x.type)
        if combine:
            values = combine.result([selected(x, subscripts), values])
        p.emit(name, [x, y, *subscripts], written(x, subscripts, values), into=x.name)
        if isinstance(y, Array) and y is not x and p.chance(0.7):  # so that the write may be in place
            p.drop(y)

    return draw


def take(p: Program, name: str) -> None:
    x = p.pick(ANY, rank=1)
    axis = draw_axis(p, x)
    shape = draw_shape(p.dice, max(x.shape[axis], 2), p.dice.randint(1, 2))
    index = draw_index(p, x.shape[axis], shape, p.some_type(INTEGERS))
    p.emit(name, [x, index, axis], moved(lambda data: np.take(data, index.data.astype("i8"), axis), x))


def take_along_axis(p: Program, name: str) -> None:
    x = p.pick(ANY, rank=1)
    axis, shape = draw_axis(p, x), list(x.shape)
    if p.chance(0.5):
        shape[axis] = draw_extent(p.dice, 2 * shape[axis])
    index = draw_index(p, x.shape[axis], tuple(shape))
    p.emit(name, [x, index, axis], moved(lambda data: np.take_along_axis(data, index.data, axis), x))


def scatter(at: Function | None, kinds: int) -> Draw:
    """`at` is a method such as `np.add.at`. Without one, the values are assigned."""

    def draw(p: Program, name: str) -> None:
        x = p.pick(kinds, rank=1)
        index = draw_index(p, x.shape[0], (draw_extent(p.dice, 3 * x.shape[0]),))
        shape = (index.size, *x.shape[1:])
        require(math.prod(shape) < 500_000)
        y = p.beside(shape, x.type, grow=False)

        def combined(data: Data, values: Data) -> Data:
            assert at
            data = data.copy()
            at(data, index.data, np.broadcast_to(values, shape).copy())
            return data

        if at is None:
            result = written(x, [index], y)
        elif name == "scatter_add":
            # In which type a 16-bit float's repeats are added is left open.
            require(x.type == x.type.working)
            result = summed(combined, [x, y], int(np.bincount(index.data % x.shape[0]).max()))
        else:
            result = with_open_zeros(derived(x.type, combined(p.exact(x).data, p.exact(y).data), [x, y]))
        p.emit(name, [x, index, y], result)

    return draw


def flatnonzero(p: Program, name: str) -> None:
    x = p.exact(p.pick())
    p.emit(name, [x], derived(I64, np.flatnonzero(x.data), []))


def bincount(p: Program, name: str) -> None:
    x, least = p.pick(BITS, rank=1), p.dice.choice([0, 5, 300])
    if x.ndim > 1:
        x = p.emit("flatten", [x], moved(np.ravel, x))
    require(np.all(x.data >= 0) and np.all(x.data.astype("f8") < p.most_elements))
    p.emit(name, [x, least], derived(I64, np.bincount(x.data.astype("i8"), minlength=least), []))
