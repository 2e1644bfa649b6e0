"""The functions that programs are made of. Each has a row of the same name in replay/."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

import numpy as np

import combining as c
import elementwise as e
import everyday as d
import movement as m
import spectral
import subscripts as s
from element_types import ANY, BITS, BOOL, BOOLS, FLOATS, I32, I64, INEXACT, INTEGERS, NUMBERS, ORDERED, REALS
from elementwise import Map, one, part, truth
from expected import Function
from program import Program


@dataclass(frozen=True)
class Row:
    """`draw(program, name)` chooses operands, works out the result, and emits the step."""

    name: str
    draw: Callable[[Program, str], None]

    def __call__(self, p: Program) -> None:
        self.draw(p, self.name)


def maths(name: str, f: Function, ulps: float, kinds: int = FLOATS, arity: int = 1, rough: bool = False) -> Map:
    """A float function, with the greater of its two bounds in docs/numerics.md."""
    return Map(name, f, kinds, arity, ulps, 32, rough=rough, floating=True, reads_signs=True)


ADD = Map("add", np.add, ANY, 2, mixed=True)
SUBTRACT = Map("subtract", np.subtract, NUMBERS, 2)
MULTIPLY = Map("multiply", np.multiply, ANY, 2, complex_ulps=3, multiplies=True)
XOR = Map("bitwise_xor", np.bitwise_xor, BITS, 2)

# Families of rows, each after its share of the steps.
TABLE: list[tuple[int, list[Row | Map]]] = [
    (2, [Row("full", m.full), Row("arange", m.arange), Row("eye", m.eye)]),
    (14, [ADD, ADD, SUBTRACT, MULTIPLY, Row("astype", e.astype)]),
    (10, [
        Map("divide", e.divide, NUMBERS, 2, complex_ulps=8, rough=True, reads_signs=True),
        Map("fmod", e.rest(np.fmod), REALS, 2, jumps=True),
        Map("remainder", e.rest(np.remainder), REALS, 2, jumps=True, opens_zeros=True),
        Map("floor_divide", e.floor_divide, REALS, 2, jumps=True, reads_signs=True),
        Map("pow", e.power, REALS, 2, ulps=16, rough=True, scalars=False, reads_signs=True),
        Map("bitwise_and", np.bitwise_and, BITS, 2),
        Map("bitwise_or", np.bitwise_or, BITS, 2),
        XOR,
        Map("left_shift", np.left_shift, INTEGERS, 2),
        Map("right_shift", np.right_shift, INTEGERS, 2),
        Map("less", np.less, ORDERED, 2, gives=truth, mixed=True),
        Map("greater_equal", np.greater_equal, ORDERED, 2, gives=truth),
        Map("equal", np.equal, ANY, 2, gives=truth),
        Map("not_equal", np.not_equal, ORDERED, 2, gives=truth),
        Row("logical_and", e.logical(np.logical_and, ORDERED)),
        Row("logical_or", e.logical(np.logical_or, BOOLS)),
        Row("where", e.where),
        Map("minimum", np.minimum, ORDERED, 2, opens_zeros=True),
        Map("maximum", np.maximum, ORDERED, 2, opens_zeros=True),
        Map("clip", lambda x, high: np.minimum(np.maximum(x, x.dtype.type(1)), high), REALS, 2, scalars=False),
        Map("multiply_add", e.multiply_add, FLOATS, 3, ulps=1),
        Map("copysign", np.copysign, FLOATS, 2, jumps=True, reads_signs=True),
    ]),
    (6, [
        Map("negative", np.negative, NUMBERS),
        Map("invert", np.invert, BITS),
        Map("logical_not", np.logical_not, ANY, gives=truth),
        Map("abs", np.abs, ANY, complex_ulps=4, gives=part),
        Map("sign", e.sign, NUMBERS, complex_ulps=6, jumps=True, opens_zeros=True),
        Map("square", lambda x: x * x, ANY, complex_ulps=3, multiplies=True),
        Map("cube", lambda x: x * x * x, NUMBERS, ulps=2, complex_ulps=6),
        Map("inverse_square", lambda x: 1 / (x * x), FLOATS, ulps=2, rough=True),
        Map("popcount", e.popcount, INTEGERS),
        Map("floor", e.rounding(np.floor), ORDERED, jumps=True),
        Map("ceil", e.rounding(np.ceil), ORDERED, jumps=True),
        Map("trunc", e.rounding(np.trunc), ORDERED, jumps=True),
        Map("round", e.rounding(np.rint), ANY, jumps=True),
        Map("mantissa", lambda x: np.frexp(x)[0], FLOATS, jumps=True),
        Map("exponent", lambda x: np.where(np.isfinite(x), np.frexp(x)[1], 0), FLOATS, gives=lambda _: I32),
        Map("fraction", lambda x: np.modf(x)[0], FLOATS, jumps=True),
        Map("isnan", np.isnan, ANY, gives=truth),
        Map("isinf", np.isinf, ANY, gives=truth),
        Map("isfinite", np.isfinite, ANY, gives=truth),
        Map("signbit", np.signbit, ORDERED, gives=truth, jumps=True, reads_signs=True),
        Map("real", np.real, ANY, gives=part),
        Map("imag", np.imag, ANY, gives=part),
        Map("conj", np.conj, ANY),
    ]),
    (7, [
        maths("sqrt", np.sqrt, 0, ANY),
        maths("rsqrt", lambda x: 1 / np.sqrt(x), 2.5, rough=True),
        maths("cbrt", np.cbrt, 4),
        maths("hypot", np.hypot, 4, arity=2),
        maths("exp", np.exp, 3, ANY, rough=True),
        maths("exp2", np.exp2, 3),
        maths("expm1", np.expm1, 4),
        Map("log", np.log, ANY, 1, 3, 32, lambda x: x.dtype.kind == "c", floating=True, reads_signs=True),
        maths("log2", np.log2, 4),
        maths("log10", np.log10, 4),
        maths("log1p", np.log1p, 4),
        Map("logaddexp", np.logaddexp, FLOATS, 2, ulps=4, floor=one),
        maths("sin", np.sin, 4, ANY, rough=True),
        maths("cos", np.cos, 4, rough=True),
        maths("tan", np.tan, 5, rough=True),
        maths("asin", np.arcsin, 4.5),
        maths("acos", np.arccos, 4),
        maths("atan", np.arctan, 5),
        maths("atan2", np.arctan2, 6, arity=2),
        maths("sinh", np.sinh, 4),
        maths("cosh", np.cosh, 4),
        maths("tanh", np.tanh, 5, ANY, rough=True),
        maths("asinh", np.arcsinh, 4),
        maths("acosh", np.arccosh, 4.5),
        maths("atanh", np.arctanh, 5),
        maths("erf", e.erf, 16),
        Map("angle", np.angle, INEXACT, ulps=6, complex_ulps=6, gives=part, reads_signs=True),
        Map("relu", lambda x: np.maximum(x, x.dtype.type(0)), REALS, opens_zeros=True),
        Map("leaky_relu", lambda x: np.where(x > 0, x, 0.01 * x), FLOATS, ulps=2),
        Map("elu", lambda x: np.where(x > 0, x, np.expm1(x)), FLOATS, ulps=4),
        Map("sigmoid", e.sigmoid, FLOATS, ulps=6),
        Map("silu", e.gated(e.sigmoid), FLOATS, ulps=8, floor=lambda _: 1e-25),
        Map("gelu", e.gated(e.normal_cdf), FLOATS, ulps=16, floor=lambda x: np.minimum(abs(x), 9)),
        Map("softplus", lambda x: np.logaddexp(x, 0), FLOATS, ulps=8),
    ]),
    (22, [
        Row("reshape", m.view(np.reshape, m.new_shape, rank=0)),
        Row("reshape", m.shuffles),
        Row("flatten", m.view(np.ravel, rank=0)),
        Row("transpose", m.view(np.transpose, lambda p, x: [p.dice.sample(range(x.ndim), x.ndim)], rank=2)),
        Row("swapaxes", m.view(np.swapaxes, m.two_axes, rank=2)),
        Row("moveaxis", m.view(np.moveaxis, m.two_axes, rank=2)),
        Row("broadcast_to", m.view(np.broadcast_to, m.larger_shape, rank=0)),
        Row("expand_dims", m.view(np.expand_dims, lambda p, x: [p.dice.randint(-x.ndim - 1, x.ndim)], rank=0)),
        Row("squeeze", m.view(np.squeeze)),
        Row("flip", m.view(np.flip, lambda p, x: [m.draw_axes(p, x)])),
        Row("roll", m.view(np.roll, m.shifts)),
        Row("tile", m.view(np.tile, lambda p, x: [[p.dice.choice([1, 1, 2, 3]) for _ in range(p.dice.randint(1, 2))]])),
        Row("repeat", m.view(np.repeat, lambda p, x: [p.dice.randint(1, 3), m.draw_axis(p, x)])),
        Row("sliding_window", m.view(np.lib.stride_tricks.sliding_window_view, m.window)),
        Row("as_strided", m.view(m.as_strided, m.layout)),
        Row("split", m.view(lambda x, cuts, axis, i: np.split(x, cuts, axis)[i], m.cuts)),
        Row("pad", m.pad),
        Row("concatenate", m.joined(np.concatenate)),
        Row("stack", m.joined(np.stack)),
        Row("copy", m.view(np.copy, rank=0)),
    ]),
    (10, [Row("subscript", s.subscript(tensors=False)), Row("subscript", s.subscript(tensors=True))]),
    (12, [
        *[Row("assign", s.assignment())] * 4,
        Row("add_to", s.assignment(ADD)),
        Row("subtract_from", s.assignment(replace(SUBTRACT, kinds=REALS))),
        Row("multiply_by", s.assignment(replace(MULTIPLY, kinds=REALS))),
        Row("xor_with", s.assignment(XOR)),
    ]),
    (5, [
        Row("take", s.take),
        Row("take_along_axis", s.take_along_axis),
        Row("put", s.scatter(None, ANY)),
        Row("scatter_add", s.scatter(np.add.at, NUMBERS)),
        Row("scatter_min", s.scatter(np.minimum.at, ORDERED)),
        Row("scatter_max", s.scatter(np.maximum.at, ORDERED)),
        Row("flatnonzero", s.flatnonzero),
        Row("bincount", s.bincount),
    ]),
    (12, [
        *[Row("sum", c.reduction(c.total, ANY))] * 3,
        Row("nansum", c.reduction(c.nansum, ANY, exact=True)),
        Row("mean", c.reduction(c.mean, ANY)),
        Row("prod", c.reduction(c.product, ANY, exact=True)),
        Row("min", c.reduction(c.choosing(np.min), ORDERED)),
        Row("max", c.reduction(c.choosing(np.max), ORDERED)),
        Row("nanmin", c.reduction(c.choosing(np.fmin.reduce), ORDERED, exact=True)),
        Row("nanmax", c.reduction(c.choosing(np.fmax.reduce), ORDERED, exact=True)),
        Row("argmin", c.reduction(c.position(np.argmin), ORDERED, exact=True)),
        Row("argmax", c.reduction(c.position(np.argmax), ORDERED, exact=True)),
        Row("any", c.reduction(c.counting(np.any, BOOL), ANY, exact=True)),
        Row("all", c.reduction(c.counting(np.all, BOOL), ANY, exact=True)),
        Row("count_nonzero", c.reduction(c.counting(np.sum, I64), ANY, exact=True)),
        Row("var", c.reduction(c.spread(np.positive), ORDERED, exact=True)),
        Row("stddev", c.reduction(c.spread(np.sqrt), ORDERED, exact=True)),
        Row("logsumexp", c.reduction(c.logsumexp, ORDERED, exact=True)),
        Row("softmax", c.reduction(c.softmax, ORDERED, exact=True, keeps=True)),
        Row("log_softmax", c.reduction(c.log_softmax, ORDERED, exact=True, keeps=True)),
        Row("layer_norm", c.layer_norm),
    ]),
    (8, [
        *[Row("cumsum", c.scan(c.cumsum, lambda _: 0, ANY, exact=False))] * 2,
        Row("cumprod", c.scan(c.cumprod, lambda _: 1, ANY)),
        Row("cummin", c.scan(c.running(np.minimum.accumulate), lambda _: np.inf, ORDERED)),
        Row("cummax", c.scan(c.running(np.maximum.accumulate), lambda of: 0 if of == BOOL else -np.inf, ORDERED)),
        Row("linear_recurrence", c.linear_recurrence),
        Row("sort", c.sorting),
        Row("argsort", c.sorting),
        Row("topk", c.sorting),
        Row("searchsorted", c.searchsorted),
    ]),
    (5, [
        *[Row("matmul", c.contraction(np.matmul, mixed=True))] * 3,
        Row("dot", c.contraction(np.dot)),
        Row("outer", c.outer),
        Row("conv", c.conv),
        Row("max_pool", c.pool),
        Row("avg_pool", c.pool),
    ]),
    (12, [
        Row("tril", m.view(np.tril, d.offset, rank=2)),
        Row("triu", m.view(np.triu, d.offset, rank=2)),
        Row("diag", m.view(np.diag, d.diag_offset)),
        Row("diagonal", m.view(np.diagonal, d.offset_and_axes, rank=2)),
        Row("trace", d.trace),
        Row("matrix_transpose", m.view(lambda x: np.swapaxes(x, -1, -2), rank=2)),
        Row("kron", d.kron),
        Row("cross", d.cross),
        Row("vecdot", d.vecdot),
        Row("tensordot", d.tensordot),
        *[Row("einsum", d.einsum)] * 3,
        *[Row("median", c.reduction(d.median, ORDERED, exact=True))] * 2,
        Row("quantile", d.quantile),
        Row("nanmean", c.reduction(d.nanmean, ANY, exact=True)),
        Row("nanvar", c.reduction(d.nanvar, ANY, exact=True)),
        Row("cov", d.covariance),
        Row("corrcoef", d.covariance),
        *[Row("histogram", d.histogram)] * 2,
        Row("digitize", d.digitize),
        *[Row(name, d.unique) for name in ("unique", "unique_counts", "unique_inverse", "unique_all")],
        Row("isin", d.isin),
        Row("argwhere", d.argwhere),
        Row("diff", d.diff),
        Row("interp", d.interp),
        Row("trapezoid", d.trapezoid),
        Row("polyval", d.polyval),
        Row("convolve", d.overlapping(np.convolve)),
        Row("correlate", d.overlapping(np.correlate)),
        Row("nan_to_num", d.nan_to_num),
        Row("hstack", d.stacked(np.hstack)),
        Row("vstack", d.stacked(np.vstack)),
        Row("unstack", m.view(np.take, d.one_slice)),
        Row("broadcast_arrays", d.broadcast_arrays),
        Row("repeat_each", d.repeat_each),
    ]),
    (5, [Row(name, draw) for name, draw in spectral.FUNCTIONS.items()]),
]  # fmt: skip

NAMES = {"load"} | {row.name for _, rows in TABLE for row in rows}


def steps(dice: Random) -> Iterator[Row | Map]:
    """Each program favours a family, so that some are long chains of views, and others all assignments."""
    favourite = dice.randrange(len(TABLE))
    shares = [share * (dice.choice([1, 3, 20]) if i == favourite else 1) for i, (share, _) in enumerate(TABLE)]
    while True:
        yield dice.choice(dice.choices(TABLE, shares)[0][1])
