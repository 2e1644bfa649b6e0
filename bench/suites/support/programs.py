"""What a suite is made of: programs, their inputs, and the peers that run them."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import peers

Array = Any
PERIOD = 4_194_301


@dataclass(frozen=True)
class Program:
    shapes: Sequence[tuple[int, ...]]  # of the inputs, whose values are in [0, 1)
    run: Callable[..., Any]  # (peer, *inputs) -> an array or a tuple; NotImplementedError leaves the peer out
    dtype: str = "float32"
    loops: bool = False  # torch.compile then compiles the loop's body, not the whole
    tolerance: float | None = None  # the relative error that is allowed, if not the usual one for the type
    prepare: Callable[[np.ndarray], np.ndarray] | None = None  # changes the first input, before anything is timed
    compared: int | None = None  # how many of the outputs are unique, and so compared, if not all


def noise(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """The values of `noise` in measure.hpp."""
    x = (np.arange(PERIOD, dtype="uint32") + np.uint32(seed * 7_654_321)) * np.uint32(2_654_435_761)
    x = (x ^ (x >> 15)) * np.uint32(0x85EBCA6B)
    return np.resize(((x ^ (x >> 13)) >> 8).astype("float32") * np.float32(2**-24), shape)


class NumPy(peers.NumPy):
    def cast(self, x: Array, dtype: str) -> Array:
        return x.astype(dtype)

    def copy(self, x: Array) -> Array:
        return x.copy()


class CuPy(NumPy, peers.CuPy):
    def cast(self, x: Array, dtype: str) -> Array:
        if dtype == "bfloat16":
            raise NotImplementedError
        return x.astype(dtype)


class Torch(NumPy, peers.Torch):
    def cast(self, x: Array, dtype: str) -> Array:
        return x.to(getattr(self.xp, dtype))

    def copy(self, x: Array) -> Array:
        return x.clone()


class TorchCompile(Torch):
    """Its programs are compiled when they are measured."""


class Jax(NumPy, peers.Jax):
    pass


PEERS = {"numpy": NumPy, "cupy": CuPy, "torch": Torch, "torch-compile": TorchCompile, "jax": Jax}


@dataclass(frozen=True)
class Suite:
    programs: Callable[[str], dict[str, Program]]  # by name, at the sizes for "gpu" or "cpu"
    peers: Mapping[str, type[NumPy]] = field(default_factory=PEERS.copy)
    first_call: bool = False  # Kiln's time is its first call in a new process, with a warm disk cache


def suite_names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parents[1].glob("*.cpp"))


def load_suite(name: str) -> Suite:
    return importlib.import_module(f"suites.{name}").SUITE
