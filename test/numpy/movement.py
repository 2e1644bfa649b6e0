"""How new tensors and views are drawn."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from element_types import ANY, REALS, Data, cast
from expected import Array, Function, derived, moved, require
from inputs import draw_extent, draw_shape
from program import Program

PAD_MODES: list[Any] = ["constant", "edge", "reflect", "symmetric", "wrap"]


def draw_axis(p: Program, x: Array) -> int:
    return p.dice.randrange(-x.ndim, x.ndim)


def draw_axes(p: Program, x: Array) -> tuple[int, ...]:
    count = p.dice.randint(0, x.ndim) if p.chance(0.4) else min(x.ndim, 1)
    return tuple(axis - p.dice.choice([0, x.ndim]) for axis in p.dice.sample(range(x.ndim), count))


def full(p: Program, name: str) -> None:
    of, shape, value = p.some_type(), draw_shape(p.dice, p.size), p.dice.randint(0, 3)
    p.emit(name, [of, shape, value], derived(of, np.full(shape, value), []))


def arange(p: Program, name: str) -> None:
    of, start, step = p.some_type(REALS), p.dice.randint(0, 9), p.dice.choice([1, 1, 3, -1])
    stop = start + step * draw_shape(p.dice, p.size, rank=1)[0]
    require(all(cast(bound, of).item() == bound for bound in (stop, step)) and abs(stop) * of.eps < 1)
    p.emit(name, [of, start, stop, step], derived(of, np.arange(start, stop, step), []))


def eye(p: Program, name: str) -> None:
    of, (rows, columns), diagonal = p.some_type(), draw_shape(p.dice, p.size, rank=2), p.dice.randint(-2, 2)
    p.emit(name, [of, rows, columns, diagonal], derived(of, np.eye(rows, columns, diagonal), []))


def view(
    f: Function, arguments: Callable[[Program, Array], Sequence[Any]] = lambda p, x: [], rank: int = 1
) -> Callable[[Program, str], None]:
    """A function that takes the same arguments in NumPy and in Kiln."""

    def draw(p: Program, name: str) -> None:
        x = p.pick(ANY, rank)
        given = arguments(p, x)
        p.fits(np.shape(f(x.data, *given)))
        p.emit(name, [x, *given], moved(lambda data: f(data, *given), x))

    return draw


def new_shape(p: Program, x: Array) -> list[Any]:
    extents, left = [], x.size
    require(left > 0)
    for _ in range(p.dice.randint(1, 3)):
        extents.append(p.dice.choice([n for n in range(1, math.isqrt(left) + 1) if left % n == 0]))
        left //= extents[-1]
    extents.append(p.dice.choice([left, -1]))
    p.dice.shuffle(extents)
    return [extents]


def shuffles(p: Program, name: str) -> None:
    """Transposes and reshapes in turn, with no read between. Their indices do not simplify, and grow with each."""
    x = p.pick(ANY, rank=2)
    shape = x.shape
    for _ in range(p.dice.randint(1, 7)):
        turned = p.emit("swapaxes", [x, 0, -1], moved(lambda data: np.swapaxes(data, 0, -1), x))
        x = p.emit(name, [turned, shape], moved(lambda data: np.reshape(data, shape), turned))
        p.drop(turned)


def two_axes(p: Program, x: Array) -> list[Any]:
    return [draw_axis(p, x), draw_axis(p, x)]


def larger_shape(p: Program, x: Array) -> list[Any]:
    room = p.most_elements // max(x.size, 1)
    return [
        [
            *[draw_extent(p.dice, room)] * p.dice.randint(0, 1),
            *(draw_extent(p.dice, room) if n == 1 else n for n in x.shape),
        ]
    ]


def shifts(p: Program, x: Array) -> list[Any]:
    axes = draw_axes(p, x) or (0,)
    return [[p.dice.choice([1, -1, p.dice.randint(-2 * x.shape[axis], 2 * x.shape[axis])]) for axis in axes], axes]


def window(p: Program, x: Array) -> list[Any]:
    axis = draw_axis(p, x)
    require(x.size > 0)
    return [draw_extent(p.dice, min(x.shape[axis], 9)), axis]


def layout(p: Program, x: Array) -> list[Any]:
    """A shape, strides and an offset that stay inside `x`."""
    shape = draw_shape(p.dice, max(x.size // 2, 1))
    require(x.size > 0 and 0 not in shape)
    strides = [p.dice.choice([1, 1, -1]) * p.dice.randint(0, (x.size - 1) // (len(shape) * n)) for n in shape]
    return [shape, strides, sum(-stride * (n - 1) for n, stride in zip(shape, strides, strict=True) if stride < 0)]


def as_strided(data: Data, shape: Sequence[int], strides: Sequence[int], offset: int) -> Data:
    flat = np.ascontiguousarray(data).reshape(-1)
    return np.lib.stride_tricks.as_strided(flat[offset:], shape, [stride * flat.itemsize for stride in strides]).copy()


def pad(p: Program, name: str) -> None:
    x, mode = p.pick(ANY, rank=1), p.dice.randrange(len(PAD_MODES))
    require(x.size > 0)
    widths = [p.dice.choice([0, 0, 1, 2, p.dice.randint(0, min(2 * n, 40))]) for n in x.shape for _ in range(2)]
    pairs = list(zip(widths[::2], widths[1::2], strict=True))
    p.fits([n + sum(pair) for n, pair in zip(x.shape, pairs, strict=True)])

    def padded(data: Data, fill: Data) -> Data:
        if mode == 0:
            return np.pad(data, pairs, constant_values=fill)
        # NumPy 1.24 loses the period of a padding that is wider than the data and differs between the two sides.
        most = max(widths)
        for axis, (n, (before, after)) in enumerate(zip(x.shape, pairs, strict=True)):
            sources = np.pad(np.arange(n), most, PAD_MODES[mode])
            data = np.take(data, sources[most - before : most + n + after], axis)
        return data

    p.emit(name, [x, widths, mode], moved(padded, x, derived(x.type, 1, [])))


def cuts(p: Program, x: Array) -> list[Any]:
    axis = draw_axis(p, x)
    return [sorted(p.dice.randint(0, x.shape[axis]) for _ in range(2)), axis, p.dice.randrange(3)]


def joined(f: Function) -> Callable[[Program, str], None]:
    def draw(p: Program, name: str) -> None:
        x = p.pick(ANY, rank=1)
        axis = draw_axis(p, x)
        parts = [x]
        for _ in range(p.dice.randint(1, 3)):
            shape = list(x.shape)
            if f is np.concatenate and p.chance(0.5):
                shape[axis] = draw_extent(p.dice, shape[axis]) - p.chance(0.1)
                parts.append(p.fresh(x.type, tuple(shape)))
            else:
                parts.append(p.astype(p.find(lambda y: y.shape == x.shape and p.chance(0.6)) or x, x.type))
        p.fits([sum(part.size for part in parts)])
        p.dice.shuffle(parts)
        p.emit(name, [parts[0], axis, *parts], moved(lambda *data: f(data, axis), *parts))

    return draw
