"""Whole programs, written as their users write them: loops, slice assignments, plain operators.

This file defines them, and apps.cpp has the same statements in Kiln. A peer uses its own best
tool where it has one: lax.fori_loop for a loop, fused attention, top-k, cross-entropy.
"""

import math
from collections.abc import Callable
from typing import Any

from numpy import s_

from suites.support import programs as base
from suites.support.programs import Array, Program, Suite


class Eager:
    """What these programs need beyond any other suite's, in NumPy's terms."""

    xp: Any

    def set(self, x: Array, index: Any, value: Any) -> Array:
        x[index] = value
        return x

    def loop(self, turns: int, body: Callable[[Any], Any], state: Any) -> Any:
        for _ in range(turns):
            state = body(state)
        return state

    def walk(self, turns: int, body: Callable[[Any, Any], Any], state: Any) -> Any:
        for i in range(turns):
            state = body(i, state)
        return state

    def sort(self, x: Array) -> Array:
        return self.xp.sort(x, -1)

    def smallest(self, x: Array, k: int) -> Array:
        return self.sort(self.xp.partition(x, k, -1)[..., :k])

    def add_rows(self, rows: int, index: Array, values: Array) -> Array:
        total = self.xp.zeros((rows, values.shape[1]), values.dtype)
        self.xp.add.at(total, index, values)
        return total

    def attention(self, q: Array, k: Array, v: Array) -> Array:
        raise NotImplementedError

    def depthwise(self, x: Array, w: Array) -> Array:
        raise NotImplementedError

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        raise NotImplementedError


class NumPy(Eager, base.NumPy):
    pass


class CuPy(Eager, base.CuPy):
    pass


class Torch(Eager, base.Torch):
    def sort(self, x: Array) -> Array:
        return x.sort(-1).values

    def smallest(self, x: Array, k: int) -> Array:
        return x.topk(k, largest=False).values

    def add_rows(self, rows: int, index: Array, values: Array) -> Array:
        return values.new_zeros((rows, values.shape[1])).index_add(0, index, values)

    def attention(self, q: Array, k: Array, v: Array) -> Array:
        return self.nn.scaled_dot_product_attention(q, k, v, is_causal=True)

    def depthwise(self, x: Array, w: Array) -> Array:
        return self.nn.conv2d(x, w, padding=1, groups=x.shape[1])

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        return self.nn.cross_entropy(logits, labels)


class TorchCompile(Torch, base.TorchCompile):
    def loop(self, turns: int, body: Callable[[Any], Any], state: Any) -> Any:
        return super().loop(turns, self.xp.compile(body, dynamic=False), state)

    def walk(self, turns: int, body: Callable[[Any, Any], Any], state: Any) -> Any:
        raise NotImplementedError  # it would compile each turn


