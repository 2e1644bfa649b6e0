"""How matrices' parts, einsum, statistics, sets and series are drawn, and their results."""

import math
from functools import partial
from typing import Any

import numpy as np

from combining import Axes, Draw, depth_of, length_of, total, widened
from element_types import ANY, BOOL, F64, FLOATS, I64, INEXACT, NUMBERS, ORDERED, Data, cast
from expected import Array, Function, approximate, derived, mapped, moved, require, summed, with_open_zeros
from inputs import draw_extent
from movement import draw_axes, draw_axis
from program import Program, Scalar

OVERLAPS = ["full", "same", "valid"]


def moderate(x: Array) -> Data:
    """The elements in double precision, if their squares are far from overflow."""
    require(x.size > 0 and np.all(np.abs(x.wide()) < 1e12))
    return x.wide()


def sum_error(x: Array, length: int) -> float:
    return (depth_of(length) + 8) * (x.type.inexact.working.eps + F64.eps)


# Matrices


def offset(p: Program, x: Array) -> list[Any]:
    return [p.dice.choice([0, 1, -1, p.dice.randint(-x.shape[-1] - 1, x.shape[-1] + 1)])]


def offset_and_axes(p: Program, x: Array) -> list[Any]:
    return [*offset(p, x), *p.dice.sample(range(x.ndim), 2)]


def diag_offset(p: Program, x: Array) -> list[Any]:
    require(x.ndim == 2 or (x.ndim == 1 and x.size < 1000))
    return offset(p, x)


def trace(p: Program, name: str) -> None:
    x = p.pick(ANY, rank=2)
    given = offset_and_axes(p, x)
    sums = total(moved(lambda data: np.diagonal(data, *given), x), (-1,))
    p.emit(name, [x, *given], moved(lambda data: data[..., 0], sums))


def kron(p: Program, name: str) -> None:
    x = p.pick(NUMBERS, rank=1)
    p.fits([x.size, 2])
    y = p.fresh(x.type, tuple(p.dice.randint(1, 3) for _ in range(p.dice.randint(1, 2))), finite=True)
    p.emit(name, [x, y], summed(np.kron, [x, y], 2, products=True))


