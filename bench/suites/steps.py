"""Loops of many small statements whose indices and lengths keep changing.

People run such a loop once, so Kiln's time is that of its first call in a new process, with a warm
disk cache. The peers are the eager ones. steps.cpp has the same statements in Kiln.
"""

from typing import Any

from suites.support.programs import Array, CuPy, NumPy, Program, Suite, Torch


def running_rows(p: Any, x: Array) -> Array:
    y = p.copy(x)
    for j in range(1, len(x)):
        y[j] = 0.5 * y[j - 1] + x[j]
    return y


def back_substitution(p: Any, upper: Array, b: Array) -> Array:
    n, x = len(b), 0 * b
    for i in reversed(range(n)):
        x[i] = (b[i] - upper[i, i + 1 :] @ x[i + 1 :]) / (n + upper[i, i])
    return x


def element_walk(p: Any, x: Array) -> Array:
    total = 0 * x[0, 0]
    for i in range(len(x)):
        total = total + p.xp.sqrt(x[i, i % 7]) * x[-1 - i, 0]
    return total


def orthogonalise(p: Any, x: Array) -> Array:
    q = x - 0.5
    for i in range(len(q)):
        for j in range(i):
            q[i] -= (q[i] * q[j]).sum() * q[j]
        q[i] /= p.xp.sqrt((q[i] * q[i]).sum())
    return q


def masked_means(p: Any, key: Array, value: Array) -> Array:
    means = 0 * key[:500]
    for i in range(500):
        means[i] = value[(key >= i / 500) & (key < (i + 1) / 500)].mean()
    return means


def ragged_maxima(p: Any, x: Array) -> Array:
    maxima, start = 0 * x[:40_000], 0
    for i in range(40_000):
        stop = start + 1 + i * i % 47
        maxima[i] = x[start:stop].max()
        start = stop
    return maxima


def growing_update(p: Any, x: Array) -> Array:
    y = 0 * x
    for k in range(1, len(x)):
        y[:k] += x[k] * x[-k:]
    return y


def swarm(p: Any, start: Array) -> Array:
    x, v, spread = p.copy(start), 0 * start, p.xp.tile(0 * start[:1, 0], (2000,))
    for t in range(2000):
        apart = x[None] - x[:, None]
        pull = (apart * apart).sum(2)
        pull[pull > 0.25] = 0.25
        v = 0.99 * v + 1e-3 * (apart * pull[:, :, None]).sum(1)
        x = x + 0.01 * v
        spread[t] = (v * v).sum()
    return spread


def decode(p: Any, x: Array, weights: Array) -> Array:
    """Four layers of attention over a growing cache, with a read after each token."""
    weights, tokens = (weights - 0.5) / 8, len(x)
    keys, values = (p.xp.tile(0 * x[None, :, :64], (4, 4, 1, 1)) for _ in "kv")
    h = x[0]
    for t in range(tokens):
        h = x[t] + 0.5 * h
        for layer in range(4):
            q, k, v = (weights[layer] @ h).reshape(3, 4, 64)
            keys[layer, :, t], values[layer, :, t] = k, v
            scores = p.xp.exp((keys[layer, :, : t + 1] @ q[:, :, None])[..., 0] / 8)
            mixed = (scores / scores.sum(1)[:, None])[:, None] @ values[layer, :, : t + 1]
            h = p.xp.tanh(h + mixed.reshape(256))
        float(h[0])
    return h


def programs(device: str) -> dict[str, Program]:
    return {
        "running_rows": Program([(100_000, 64)], running_rows),
        "back_substitution": Program([(12_000, 12_000), (12_000,)], back_substitution, "float64"),
        "element_walk": Program([(50_000, 7)], element_walk, "float64"),
        "orthogonalise": Program([(250, 400)], orthogonalise, "float64"),
        "masked_means": Program([(1_000_000,)] * 2, masked_means),
        "ragged_maxima": Program([(2_000_000,)], ragged_maxima),
        "growing_update": Program([(20_000,)], growing_update, "float64"),
        "swarm": Program([(40, 3)], swarm, "float64"),
        "decode": Program([(600, 256), (4, 768, 256)], decode),
    }


SUITE = Suite(programs, {"numpy": NumPy, "cupy": CuPy, "torch": Torch}, first_call=True)