class Jax(Eager, base.Jax):
    def set(self, x: Array, index: Any, value: Any) -> Array:
        return x.at[index].set(value)

    def loop(self, turns: int, body: Callable[[Any], Any], state: Any) -> Any:
        return self.walk(turns, lambda _, state: body(state), state)

    def walk(self, turns: int, body: Callable[[Any, Any], Any], state: Any) -> Any:
        return self.jax.lax.fori_loop(0, turns, body, state)

    def smallest(self, x: Array, k: int) -> Array:
        return -self.jax.lax.top_k(-x, k)[0]

    def add_rows(self, rows: int, index: Array, values: Array) -> Array:
        return self.jax.ops.segment_sum(values, index, rows)

    def attention(self, q: Array, k: Array, v: Array) -> Array:
        q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
        return self.jax.nn.dot_product_attention(q, k, v, is_causal=True).swapaxes(1, 2)

    def depthwise(self, x: Array, w: Array) -> Array:
        return self.jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", feature_group_count=x.shape[1])

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        return -self.xp.take_along_axis(self.jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def around(u: Array) -> Array:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def heat_plate(p: Any, u: Array) -> Array:
    def step(u: Array) -> Array:
        return p.set(u, s_[1:-1, 1:-1], 0.6 * u[1:-1, 1:-1] + 0.1 * around(u))

    return p.loop(100, step, p.copy(u))


def pressure(p: Any, u: Array, f: Array) -> Array:
    """A small grid with four boundary conditions: all overhead, unless the loop stays on the device."""

    def step(u: Array) -> Array:
        u = p.set(u, s_[1:-1, 1:-1], 0.25 * (around(u) - 1e-3 * f[1:-1, 1:-1]))
        u = p.set(u, s_[:, 0], u[:, 1])
        u = p.set(u, s_[:, -1], u[:, -2])
        u = p.set(u, s_[0], u[1])
        return p.set(u, s_[-1], 0.0)

    return p.loop(1000, step, p.copy(u))


def maxwell(p: Any, ex: Array, ey: Array, h: Array) -> tuple[Array, ...]:
    def step(fields: tuple[Array, ...]) -> tuple[Array, ...]:
        ex, ey, h = fields
        ex = p.set(ex, s_[1:], ex[1:] + 0.5 * (h[1:] - h[:-1]))
        ey = p.set(ey, s_[:, 1:], ey[:, 1:] - 0.5 * (h[:, 1:] - h[:, :-1]))
        curl = (ex[1:, :-1] - ex[:-1, :-1]) - (ey[:-1, 1:] - ey[:-1, :-1])
        return ex, ey, p.set(h, s_[:-1, :-1], h[:-1, :-1] + 0.5 * curl)

    return p.loop(50, step, (p.copy(ex), p.copy(ey), p.copy(h)))


def lattice_boltzmann(p: Any, start: Array) -> Array:
    moves = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)]

    def step(f: Array) -> Array:
        rho = f.sum(0)
        uy = (f[6] + f[7] + f[8] - f[0] - f[1] - f[2]) / rho
        ux = (f[2] + f[5] + f[8] - f[0] - f[3] - f[6]) / rho
        planes = []
        for i, (y, x) in enumerate(moves):
            along = 3 * (y * uy + x * ux)
            weight = (4 / 9) / 4 ** (abs(y) + abs(x))
            rest = weight * rho * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy))
            planes.append(p.xp.roll(f[i] + 0.8 * (rest - f[i]), (y, x), (0, 1)))
        return p.xp.stack(planes)

    return p.loop(20, step, 1 + 0.1 * start)


def tridiagonal(p: Any, lower: Array, right: Array) -> Array:
    """Thomas's algorithm along the last axis, for every column of a grid."""
    n = right.shape[-1]

    def forward(i: Any, state: tuple[Array, Array]) -> tuple[Array, Array]:
        c, d = state
        scale = 1 / (4 - lower[..., i + 1] * c[..., i])
        c = p.set(c, s_[..., i + 1], scale)
        return c, p.set(d, s_[..., i + 1], (d[..., i + 1] - lower[..., i + 1] * d[..., i]) * scale)

    def backward(i: Any, d: Array) -> Array:
        return p.set(d, s_[..., n - 2 - i], d[..., n - 2 - i] - c[..., n - 2 - i] * d[..., n - 1 - i])

    c, d = p.walk(n - 1, forward, (0 * right + 0.25, p.copy(right)))
    return p.walk(n - 1, backward, d)


def shortest_paths(p: Any, d: Array) -> Array:
    return p.walk(d.shape[0], lambda k, d: p.xp.minimum(d, d[:, k][:, None] + d[k]), d)


def conjugate_gradient(p: Any, b: Array) -> Array:
    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, r, d, rr = state
        q = 4.01 * d - (p.xp.roll(d, 1, 0) + p.xp.roll(d, -1, 0) + p.xp.roll(d, 1, 1) + p.xp.roll(d, -1, 1))
        alpha = rr / (d * q).sum()
        x, r = x + alpha * d, r - alpha * q
        new = (r * r).sum()
        return x, r, r + new / rr * d, new

    return p.loop(100, step, (0 * b, b, p.copy(b), (b * b).sum()))[0]


def harris(p: Any, image: Array) -> Array:
    def box(x: Array) -> Array:
        x = x[:-4] + x[1:-3] + x[2:-2] + x[3:-1] + x[4:]
        return x[:, :-4] + x[:, 1:-3] + x[:, 2:-2] + x[:, 3:-1] + x[:, 4:]

    across, down = image[:, 2:] - image[:, :-2], image[2:] - image[:-2]
    gx, gy = across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    xx, xy, yy = box(gx * gx), box(gx * gy), box(gy * gy)
    return xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy)


def unsharp(p: Any, rgb: Array) -> Array:
    taps = [math.comb(12, i) / 4096 for i in range(13)]
    height, width = rgb.shape[0] - 12, rgb.shape[1] - 12
    down: Array = sum(tap * rgb[i : i + height] for i, tap in enumerate(taps))
    blur = sum(tap * down[:, i : i + width] for i, tap in enumerate(taps))
    centre = rgb[6:-6, 6:-6]
    return p.xp.where(abs(centre - blur) < 0.01, centre, 3 * centre - 2 * blur)


