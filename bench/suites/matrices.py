"""Stacks of small matrices, and single large ones. matrices.cpp has the same calls in Kiln.

NumPy computes these in double whatever it is given, so a single matrix goes to SciPy.
"""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from suites.support import programs as base
from suites.support.programs import Array, Program, Suite


class Eager:
    """What these programs need, in NumPy's terms."""

    xp: Any

    def solve(self, a: Array, b: Array) -> Array:
        return self.xp.linalg.solve(a, b)

    def cholesky(self, a: Array) -> Array:
        return self.xp.linalg.cholesky(a)

    def eigh(self, a: Array) -> tuple[Array, Array]:
        values, vectors = self.xp.linalg.eigh(a)
        return values, vectors

    def eye(self, side: int) -> Array:
        return self.xp.eye(side, dtype="float32")


class NumPy(Eager, base.NumPy):
    @property
    def scipy(self) -> Any:
        return importlib.import_module("scipy.linalg")

    def solve(self, a: Array, b: Array) -> Array:
        if a.ndim > 2:
            return super().solve(a, b)
        return self.scipy.lu_solve(self.scipy.lu_factor(a, check_finite=False), b, check_finite=False)

    def cholesky(self, a: Array) -> Array:
        return super().cholesky(a) if a.ndim > 2 else self.scipy.cholesky(a, lower=True, check_finite=False)

    def eigh(self, a: Array) -> tuple[Array, Array]:
        return super().eigh(a) if a.ndim > 2 else self.scipy.eigh(a, driver="evd", check_finite=False)


class CuPy(Eager, base.CuPy):
    pass


class Torch(Eager, base.Torch):
    """The plain functions wait for the device, to look for errors."""

    def solve(self, a: Array, b: Array) -> Array:
        return self.xp.linalg.solve_ex(a, b)[0]

    def cholesky(self, a: Array) -> Array:
        return self.xp.linalg.cholesky_ex(a)[0]

    def eye(self, side: int) -> Array:
        return self.xp.eye(side, device=self.device)


class Jax(Eager, base.Jax):
    pass


def definite(x: np.ndarray) -> np.ndarray:
    side = x.shape[-1]
    return x + x.swapaxes(-1, -2) + 2 * side * np.eye(side, dtype=x.dtype)


def kalman_step(p: Any, covariance: Array, state: Array, z: Array, f: Array, h: Array) -> tuple[Array, Array]:
    x = f @ state
    predicted = f @ covariance @ f.T + p.eye(4)
    hp = h @ predicted
    gain = p.solve(hp @ h.T + p.eye(2), hp).swapaxes(-1, -2)
    return predicted - gain @ hp, x + gain @ (z - h @ x)


def programs(device: str) -> dict[str, Program]:
    count = 1_000_000 if device == "gpu" else 100_000

    def program(shapes: list[tuple[int, ...]], run: Callable[..., Any]) -> Program:
        return Program(shapes, run, prepare=definite, compared=1)

    def each(side: int, *stack: int) -> dict[str, Program]:
        matrices = (*stack, side, side)
        return {
            f"solve_{side}": program([matrices, (*stack, side, 1)], lambda p, a, b: p.solve(a, b)),
            f"cholesky_{side}": program([matrices], lambda p, a: p.cholesky(a)),
            f"eigh_{side}": program([matrices], lambda p, a: p.eigh(a)),
        }

    kalman = program([(count, 4, 4), (count, 4, 1), (count, 2, 1), (4, 4), (2, 4)], kalman_step)
    return each(3, count) | each(8, count // 4) | {"kalman_step": kalman} | each(2000)


SUITE = Suite(programs, {"numpy": NumPy, "cupy": CuPy, "torch": Torch, "jax": Jax})