def cross(p: Program, name: str) -> None:
    x = p.fresh(p.some_type(NUMBERS), (draw_extent(p.dice, p.size // 3), 3), finite=True)
    y = p.fresh(x.type, p.dice.choice([x.shape, (3,)]), finite=True)
    signs = derived(x.type, np.cross(np.eye(3, dtype=int)[:, None], np.eye(3, dtype=int)), [])

    def f(*data: Data) -> Data:
        return np.einsum("jki,...j,...k->...i", *data)

    p.emit(name, [x, y], summed(f, [signs, x, y], 4, products=True))


def vecdot(p: Program, name: str) -> None:
    x = p.pick(NUMBERS, rank=1)
    y = p.fresh(x.type, x.shape[p.dice.randrange(x.ndim) :], finite=True)

    def f(a: Data, b: Data) -> Data:
        return np.einsum("...i,...i", np.conj(a), b)

    p.emit(name, [x, y], summed(f, [x, y], 2 * depth_of(x.shape[-1]), products=True))


def tensordot(p: Program, name: str) -> None:
    x = p.pick(NUMBERS, rank=1)
    axes = draw_axes(p, x)
    places = p.dice.sample(range(len(axes) + 1), len(axes))
    extents = {place: x.shape[axis] for place, axis in zip(places, axes, strict=True)}
    y = p.fresh(x.type, tuple(extents.get(i, p.dice.randint(1, 5)) for i in range(len(axes) + 1)), finite=True)

    def f(a: Data, b: Data) -> Data:
        return np.tensordot(a, b, (axes, places))

    p.emit(name, [x, y, axes, places], summed(f, [x, y], 2 * length_of(x, axes), products=True))


def einsum(p: Program, name: str) -> None:
    """Three operands over a few labels, which may repeat, broadcast, or hide in an ellipsis."""
    of = p.some_type(NUMBERS).working  # a product of 16-bit floats is rounded after each pair
    extents = {label: draw_extent(p.dice, 9) for label in "ijkL"}
    lead = (p.dice.randint(1, 4),) if p.chance(0.3) else ()
    words = ["".join(p.dice.choices("ijkL", k=p.dice.randint(0, 3))) for _ in range(3)]
    operands, written = [], []
    for word in words:
        thin = p.dice.choice(word) if word and p.chance(0.15) else ""
        stacked = lead if p.chance(0.6) else ()
        shape = (*stacked, *(1 if label == thin else extents[label] for label in word))
        operands.append(p.fresh(of, shape, finite=True))
        written.append("..." * len(stacked) + word)
    text, used = ",".join(written), sorted(set("".join(words)))
    if p.chance(0.7):
        text += "->" + "..." * ("." in text) + "".join(p.dice.sample(used, p.dice.randint(0, len(used))))
    depth = 4 * math.prod(extents[label] for label in used)
    y = summed(lambda *data: np.einsum(text, *data), operands, depth, products=True)
    p.emit(name, [*operands, f"({text})"], y)


# Statistics


def between(x: Array, axes: Axes, q: float) -> Array:
    """NumPy interpolates towards an infinity with NaN, so those are left out."""
    require(x.size > 0 and not np.any(np.abs(x.wide()) > 1e30))
    low, high = (np.quantile(x.wide(), q, axes, keepdims=True, method=method) for method in ("lower", "higher"))
    ideal = np.quantile(x.wide(), q, axes, keepdims=True)
    working = x.type.inexact.working
    error = (4 * working.eps + length_of(x, axes) * F64.eps) * (np.abs(low) + np.abs(high)) + working.tiny
    if np.array_equal(low, high, equal_nan=True):
        return with_open_zeros(derived(x.type.inexact, low, []))
    return approximate(x.type.inexact, ideal, np.nan_to_num(error), [x])


def median(x: Array, axes: Axes) -> Array:
    return between(x, axes, 0.5)


def quantile(p: Program, name: str) -> None:
    x = p.exact(p.pick(ORDERED))
    axes, q = draw_axes(p, x), p.dice.choice([0, 1, 0.25, 0.99, p.dice.random()])
    p.emit(name, [x, axes, Scalar(F64, q)], between(x, axes, q))


def nanmean(x: Array, axes: Axes) -> Array:
    data = widened(x).wide()
    require(x.size > 0 and not np.any(np.abs(data) > 1e12))
    error = sum_error(x, length_of(x, axes)) * np.nanmean(np.abs(data), axes, keepdims=True)
    return approximate(x.type.inexact, np.nanmean(data, axes, keepdims=True), np.nan_to_num(error), [x])


def nanvar(x: Array, axes: Axes) -> Array:
    data = widened(x).wide()
    require(x.size > 0 and not np.any(np.abs(data) > 1e12))
    variance, error = np.nanvar(data, axes, keepdims=True), sum_error(x, length_of(x, axes))
    bound = 2 * error * (variance + error * np.nanmean(np.abs(data) ** 2, axes, keepdims=True))
    return approximate(x.type.inexact.part, variance, np.nan_to_num(bound) + x.type.inexact.working.tiny, [x])


def covariance(p: Program, name: str) -> None:
    x = p.exact(p.pick(ANY, rank=2))
    require(x.ndim == 2 and 1 < x.shape[0] < 300 and x.shape[1] > 1)
    data = moderate(x)
    size, deviation = np.sqrt(np.mean(np.abs(data) ** 2, 1)), np.std(data, 1)
    error = 8 * (x.shape[1] + 8) * (x.type.inexact.working.eps + F64.eps)
    if name == "corrcoef":
        require(np.all(deviation > 1e-3 * size + 1e-9))
        ideal, size = np.corrcoef(data), size / deviation
    else:
        ideal = np.cov(data)
    p.emit(name, [x], approximate(x.type.inexact, ideal, error * np.outer(size, size), [x]))


def histogram(p: Program, name: str) -> None:
    x = p.exact(p.pick(ORDERED))
    bins, low, high = draw_extent(p.dice, min(p.size, 3000)), p.dice.randint(-4, 0), p.dice.randint(1, 100)
    edges = cast(np.linspace(low, high, bins + 1), x.type.inexact)
    require(np.all(np.diff(edges) > 0))
    p.emit(name, [x, bins, low, high], derived(I64, np.histogram(cast(x.data, x.type.inexact), edges)[0], []))


def digitize(p: Program, name: str) -> None:
    x, right = p.exact(p.pick(ORDERED)), p.chance(0.5)
    require(x.type != BOOL and not np.any(np.abs(x.wide()) > 2**53))  # NumPy compares in double
    edges = np.sort(p.fresh(x.type, (draw_extent(p.dice, 50),), finite=True).data)[:: p.dice.choice([1, -1])]
    require(np.all(np.abs(edges.astype("f8")) <= 2**53))
    p.emit(name, [x, p.load(x.type, edges.copy()), right], derived(I64, np.digitize(x.data, edges, right), []))


# Sets


def unique(p: Program, name: str) -> None:
    """Each row gives one of the results."""
    x = p.exact(p.pick(ANY))
    require(name == "unique" or not np.isnan(x.data).any())
    require(x.type.kind & ORDERED or not np.isnan(x.data).any())
    values, first, inverse, counts = np.unique(x.data.ravel(), True, True, True)
    results = {"unique_all": first, "unique_inverse": inverse.reshape(x.shape), "unique_counts": counts}
    y = with_open_zeros(derived(x.type, values, [x])) if name == "unique" else derived(I64, results[name], [])
    p.emit(name, [x], y)


def isin(p: Program, name: str) -> None:
    x = p.exact(p.pick(ANY))
    members = p.fresh(x.type, (draw_extent(p.dice, min(p.size, 100)),))
    p.emit(name, [x, members], derived(BOOL, np.any(x.data[..., None] == members.data, -1), []))


def argwhere(p: Program, name: str) -> None:
    x = p.exact(p.pick(ANY))
    p.emit(name, [x], derived(I64, np.argwhere(x.data), []))


# Series


def diff(p: Program, name: str) -> None:
    x = p.pick(ANY, rank=1)
    axis, order = draw_axis(p, x), p.dice.randint(1, 2)
    require(x.shape[axis] > order)
    y = x
    for _ in range(order):
        after, before = (moved(partial(np.delete, obj=end, axis=axis), y) for end in (0, -1))
        y = mapped(np.not_equal if x.type == BOOL else np.subtract, [after, before], x.type)
    p.emit(name, [x, order, axis], y)


def interp(p: Program, name: str) -> None:
    x = p.exact(p.pick(FLOATS))
    knots = p.load(x.type, np.unique(p.fresh(x.type, (draw_extent(p.dice, 200),), finite=True).data))
    values = p.fresh(x.type, knots.shape, finite=True)
    require(knots.size > 1)
    error = 8 * x.type.working.eps * np.abs(values.wide()).max()
    ideal = np.interp(x.wide(), knots.wide(), values.wide())
    p.emit(name, [x, knots, values], approximate(x.type, ideal, np.where(np.isnan(ideal), 0, error), [x]))


def trapezoid(p: Program, name: str) -> None:
    x = p.pick(INEXACT, rank=1)
    axis = draw_axis(p, x)
    moderate(x)

    def f(data: Data) -> Data:
        return np.sum(np.delete(data, 0, axis) + np.delete(data, -1, axis), axis) * 1.5

    p.emit(name, [x, 3, axis], summed(f, [x], depth_of(x.shape[axis]) + 2, exactly=False))


def polyval(p: Program, name: str) -> None:
    x = p.pick(NUMBERS)
    require(np.all(np.abs(x.wide()) < 1e3))
    terms = p.fresh(x.type, (p.dice.randint(1, 6),), finite=True)
    p.emit(name, [x, terms], summed(np.polyval, [terms, x], 8 * terms.size, products=True, exactly=False))


def overlapping(f: Function) -> Draw:
    def draw(p: Program, name: str) -> None:
        x = p.exact(p.pick(NUMBERS, rank=1))
        require(0 < x.size < 50_000)
        x = p.emit("flatten", [x], moved(np.ravel, x))
        y, mode = p.fresh(x.type, (draw_extent(p.dice, min(p.size, 1000)),), finite=True), p.dice.randrange(3)
        taps = min(x.size, y.size)
        if taps >= 128 and x.type.kind & INEXACT:  # the error of a transform is spread over all its results
            error = 32 * x.type.working.eps * np.linalg.norm(moderate(x)) * np.linalg.norm(moderate(y))
            result = approximate(x.type, f(x.wide(), y.wide(), OVERLAPS[mode]), error, [x, y])
        else:
            result = summed(lambda a, v: f(a, v, OVERLAPS[mode]), [x, y], 2 * taps, products=True)
        p.emit(name, [x, y, mode], result)

    return draw


def nan_to_num(p: Program, name: str) -> None:
    x = p.exact(p.pick(ANY))
    huge = x.type.part.huge
    p.emit(name, [x], derived(x.type, np.nan_to_num(x.data, posinf=huge, neginf=-huge), [x]))


# Joining


def stacked(f: Function) -> Draw:
    def draw(p: Program, name: str) -> None:
        x = p.pick(ANY)
        y = p.fresh(x.type, x.shape)
        p.emit(name, [x, y], moved(lambda *parts: f(parts), x, y))

    return draw


def one_slice(p: Program, x: Array) -> list[Any]:
    axis = draw_axis(p, x)
    require(0 < x.shape[axis] < 100)
    return [p.dice.randrange(x.shape[axis]), axis]


def broadcast_arrays(p: Program, name: str) -> None:
    x = p.pick(ANY)
    y = p.beside(x.shape, x.type)
    p.emit(name, [y, x], moved(lambda data: np.broadcast_arrays(data, x.data)[0], y))


def repeat_each(p: Program, name: str) -> None:
    x = p.pick(ANY, rank=1)
    axis = draw_axis(p, x)
    counts = p.load(I64, np.abs(p.fresh(I64, (x.shape[axis],), finite=True).data % 3))
    p.emit(name, [x, counts, axis], moved(lambda data: np.repeat(data, counts.data, axis), x))
