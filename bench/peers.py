"""Times one peer on the workloads and prints a JSON line for each.

    python3 peers.py PEER --device gpu|cpu [--only a,b]    time it
    python3 peers.py PEER --device gpu|cpu --check         compare its values with NumPy's
    python3 peers.py PEER --device gpu|cpu --against DIR   compare its values with those that
                                                           kiln-bench --scale check --save DIR wrote

Inputs are on the device and every output is written to device memory. float32 stays
float32: no TF32, no fast-math switch. first_ms is the first call with empty caches;
ms is the time per call in the best of nine batches, each ending with a wait for the device.
"""

import argparse
import ctypes
import functools
import json
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from workloads import Array, Input, Workload, workloads


class NumPy:
    """The plain formulas. Other peers replace those for which they have something faster."""

    xp: Any
    generator: Any

    def __init__(self, device: str) -> None:
        import scipy.signal
        import scipy.special

        self.xp, self.erf, self.lfilter = np, scipy.special.erf, scipy.signal.lfilter
        self.generator = np.random.default_rng(0)

    def put(self, host: np.ndarray) -> Array:
        return self.xp.asarray(host)

    def get(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def prepare(self, run: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(run, self)

    def wait(self, result: Any) -> None:
        pass

    def arange(self, n: int, dtype: str = "float64") -> Array:
        return self.xp.arange(n, dtype=dtype)

    def normal(self, shape: tuple[int, ...]) -> Array:
        return self.generator.standard_normal(shape, dtype="float32")

    def rsqrt(self, x: Array) -> Array:
        return 1 / self.xp.sqrt(x)

    def gelu(self, x: Array) -> Array:
        return 0.5 * x * (1 + self.erf(x * math.sqrt(0.5)))

    def softmax(self, x: Array) -> Array:
        e = self.xp.exp(x - x.max(1, keepdims=True))
        return e / e.sum(1, keepdims=True)

    def layer_norm(self, x: Array, gain: Array, bias: Array) -> Array:
        centred = x - x.mean(1, keepdims=True)
        return centred * self.rsqrt((centred * centred).mean(1, keepdims=True) + 1e-5) * gain + bias

    def mean_and_variance(self, x: Array) -> tuple[Array, Array]:
        return x.mean(0), x.var(0)

    def argsort(self, x: Array) -> Array:
        return self.xp.argsort(x, kind="stable")

    def recurrence(self, decay: Array, x: Array) -> Array:
        """y[t] = decay * y[t-1] + x[t] along each row, from zero."""
        if decay.ndim == 0:
            return self.lfilter(np.ones(1, x.dtype), np.array([1, -decay], x.dtype), x)
        return np.stack([self.lfilter([1], [1, -a], row) for a, row in zip(decay[:, 0], x, strict=True)])

    def doubling_recurrence(self, decay: Array, x: Array) -> Array:
        for shift in (1 << k for k in range((x.shape[1] - 1).bit_length())):
            x = self.xp.concatenate([x[:, :shift], x[:, shift:] + decay * x[:, :-shift]], 1)
            decay = decay * decay
        return x

    def conv(self, x: Array, w: Array) -> Array:
        raise NotImplementedError

    def grad(self, f: Callable[..., Array], args: Sequence[Array]) -> Sequence[Array]:
        raise NotImplementedError


class CuPy(NumPy):
    def __init__(self, device: str) -> None:
        import cupy
        import cupyx.scipy.special

        self.xp, self.erf, self.generator = cupy, cupyx.scipy.special.erf, cupy.random.default_rng(0)

    recurrence = NumPy.doubling_recurrence

    def get(self, array: Array) -> np.ndarray:
        return array.get()

    def wait(self, result: Any) -> None:
        self.xp.cuda.runtime.deviceSynchronize()


class Torch(NumPy):
    def __init__(self, device: str) -> None:
        import torch

        torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
        self.xp, self.erf, self.device = torch, torch.erf, "cuda" if device == "gpu" else "cpu"
        self.nn = torch.nn.functional

    recurrence = NumPy.doubling_recurrence

    def put(self, host: np.ndarray) -> Array:
        return self.xp.from_numpy(host).to(self.device)

    def get(self, array: Array) -> np.ndarray:
        return array.cpu().numpy()

    def wait(self, result: Any) -> None:
        if self.device == "cuda":
            self.xp.cuda.synchronize()

    def arange(self, n: int, dtype: str = "float64") -> Array:
        return self.xp.arange(n, dtype=getattr(self.xp, dtype), device=self.device)

    def normal(self, shape: tuple[int, ...]) -> Array:
        return self.xp.randn(shape, device=self.device)

    def rsqrt(self, x: Array) -> Array:
        return x.rsqrt()

    def gelu(self, x: Array) -> Array:
        return self.nn.gelu(x)

    def softmax(self, x: Array) -> Array:
        return x.softmax(1)

    def layer_norm(self, x: Array, gain: Array, bias: Array) -> Array:
        return self.nn.layer_norm(x, gain.shape, gain, bias)

    def mean_and_variance(self, x: Array) -> tuple[Array, Array]:
        variance, mean = self.xp.var_mean(x, 0, correction=0)
        return mean, variance

    def argsort(self, x: Array) -> Array:
        return x.argsort(stable=True)

    def conv(self, x: Array, w: Array) -> Array:
        return (self.nn.conv2d if x.ndim == 4 else self.nn.conv3d)(x, w)

    def grad(self, f: Callable[..., Array], args: Sequence[Array]) -> Sequence[Array]:
        return self.xp.func.grad(f, tuple(range(len(args))))(*args)


def compose(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    """Composes two maps y -> a*y + b: the associative form of a linear recurrence."""
    return first[0] * second[0], second[0] * first[1] + second[1]


class TorchCompile(Torch):
    def prepare(self, run: Callable[..., Any]) -> Callable[..., Any]:
        self.xp.compiler.reset()
        return self.xp.compile(lambda *inputs: run(self, *inputs), dynamic=False)

    def recurrence(self, decay: Array, x: Array) -> Array:
        if self.device == "cpu":  # its fused scan exists on the GPU alone
            if decay.ndim:  # gammatone had not compiled after five minutes
                raise NotImplementedError
            return self.doubling_recurrence(decay, x)
        return self.xp._higher_order_ops.associative_scan(compose, (decay.expand_as(x).contiguous(), x), 1)[1]


class Jax(NumPy):
    def __init__(self, device: str) -> None:
        import jax

        jax.config.update("jax_platforms", "cuda" if device == "gpu" else "cpu")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        self.jax, self.xp, self.erf, self.device = jax, jax.numpy, jax.lax.erf, device
        self.first_key = jax.random.key(0)

    def prepare(self, run: Callable[..., Any]) -> Callable[..., Any]:
        def traced(key: Array, *inputs: Array) -> Any:
            self.key = key  # an argument, so that random numbers are not folded into constants
            return run(self, *inputs)

        return functools.partial(self.jax.jit(traced), self.first_key)

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def normal(self, shape: tuple[int, ...]) -> Array:
        return self.jax.random.normal(self.key, shape, "float32")

    def rsqrt(self, x: Array) -> Array:
        return self.jax.lax.rsqrt(x)

    def argsort(self, x: Array) -> Array:
        return self.xp.argsort(x, stable=True)

    def recurrence(self, decay: Array, x: Array) -> Array:
        decay = self.xp.broadcast_to(decay, x.shape)
        if self.device == "gpu":
            return self.jax.lax.associative_scan(compose, (decay, x), axis=1)[1]
        rate = decay[:, 0]
        return self.jax.lax.scan(lambda y, u: (rate * y + u,) * 2, 0 * x[:, 0], x.T)[1].T

    def conv(self, x: Array, w: Array) -> Array:
        return self.jax.lax.conv(x, w, (1,) * (x.ndim - 2), "VALID")

    def grad(self, f: Callable[..., Array], args: Sequence[Array]) -> Sequence[Array]:
        return self.jax.grad(f, tuple(range(len(args))))(*args)


PEERS = {"numpy": NumPy, "cupy": CuPy, "torch": Torch, "torch-compile": TorchCompile, "jax": Jax}


def keep_freed_memory() -> None:
    """Makes glibc reuse large blocks. Otherwise a CPU peer's time is mostly page faults."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for option, value in ((trim_threshold, -1), (mmap_max, 0), (arena_max, 1)):
        ctypes.CDLL(None).mallopt(option, value)


def host_inputs(inputs: list[Input]) -> list[np.ndarray]:
    rng = np.random.default_rng(1)
    return [np.asarray(i.low + (i.high - i.low) * rng.random(i.shape, "float32")).astype(i.dtype) for i in inputs]


def measure(peer: NumPy, workload: Workload) -> dict[str, float]:
    inputs = [peer.put(x) for x in host_inputs(workload.inputs)]
    call = peer.prepare(workload.run)

    def batch_ms(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call(*inputs)
        peer.wait(result)
        return (time.perf_counter() - start) * 1e3 / calls

    first = batch_ms(1)
    calls = max(1, min(2000, int(50 / min(batch_ms(1), batch_ms(1)))))
    return {"first_ms": round(first, 1), "ms": round(min(batch_ms(calls) for _ in range(9)), 5)}


def outputs(peer: NumPy, workload: Workload, inputs: list[np.ndarray]) -> list[np.ndarray]:
    result = peer.prepare(workload.run)(*map(peer.put, inputs))
    return [peer.get(x).astype("float64") for x in (result if isinstance(result, tuple) else (result,))]


def agreement(workload: Workload, ours: list[np.ndarray], theirs: list[np.ndarray]) -> dict[str, float]:
    pairs = zip(ours, theirs, strict=True)
    error = float(np.max([np.linalg.norm(got - want) / np.linalg.norm(want) for got, want in pairs]))
    return {"error": error, "agrees": error < (0.15 if workload.random else 1e-4)}


def check(peer: NumPy, workload: Workload) -> dict[str, float]:
    inputs = host_inputs(workload.inputs)
    return agreement(workload, outputs(peer, workload, inputs), outputs(NumPy("cpu"), workload, inputs))


def check_saved(peer: NumPy, workload: Workload, folder: Path, name: str) -> dict[str, float]:
    """Runs the peer on Kiln's inputs, which must be what the workload defines, and compares outputs."""
    inputs, results = ([np.load(f) for f in sorted(folder.glob(f"{name}.{role}*.npy"))] for role in ("in", "out"))
    if not inputs:
        raise NotImplementedError
    for x, wanted in zip(inputs, workload.inputs, strict=True):
        if (x.shape, x.dtype) != (wanted.shape, wanted.dtype) or x.min() < wanted.low or x.max() > wanted.high:
            raise ValueError(f"Kiln's input is not {wanted}")
    return agreement(workload, results, outputs(peer, workload, inputs))


@contextmanager
def printed_row(**row: Any) -> Iterator[dict[str, Any]]:
    """Prints the row that the body fills in, unless the peer does not implement its workload."""
    try:
        yield row
    except NotImplementedError:
        return
    except Exception as error:  # one workload that a peer cannot run must not hide the rest
        row["failed"] = f"{type(error).__name__}: {error}"[:200]
    print(json.dumps(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("--device", choices=["gpu", "cpu"], required=True)
    parser.add_argument("--only", type=lambda names: names.split(","))
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--against", type=Path, metavar="DIR")
    args = parser.parse_args()
    if (args.peer, args.device) in (("numpy", "gpu"), ("cupy", "cpu")):
        parser.error(f"{args.peer} does not run on the {args.device}")
    keep_freed_memory()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        for variable in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"):
            os.environ[variable] = cache
        peer = PEERS[args.peer](args.device)
        for name, workload in workloads("check" if args.check or args.against else args.device).items():
            if args.only and name not in args.only:
                continue
            with printed_row(workload=name, peer=args.peer, min_bytes=workload.min_bytes) as row:
                if args.against:
                    row |= check_saved(peer, workload, args.against, name)
                else:
                    row |= (check if args.check else measure)(peer, workload)


if __name__ == "__main__":
    main()
