"""Fourier transforms, alone and with work on either side. transforms.cpp has the same calls in Kiln.

Beside NumPy the transforms are SciPy's, on every core.
"""

import functools
import importlib
from typing import Any

from suites.support import programs as base
from suites.support.programs import Array, Program, Suite


class Eager:
    """What these programs need, in NumPy's terms."""

    xp: Any

    def transform(self, name: str) -> Any:
        return getattr(self.xp.fft, name)

    def frames(self, x: Array, size: int, hop: int) -> Array:
        count = (len(x) - size) // hop + 1
        return self.xp.lib.stride_tricks.as_strided(x, (count, size), (hop * x.itemsize, x.itemsize))


class NumPy(Eager, base.NumPy):
    def transform(self, name: str) -> Any:
        return functools.partial(getattr(importlib.import_module("scipy.fft"), name), workers=-1)


class CuPy(Eager, base.CuPy):
    pass


class Torch(Eager, base.Torch):
    def frames(self, x: Array, size: int, hop: int) -> Array:
        return x.unfold(0, size, hop)


class Jax(Eager, base.Jax):
    def frames(self, x: Array, size: int, hop: int) -> Array:
        hops, pieces = x.reshape(-1, hop), size // hop
        return self.xp.concatenate([hops[i : len(hops) - pieces + 1 + i] for i in range(pieces)], 1)


def spectrogram(p: Any, x: Array, window: Array) -> Array:
    return abs(p.transform("rfft")(p.frames(x, 1024, 256) * window))


def convolution(p: Any, rows: Array, taps: Array) -> Array:
    return p.transform("irfft")(p.transform("rfft")(rows) * p.transform("rfft")(taps))


def programs(device: str) -> dict[str, Program]:
    rows, side = (8192, 4096) if device == "gpu" else (1024, 2048)

    def plain(shape: tuple[int, ...], name: str = "fft") -> Program:
        return Program([shape], lambda p, x: p.transform(name)(x), "complex64")

    return {
        "fft_4096": plain((rows, 4096)),
        "fft_1000": plain((4 * rows, 1000)),
        "fft_prime": plain((4 * rows, 1009)),
        "fft_2d": plain((side, side), "fft2"),
        "fft_long": plain((1 << 24,)),
        "spectrogram": Program([(256 * 8 * rows + 768,), (1024,)], spectrogram),
        "fft_convolution": Program([(rows, 4096), (4096,)], convolution),
    }


SUITE = Suite(programs, {"numpy": NumPy, "cupy": CuPy, "torch": Torch, "jax": Jax})
