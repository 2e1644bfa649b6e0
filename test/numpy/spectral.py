"""How Fourier transforms and linear algebra are drawn, and their results."""

import math
from typing import Any

import numpy as np

from combining import Draw
from element_types import ANY, C64, C128, COMPLEXES, F32, F64, FLOATS, I64, ORDERED, Data, Type
from everyday import moderate
from expected import Array, Function, UnsuitableError, approximate, derived
from inputs import draw_extent
from movement import draw_axis
from program import Program

NORMS = ["backward", "ortho", "forward"]


def precise(of: Type, is_complex: bool) -> Type:
    """The type that these functions compute in, with or without an imaginary part."""
    part = of.inexact.working.part
    return (C64 if part == F32 else C128) if is_complex else part


def transform(f: Any, takes_real: bool = False, gives_real: bool = False) -> Draw:
    """The error is spread over a row, in proportion to the row's norm."""

    def draw(p: Program, name: str) -> None:
        x = p.exact(p.pick(ORDERED if takes_real else ANY, rank=1))
        data, axis, norm = moderate(x), draw_axis(p, x), p.dice.randrange(3)
        n = x.shape[axis] if p.chance(0.6) else max(1, draw_extent(p.dice, 2 * x.shape[axis]))
        ideal, of = f(data, n, axis, NORMS[norm]), precise(x.type, not gives_real)
        unit = np.abs(f(np.ones(1), n, 0, NORMS[norm])).max()
        size = np.linalg.norm(data, axis=axis, keepdims=True) * unit
        error = 8 * (math.log2(n) + 2) * ((of.eps + F64.eps) * size + n * of.tiny)
        p.emit(name, [x, n, axis, norm], approximate(of, ideal, error, [x]))

    return draw


def matrices(p: Program, square: bool) -> Array:
    """A stack with large diagonals, and so with modest condition numbers."""
    of = p.some_type(FLOATS | COMPLEXES).working
    rows = p.dice.choice([1, 2, 3, 4, 5, 9, 17, 20])
    columns = rows if square else p.dice.choice([1, 2, 3, 6, 18])
    stack = (max(1, draw_extent(p.dice, p.size // (rows * columns))),) * p.dice.randrange(2)
    data = moderate(p.fresh(of, (*stack, rows, columns), finite=True))
    data = data / (1 + np.abs(data))
    return p.load(of, (data + 2 * math.sqrt(max(rows, columns)) * np.eye(rows, columns)).astype(of.dtype))


def stable(a: Array, ideal: Data) -> Array:
    """The result of a backward stable algorithm on `a`."""
    of = precise(a.type, np.iscomplexobj(ideal))
    condition = np.linalg.cond(a.wide()).max()
    error = 8 * max(a.shape[-2:]) * condition * (of.eps + F64.eps) * (np.abs(ideal).max() + of.tiny)
    return approximate(of, ideal, error, [a])


def of_matrices(f: Function, square: bool = True) -> Draw:
    def draw(p: Program, name: str) -> None:
        a = matrices(p, square)
        try:
            ideal = f(a.wide())
        except np.linalg.LinAlgError as error:
            raise UnsuitableError from error
        p.emit(name, [a], stable(a, ideal))

    return draw


def solver(f: Function, square: bool) -> Draw:
    def draw(p: Program, name: str) -> None:
        a = matrices(p, square)
        b = p.fresh(a.type, (*a.shape[p.dice.randint(0, a.ndim - 2) : -1], p.dice.randint(1, 4)), finite=True)
        x = stable(a, f(a.wide(), moderate(b)))
        # A least-squares solution may be far smaller than the right side that it comes from.
        error = x.bounds() + 8 * max(a.shape[-2:]) * a.type.eps * np.abs(b.wide()).max()
        p.emit(name, [a, b], approximate(x.type, x.wide(), error, [a, b]))

    return draw


def matrix_rank(p: Program, name: str) -> None:
    a = matrices(p, square=False)
    p.emit(name, [a], derived(I64, np.asarray(np.linalg.matrix_rank(a.wide())), []))


FUNCTIONS: dict[str, Draw] = {
    "fft": transform(np.fft.fft),
    "ifft": transform(np.fft.ifft),
    "rfft": transform(np.fft.rfft, takes_real=True),
    "irfft": transform(np.fft.irfft, gives_real=True),
    "hfft": transform(np.fft.hfft, gives_real=True),
    "ihfft": transform(np.fft.ihfft, takes_real=True),
    "solve": solver(lambda a, b: np.linalg.inv(a) @ b, square=True),
    "lstsq": solver(lambda a, b: np.linalg.pinv(a) @ b, square=False),
    "inv": of_matrices(np.linalg.inv),
    "det": of_matrices(np.linalg.det),
    "cholesky": of_matrices(np.linalg.cholesky),
    "eigvalsh": of_matrices(np.linalg.eigvalsh),
    "pinv": of_matrices(np.linalg.pinv, square=False),
    "qr": of_matrices(lambda a: np.linalg.qr(a)[1], square=False),
    "svdvals": of_matrices(lambda a: np.linalg.svd(a, compute_uv=False), square=False),
    "matrix_rank": matrix_rank,
}
