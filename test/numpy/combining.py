"""How reductions, scans, sorts and products are drawn, and their results."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from element_types import (
    BITS,
    BOOL,
    COMPLEXES,
    F64,
    FLOATS,
    I64,
    INEXACT,
    NUMBERS,
    ORDERED,
    REALS,
    Data,
    Type,
    cast,
    promote,
)
from expected import Array, Function, approximate, converted, derived, mapped, moved, require, summed, with_open_zeros
from inputs import draw_extent
from movement import draw_axes, draw_axis
from program import Program

Axes = tuple[int, ...]
Draw = Callable[[Program, str], None]
# Gives its result with the axes kept.
Reduction = Callable[[Array, Axes], Array]


def length_of(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def depth_of(length: int) -> int:
    """The additions that an element may pass through: Kiln sums in blocks of 1,024, and may join two of them."""
    return min(length, 2100 + length // 1024)


def reduction(model: Reduction, kinds: int, exact: bool = False, keeps: bool = False) -> Draw:
    """`keeps` is for a function such as softmax, which has no `keepdims`."""

    def draw(p: Program, name: str) -> None:
        x = p.pick(kinds)
        axes, keepdims = draw_axes(p, x), keeps or p.chance(0.5)
        y = model(p.exact(x) if exact else x, axes)
        p.emit(name, [x, axes, keepdims], y if keepdims else moved(lambda data: np.squeeze(data, axes), y))

    return draw


def accurate_sum(data: Data, axes: Axes) -> Data:
    """NumPy adds one row after another down a column, and so may round far more often than Kiln is allowed to."""
    wider = {"f": np.longdouble, "c": np.clongdouble}.get(data.dtype.kind)
    sums: Data = np.sum(data, axes, dtype=wider, keepdims=True)
    return sums if wider is None else sums.astype(data.dtype)


def total(x: Array, axes: Axes) -> Array:
    x = converted(x, x.type.total)
    return summed(lambda data: accurate_sum(data, axes), [x], depth_of(length_of(x, axes)))


def nansum(x: Array, axes: Axes) -> Array:
    return total(derived(x.type, np.where(np.isnan(x.data), x.data.dtype.type(0), x.data), [x]), axes)


def widened(x: Array) -> Array:
    return converted(x, x.type.inexact.working)


def mean(x: Array, axes: Axes) -> Array:
    sums, length = total(widened(x), axes), length_of(x, axes)
    ulps = 2 if x.type.kind == COMPLEXES else 0
    return converted(mapped(lambda s: s / s.dtype.type(length), [sums], sums.type, ulps), x.type.inexact)


def multiplied(f: Function, x: Array, axes: Axes) -> Array:
    """A real product has an exponent of its own in Kiln, and so has a long double here."""
    x = converted(x, x.type.total)
    if x.type.kind & BITS:
        return derived(x.type, f(x.data), [x])
    sizes = np.abs(x.wide())
    binades = np.sum(np.abs(np.log2(np.where((sizes > 0) & np.isfinite(sizes), sizes, 1))), axes)
    is_complex = x.type.kind == COMPLEXES
    require(np.all(binades < (100 if is_complex else 16000)) and (not is_complex or np.isfinite(sizes).all()))
    ideal = f(x.data.astype(np.clongdouble if is_complex else np.longdouble))
    error = 2 * length_of(x, axes) * x.type.working.eps * np.abs(ideal)
    return approximate(x.type, ideal, np.where(np.isfinite(ideal), error, 0), [x])


def product(x: Array, axes: Axes) -> Array:
    return multiplied(lambda data: np.prod(data, axes, keepdims=True), x, axes)


def choosing(f: Function) -> Reduction:
    def model(x: Array, axes: Axes) -> Array:
        require(length_of(x, axes) > 0)
        slack = None if x.slack is None else np.max(x.slack, axes, keepdims=True)
        return with_open_zeros(derived(x.type, f(x.data, axes, keepdims=True), [x], slack))

    return model


def counting(f: Function, to: Type) -> Reduction:
    return lambda x, axes: derived(to, f(cast(x.data, BOOL), axes, keepdims=True), [])


def position(f: Function) -> Reduction:
    """Over several axes it is row-major, where NumPy takes one axis or all."""

    def model(x: Array, axes: Axes) -> Array:
        require(x.size > 0)
        ascending = sorted(axis % x.ndim for axis in axes)
        rows = np.moveaxis(x.data, ascending, range(x.ndim - len(axes), x.ndim)).reshape(-1, length_of(x, axes))
        return derived(I64, f(rows, 1).reshape([1 if i in ascending else n for i, n in enumerate(x.shape)]), [])

    return model


def moments(x: Array, axes: Axes) -> tuple[Data, Data, float]:
    """The variance, the root mean square, and the relative error of a sum."""
    x = widened(x)
    data = x.wide()
    require(x.size > 0 and np.all(np.abs(data) < 1e12))
    error = (depth_of(length_of(x, axes)) + 8) * (x.type.eps + F64.eps)
    return np.var(data, axes, keepdims=True), np.sqrt(np.mean(data * data, axes, keepdims=True)), error


def spread(f: Function) -> Reduction:
    """A rising function of the variance, whose bound is that of Chan, Golub and LeVeque."""

    def model(x: Array, axes: Axes) -> Array:
        variance, size, error = moments(x, axes)
        bound = 2 * error * size * (np.sqrt(variance) + error * size) + x.type.inexact.working.tiny
        return approximate(x.type.inexact, f(variance), f(variance + bound) - f(np.maximum(variance - bound, 0)), [x])

    return model


def layer_norm(p: Program, name: str) -> None:
    x = p.exact(p.pick(FLOATS, rank=1))
    _, size, error = moments(x, (-1,))
    # Kiln takes the mean's rounding error off again, which leaves only its square. NumPy must do as well.
    centred = x.wide() - np.mean(x.wide(), -1, keepdims=True)
    deviation = np.sqrt(np.var(centred, -1, keepdims=True) + 1e-5)
    y = (centred - np.mean(centred, -1, keepdims=True)) / deviation
    p.emit(name, [x], approximate(x.type, y, 2 * error * (1 + np.abs(y)) * (1 + error * (size / deviation) ** 2), [x]))


def exponential(f: Callable[[Data, Data, Data], tuple[Data, Data]]) -> Reduction:
    """`f(x - peak, log(sum(exp(x - peak))), peak)` gives the result, and the size that its error is relative to."""

    def model(x: Array, axes: Axes) -> Array:
        wide = widened(x)
        require(x.size > 0 and np.all(np.abs(wide.data) < 1e30))
        peak = np.max(wide.wide(), axes, keepdims=True)
        small = wide.wide() - peak
        ideal, size = f(small, np.log(accurate_sum(np.exp(small), axes)), peak)
        error = (depth_of(length_of(x, axes)) + 32) * (wide.type.eps + F64.eps) * size + wide.type.tiny
        return approximate(x.type.inexact, ideal, error, [x])

    return model


logsumexp = exponential(lambda _, log, peak: (log + peak, 1 + np.abs(log) + np.abs(peak) / 16))
log_softmax = exponential(lambda small, log, _: (small - log, 1 + np.abs(log) + np.abs(small) / 16))
softmax = exponential(lambda small, log, _: (np.exp(small - log), np.exp(small - log) * (1 + np.abs(small) / 16)))


def scan(model: Callable[[Array, int], Array], identity: Callable[[Type], Any], kinds: int, exact: bool = True) -> Draw:
    def draw(p: Program, name: str) -> None:
        x = p.pick(kinds, rank=1)
        axis, exclusive, reverse = draw_axis(p, x), p.chance(0.3), p.chance(0.3)
        require(x.size > 0)

        def forwards(y: Array) -> Array:
            return moved(lambda data: np.flip(data, axis), y) if reverse else y

        def delayed(data: Data, first: Data) -> Data:
            return np.insert(np.delete(data, -1, axis), 0, first, axis)

        y = model(forwards(p.exact(x) if exact else x), axis)
        if exclusive:
            y = moved(delayed, y, Array(y.type, cast(identity(y.type), y.type)))
        p.emit(name, [x, axis, exclusive, reverse], forwards(y))

    return draw


def cumsum(x: Array, axis: int) -> Array:
    """The carry between tiles is compensated, so only the additions within a tile and between chunks count."""
    x = converted(x, x.type.total)
    depth = min(x.shape[axis], 64) + (x.shape[axis] if x.type.working.part == F64 else 0)  # NumPy's own drifts
    return summed(lambda data: np.cumsum(data, axis), [x], depth)


def cumprod(x: Array, axis: int) -> Array:
    return multiplied(lambda data: np.cumprod(data, axis), x, (axis,))


def running(f: Function) -> Callable[[Array, int], Array]:
    return lambda x, axis: with_open_zeros(derived(x.type, f(x.data, axis), [x]))


def linear_recurrence(p: Program, name: str) -> None:
    b = p.pick(NUMBERS, rank=1)
    axis = draw_axis(p, b)
    length = b.shape[axis]
    require(0 < length < 5000)
    a = p.beside(b.shape, b.type, grow=False)
    if b.type.kind & INEXACT and length > 20:  # so that no run of factors overflows
        a = p.load(b.type, cast(np.nan_to_num(a.data / (1.5 * np.abs(a.data).max())), b.type))
    require(b.type.kind & BITS or np.all(np.abs(a.data) < 50))

    def loop(factors: Data, terms: Data) -> Data:
        factors, y = np.moveaxis(np.broadcast_to(factors, terms.shape), axis, 0), np.moveaxis(terms, axis, 0).copy()
        y[0] += factors[0]
        for t in range(1, length):
            y[t] += factors[t] * y[t - 1]
        return np.moveaxis(y, 0, axis)

    p.emit(name, [b, a, axis], summed(loop, [a, b], 4 * min(length, 100), products=True, exactly=False))


def order(data: Data, axis: int, descending: bool) -> Data:
    """Stable in both directions."""
    if not descending:
        return np.argsort(data, axis, kind="stable")
    return data.shape[axis] - 1 - np.flip(np.argsort(np.flip(data, axis), axis, kind="stable"), axis)


def sorting(p: Program, name: str) -> None:
    x = p.exact(p.pick(ORDERED, rank=1))
    axis, descending = draw_axis(p, x), name == "topk" or p.chance(0.4)
    places = order(x.data, axis, descending)
    if name == "topk":
        k = min(draw_extent(p.dice, x.shape[axis]), x.shape[axis])
        p.emit(name, [x, axis, k], derived(I64, np.take(places, np.arange(k), axis), []))
    elif name == "sort":
        p.emit(name, [x, axis, descending], moved(lambda data: np.take_along_axis(data, places, axis), x))
    else:
        p.emit(name, [x, axis, descending], derived(I64, places, []))


def searchsorted(p: Program, name: str) -> None:
    values = p.exact(p.pick(ORDERED))
    keys = p.fresh(values.type, (draw_extent(p.dice, p.size),))
    keys = p.emit("sort", [keys, 0, False], moved(lambda data: np.sort(data, kind="stable"), keys))
    right = p.chance(0.5)
    p.emit(
        name,
        [keys, values, right],
        derived(I64, np.searchsorted(keys.data, values.data, "right" if right else "left"), []),
    )


def factor(p: Program, x: Array, of: Type) -> Array:
    """A right operand for `x`, which may be its own transpose."""
    length = x.shape[-1]
    if x.ndim > 1 and p.chance(0.2):
        return p.emit("swapaxes", [x, -1, -2], moved(lambda data: np.swapaxes(data, -1, -2), x))
    if p.chance(0.2):
        return p.fresh(of, (length,), finite=True)
    batch = x.shape[:-2] if p.chance(0.4) else ()
    return p.fresh(of, (*batch, length, draw_extent(p.dice, p.most_elements // max(length, 1))), finite=True)


def contraction(f: Function, mixed: bool = False) -> Draw:
    def draw(p: Program, name: str) -> None:
        x = p.pick(NUMBERS, rank=1)
        y = factor(p, x, p.some_type(NUMBERS) if mixed and p.chance(0.3) else x.type)
        length = x.shape[-1]
        columns = y.size // max(length, 1) if f is np.dot or y.ndim == 1 else y.shape[-1]
        p.fits([math.prod(x.shape[:-1]), columns])
        require(x.size * columns < 3e7)
        of = promote(x.type, y.type)
        p.emit(name, [x, y], summed(f, [converted(x, of), converted(y, of)], 2 * length, products=True))

    return draw


def outer(p: Program, name: str) -> None:
    x = p.pick(NUMBERS)
    y = p.fresh(x.type, (draw_extent(p.dice, p.most_elements // max(x.size, 1)),), finite=True)
    p.emit(name, [x, y], summed(np.outer, [x, y], 2, products=True))


def images(p: Program, kinds: int) -> tuple[Array, list[int], list[int], list[int]]:
    """[batch, channels, spatial...], and a window, strides and a padding for it."""
    x = p.pick(kinds, rank=3)
    require(x.ndim <= 5 and x.size > 0)
    window = [p.dice.randint(1, min(n, 4)) for n in x.shape[2:]]
    require(x.size * math.prod(window) < 1e7)
    return x, window, [p.dice.randint(1, 3) for _ in window], [p.dice.randrange(taps) for taps in window]


def windows(data: Data, window: list[int], strides: list[int], padding: list[int], fill: Any = 0) -> Data:
    padded = np.pad(data, [(n, n) for n in (0, 0, *padding)], constant_values=fill)
    taps = sliding_window_view(padded, window, tuple(range(2, data.ndim)))  # type: ignore[call-overload,unused-ignore]
    return taps[tuple(slice(None, None, step) for step in (1, 1, *strides))]


def conv(p: Program, name: str) -> None:
    x, window, strides, padding = images(p, REALS)
    w = p.fresh(
        x.type, (draw_extent(p.dice, min(40, p.most_elements * x.shape[1] // x.size)), x.shape[1], *window), True
    )
    require(x.size * w.size // x.shape[1] < 3e7)

    def correlate(data: Data, filters: Data) -> Data:
        axes = [1, *range(-len(window), 0)]
        return np.moveaxis(np.tensordot(windows(data, window, strides, padding), filters, (axes, axes)), -1, 1)

    p.emit(name, [x, w, strides, padding], summed(correlate, [x, w], 2 * w.size // w.shape[0], products=True))


def pool(p: Program, name: str) -> None:
    x, window, strides, padding = images(p, REALS if name == "max_pool" else FLOATS)
    fill = Array(x.type, cast(-np.inf if name == "max_pool" else 0, x.type))
    taps = moved(lambda data, value: windows(data, window, strides, padding, value), x, fill)
    axes = tuple(range(-len(window), 0))
    y = (choosing(np.max) if name == "max_pool" else mean)(taps, axes)
    p.emit(name, [x, window, strides, padding], moved(lambda data: np.squeeze(data, axes), y))