def median_filter(p: Any, image: Array) -> Array:
    height, width = image.shape[0] - 2, image.shape[1] - 2
    windows = [image[y : y + height, x : x + width] for y in range(3) for x in range(3)]
    return p.sort(p.xp.stack(windows, -1))[..., 4]


def attention(p: Any, q: Array, k: Array, v: Array) -> Array:
    return p.attention(q, k, v)


def gated_mlp(p: Any, x: Array, gate: Array, up: Array, down: Array) -> Array:
    x = x - 0.5
    g = x @ gate
    return x + (g / (1 + p.xp.exp(-g)) * (x @ up)) @ down


def neighbours(p: Any, queries: Array, points: Array) -> Array:
    return p.smallest((points * points).sum(1) - 2 * (queries @ points.T), 10)


def top_k(p: Any, x: Array) -> Array:
    return p.smallest(x, 40)


def loss_gradient(p: Any, logits: Array, picks: Array) -> Array:
    labels = p.cast(picks * logits.shape[1], "int64")
    return p.grad(lambda z: p.cross_entropy(z, labels), [logits])[0]


def depthwise(p: Any, x: Array, w: Array, scale: Array) -> Array:
    return p.xp.clip(p.depthwise(x, w) * scale - 1, 0, 6)


def embedding_gradient(p: Any, picks: Array, values: Array) -> Array:
    return p.add_rows(50_000, p.cast(picks * picks * 50_000, "int64"), values)


def small_products(p: Any, f: Array, cov: Array) -> Array:
    return f @ cov @ f.swapaxes(1, 2) + cov


def normal_equations(p: Any, a: Array, x: Array) -> Array:
    return (a @ x) @ a


def programs(device: str) -> dict[str, Program]:
    def size(gpu: int, cpu: int) -> int:
        return gpu if device == "gpu" else cpu

    half = "bfloat16" if device == "gpu" else "float32"
    grid, photo, model = (size(8192, 2048),) * 2, (size(8192, 3000), size(8192, 4000)), size(2048, 512)
    return {
        "heat_plate": Program([grid], heat_plate, loops=True),
        "pressure": Program([(129, 129)] * 2, pressure, "float64", loops=True),
        "maxwell": Program([(size(4000, 1000), size(5000, 1500))] * 3, maxwell, "float64", loops=True),
        "lattice_boltzmann": Program([(9, size(2048, 512), size(4096, 1024))], lattice_boltzmann, loops=True),
        "tridiagonal": Program([(size(512, 128), size(512, 256), 80)] * 2, tridiagonal, "float64", loops=True),
        "shortest_paths": Program([(size(2000, 500),) * 2], shortest_paths, loops=True),
        "conjugate_gradient": Program([(size(1024, 512),) * 2], conjugate_gradient, "float64", loops=True),
        "harris": Program([photo], harris),
        "unsharp": Program([(size(4000, 1500), size(6000, 2500), 3)], unsharp),
        "median_filter": Program([(size(4000, 1000), size(6000, 1500))], median_filter),
        "attention": Program([(size(4, 1), size(16, 8), size(4096, 1024), 64)] * 3, attention, half),
        "gated_mlp": Program(
            [(size(8192, 512), model), *[(model, 4 * model)] * 2, (4 * model, model)], gated_mlp, half
        ),
        "neighbours": Program([(size(4096, 512), 32), (size(100_000, 20_000), 32)], neighbours),
        "top_k": Program([(size(2048, 128), 50_257)], top_k),
        "loss_gradient": Program([(size(4096, 256), 50_257), (size(4096, 256),)], loss_gradient),
        "depthwise": Program([(size(128, 16), 144, 56, 56), (144, 1, 3, 3), (144, 1, 1)], depthwise),
        "embedding_gradient": Program([(size(262_144, 32_768),), (size(262_144, 32_768), 256)], embedding_gradient),
        "small_products": Program([(size(2_000_000, 200_000), 6, 6)] * 2, small_products),
        "normal_equations": Program(
            [(size(20_000, 4000), size(6000, 5000)), (size(6000, 5000),)], normal_equations, "float64"
        ),
    }


SUITE = Suite(programs, {"numpy": NumPy, "cupy": CuPy, "torch": Torch, "torch-compile": TorchCompile, "jax": Jax})
