"""Medians, histograms and their kin, one call each. everyday.cpp has the same calls in Kiln.

A peer uses its own best tool where it has one: torch.histc, or SciPy's overlap-add beside NumPy.
"""

import importlib
from typing import Any

from suites.support import programs as base
from suites.support.programs import Array, Program, Suite


class Eager:
    """What these programs need, in NumPy's terms."""

    xp: Any
    signal = "scipy.signal"

    def median(self, x: Array, axis: int) -> Array:
        return self.xp.median(x, axis, keepdims=True)

    def quartiles(self, x: Array) -> Array:
        return self.xp.quantile(x, self.xp.asarray([0.25, 0.5, 0.75], dtype=x.dtype))

    def histogram(self, x: Array, bins: int, ends: tuple[float, float] | None = None, weights: Array = None) -> Array:
        return self.xp.histogram(x, bins, range=ends, weights=weights)[0]

    def convolve(self, x: Array, taps: Array) -> Array:
        return self.xp.convolve(x, taps)

    def convolve_long(self, x: Array, taps: Array) -> Array:
        return importlib.import_module(self.signal).oaconvolve(x, taps)


class NumPy(Eager, base.NumPy):
    pass


class CuPy(Eager, base.CuPy):
    signal = "cupyx.scipy.signal"


class Torch(Eager, base.Torch):
    def median(self, x: Array, axis: int) -> Array:
        """The lower of the two middle elements, which is less work than their mean."""
        return x.median().reshape(1) if x.ndim == 1 else x.median(axis).values

    def quartiles(self, x: Array) -> Array:
        if len(x) > 2**24:
            raise NotImplementedError
        return self.xp.quantile(x, x.new_tensor([0.25, 0.5, 0.75]))

    def histogram(self, x: Array, bins: int, ends: tuple[float, float] | None = None, weights: Array = None) -> Array:
        if weights is None:
            return self.xp.histc(x, bins, *ends or ())
        if x.is_cuda:
            raise NotImplementedError
        return self.xp.histogram(x, bins, range=ends, weight=weights)[0]

    def convolve(self, x: Array, taps: Array) -> Array:
        return self.xp.nn.functional.conv1d(x[None, None], taps.flip(0)[None, None], padding=len(taps) - 1)[0, 0]

    def convolve_long(self, x: Array, taps: Array) -> Array:
        fft, length = self.xp.fft, len(x) + len(taps) - 1
        n = 1 << (length - 1).bit_length()
        return fft.irfft(fft.rfft(x, n) * fft.rfft(taps, n), n)[:length]


class Jax(Eager, base.Jax):
    def convolve_long(self, x: Array, taps: Array) -> Array:
        return importlib.import_module("jax.scipy.signal").fftconvolve(x, taps)


def programs(device: str) -> dict[str, Program]:
    scale = 10 if device == "gpu" else 1
    many = (scale * 10_000_000,)
    return {
        "median": Program([many], lambda p, x: p.median(x, 0)),
        "median_double": Program([many], lambda p, x: p.median(x, 0), "float64"),
        "median_rows": Program([(scale * 1000, 10_000)], lambda p, x: p.median(x, 1)),
        "quartiles": Program([many], lambda p, x: p.quartiles(x)),
        "histogram": Program([many], lambda p, x: p.histogram(x, 256)),
        "histogram_range": Program([many], lambda p, x: p.histogram(x, 1000, (0.1, 0.9))),
        "histogram_weights": Program([many, many], lambda p, x, w: p.histogram(x, 256, (0, 1), w)),
        "convolve_short": Program([(scale * 2_000_000,), (31,)], lambda p, x, taps: p.convolve(x, taps)),
        "convolve_long": Program([(scale * 1_000_000,), (2001,)], lambda p, x, taps: p.convolve_long(x, taps)),
    }


SUITE = Suite(programs, {"numpy": NumPy, "cupy": CuPy, "torch": Torch, "jax": Jax})
