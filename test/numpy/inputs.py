"""Shapes at the edges of vectors, tiles and chunks, and elements to fill them with."""

import math
from random import Random

import numpy as np

from element_types import BOOL, COMPLEXES, INTEGERS, Data, Type, cast

Shape = tuple[int, ...]


def draw_size(dice: Random) -> int:
    """The number of elements in a program's inputs."""
    low, high = dice.choices([(4, 300), (300, 20_000), (20_000, 300_000), (1_000_000, 3_000_000)], [35, 40, 21, 4])[0]
    return round(low * (high / low) ** dice.random())


def draw_extent(dice: Random, most: int) -> int:
    """Between 1 and `most`, and often at a power of two or beside one."""
    if dice.random() < 0.3:
        return dice.randint(1, max(1, min(most, 7)))
    extent = max(1, most) ** dice.random()
    if dice.random() < 0.6:
        extent = 2 ** round(math.log2(extent)) + dice.choice([-1, 0, 0, 1])
    return max(1, min(round(extent), most))


def draw_shape(dice: Random, size: int, rank: int | None = None) -> Shape:
    extents = []
    for _ in range((rank or dice.choice([1, 2, 2, 2, 3, 3, 4])) - 1):
        extents.append(draw_extent(dice, size))
        size //= extents[-1]
    if dice.random() < 0.5:
        size = 2 ** int(math.log2(max(size, 1))) + dice.choice([-1, 0, 0, 1])
    extents.append(0 if dice.random() < 0.01 else max(size, 1))
    dice.shuffle(extents)
    return tuple(extents)


def generator(dice: Random) -> np.random.RandomState:
    """The one generator whose numbers NumPy keeps from release to release."""
    return np.random.RandomState(dice.getrandbits(32))


def draw_data(dice: Random, of: Type, shape: Shape, finite: bool = False) -> Data:
    """Mostly small integers and quarters, whose sums and products are exact."""
    rng = generator(dice)
    if of == BOOL:
        return np.asarray(rng.random_sample(shape) < dice.choice([0.05, 0.5, 0.5, 0.95]))
    if of.kind == COMPLEXES:
        data = np.empty(shape, of.dtype)
        data.real, data.imag = (draw_data(dice, of.part, shape, finite=True) for _ in range(2))
        return data
    style = dice.random()
    special: list[float]
    if of.kind == INTEGERS:
        least, most = np.iinfo(of.dtype).min, np.iinfo(of.dtype).max
        special = [least, most, least + 1, most - 1, 0]
        reach = 4 if style < 0.45 else 100 if style < 0.85 else most
        data = rng.randint(max(least, -reach), reach, shape, of.dtype)
    else:
        special = [np.nan, np.inf, -np.inf, -0.0, of.tiny / 4, -of.huge]
        if style < 0.35:
            data = rng.randint(-3, 5, shape)
        elif style < 0.65:
            data = rng.randint(-12, 17, shape) / 4
        else:
            data = rng.standard_normal(shape) if style < 0.85 else rng.random_sample(shape)
    data = np.array(cast(data, of))
    if not finite and data.size > 3 and dice.random() < 0.2:
        for _ in range(dice.randint(1, min(8, data.size // 4))):
            data.flat[dice.randrange(data.size)] = dice.choice(special)
    return data
