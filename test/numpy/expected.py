"""What a tensor must hold: NumPy's values, and how far each element may be from them.

Most elements may not differ at all. Integers, views, sorts and correctly rounded arithmetic are exact, and so is a
float sum of small multiples of a power of two, in any order. Elsewhere each element has a bound of its own, which
follows from the operation's error and from the bounds of its operands.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from element_types import BITS, COMPLEXES, F64, INEXACT, Data, Type, cast

Function = Callable[..., Data]


class UnsuitableError(Exception):
    """The step that was drawn has no result to compare with. The generator draws another."""


def require(condition: Data) -> None:
    if not condition:
        raise UnsuitableError


@dataclass(eq=False)
class Array:
    type: Type
    data: Data
    # The bound on each element's error, which is infinite if nothing is known. None if all are zero.
    slack: Data = None
    # Whether the signs of its zeros are known.
    signed_zeros: bool = True
    # A sum may take a product's factors in an FMA, and so see digits down to this that the product has lost.
    grain: float = 1
    # Its variable, once a program has it.
    name: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def size(self) -> int:
        return self.data.size

    def wide(self) -> Data:
        return self.data.astype("c16" if self.type.kind == COMPLEXES else "f8")

    def bounds(self) -> Data:
        return np.broadcast_to(0.0, self.shape) if self.slack is None else self.slack

    def quantum(self) -> float:
        """A power of two that divides every finite element, or 0 if it would be tiny."""
        data = np.where(np.isfinite(self.data), self.wide(), 0)
        found = next((q for q in (1, 2.0**-2, 2.0**-6, 2.0**-12) if np.array_equal(data / q, np.round(data / q))), 0)
        return min(found, self.grain)

    def is_sharp(self) -> bool:
        """Whether nearly all its bounds are far below its typical element, so that a wrong element would show."""
        if self.slack is None:
            return True
        sizes = np.where(np.isfinite(self.data), np.abs(self.wide()), 0)
        typical = np.median(sizes.reshape(-1)[:: 1 + self.size // 999])
        return np.mean(self.slack <= self.type.eps**0.4 * (sizes + typical) + 8 * self.type.tiny) >= 0.95

    def wrong(self, got: Data) -> Data:
        """Which elements of Kiln's result are wrong."""
        right = np.ones(self.shape, bool)
        for part in (np.real, np.imag) if self.type.kind == COMPLEXES else (np.real,):
            ours, theirs = part(self.data), part(got)
            same = ours == theirs
            if self.type.kind & INEXACT:
                if self.signed_zeros:
                    same &= np.signbit(ours) == np.signbit(theirs)
                same |= np.isnan(ours) & np.isnan(theirs)
            right &= same
        if self.slack is not None:
            right |= (np.abs(got - self.wide()) <= self.slack) | np.isinf(self.slack)
        return ~right


def derived(of: Type, data: Data, operands: Sequence[Array], slack: Data = None, signed_zeros: bool = True) -> Array:
    data = cast(data, of)
    if of.kind & BITS:
        require(slack is None)
        return Array(of, data)
    slack = np.broadcast_to(slack, data.shape) if slack is not None and data.size and np.any(slack) else None
    signed_zeros = signed_zeros and slack is None and all(x.signed_zeros for x in operands)
    return Array(of, data, slack, signed_zeros, min((x.grain for x in operands), default=1))


def approximate(of: Type, ideal: Data, error: Data, operands: Sequence[Array]) -> Array:
    """A result that is within `error` of `ideal` before it is rounded to its type, and equal to it where that is 0."""
    size = np.abs(ideal)
    slack = error + of.eps * size + of.eps * of.tiny
    unsure = ~(size + slack < of.huge)
    if of.kind != COMPLEXES:
        certain = np.where(np.isfinite(ideal), size - slack > 1.01 * of.huge, error == 0)
        slack = np.where(unsure & certain, 0, slack)
        unsure = unsure & ~certain
    slack = np.where(unsure, np.inf, slack).astype("f8")
    return derived(of, ideal, operands, slack, signed_zeros=False)


def converted(x: Array, to: Type) -> Array:
    if x.type == to:
        return x
    if x.slack is None:
        return derived(to, x.data, [x])
    require(to.kind & INEXACT)
    return approximate(to, x.wide() if to.kind == COMPLEXES else x.wide().real, x.slack, [x])


def moved(f: Function, *operands: Array) -> Array:
    """The result of a function that only chooses and arranges elements."""
    exact = all(x.slack is None for x in operands)
    slack = None if exact else f(*(x.bounds() for x in operands))
    return derived(operands[0].type, f(*(x.data for x in operands)), operands, slack)


def _inherited(f: Function, operands: Sequence[Array], ideal: Data, rough: bool) -> Data:
    """Twice as far as `f` moves when its operands move to the corners of their bounds."""
    directions = (1, -1, 1j, -1j) if operands[0].type.kind == COMPLEXES else (1, -1)
    corners = [[x.wide()] if x.slack is None else [x.wide() + d * x.slack for d in directions] for x in operands]
    moves = np.zeros(np.shape(ideal))
    for corner in product(*corners):
        moves = np.maximum(moves, np.abs(f(*corner) - ideal))
    given = sum(x.bounds() for x in operands)
    known = np.isfinite(moves) & np.isfinite(given)
    if rough:
        known &= (moves <= 0.1 * np.abs(ideal)) & (given <= 0.05)
    return np.where(given == 0, 0, np.where(known, 2 * moves + F64.eps * np.abs(ideal), np.inf))


def mapped(
    f: Function,
    operands: Sequence[Array],
    to: Type,
    ulps: float = 0,
    floor: Function | None = None,
    rough: bool = False,
) -> Array:
    """An element-wise function of operands of one type, to which NumPy's result is exact unless there are `ulps`.

    Where terms cancel, `floor(operands...)` is the size in whose last place the error is measured. A function is
    `rough` if it has poles or a period, which could lie between the corners of a bound.
    """
    exact_operands = all(x.slack is None for x in operands)
    if exact_operands and (ulps == 0 or to.kind & BITS):
        return derived(to, f(*(x.data for x in operands)), operands)
    require(to.kind & INEXACT)
    wide = [x.wide() for x in operands]
    ideal = f(*wide)
    size = np.abs(ideal) + (floor(*wide) if floor else 0)
    # NumPy's own functions may be 4 units out.
    own = (ulps * to.working.eps + 4 * F64.eps) * size + to.working.tiny
    error = np.where(np.isfinite(ideal), own, 0)
    if not exact_operands:
        error = error + _inherited(f, operands, ideal, rough)
    if operands[0].type.kind == COMPLEXES:  # the parts of a product may overflow on their own
        error = np.where(sum(np.abs(x) for x in wide) < to.huge**0.3, error, np.inf)
    return approximate(to, ideal, error, operands)


def summed(f: Function, operands: Sequence[Array], depth: int, products: bool = False, exactly: bool = True) -> Array:
    """Sums of the elements of operands of one type, or of their `products`, which are rounded `depth` times at most."""
    of = operands[0].type
    if of.kind & BITS:
        return derived(of, f(*(x.data for x in operands)), operands)
    if products or of.kind == COMPLEXES:
        require(all(np.isfinite(x.data).all() for x in operands))
    wide = [x.wide() for x in operands]
    magnitudes = [np.where(np.isfinite(x), np.abs(x.real) + np.abs(x.imag), 0) for x in wide]
    ideal, size = f(*wide), f(*magnitudes)
    reach = size
    if any(x.slack is not None for x in operands):
        reach = f(*(m + x.bounds() for m, x in zip(magnitudes, operands, strict=True)))
    elif exactly:
        quanta = [x.quantum() for x in operands]
        if np.all(size * of.working.eps < (np.prod(quanta) if products else min(quanta))):
            return derived(of, ideal, operands, signed_zeros=False)
    own = (depth + 2) * ((of.working.eps + F64.eps) * reach + of.working.eps * of.working.tiny)
    error = np.where(np.isfinite(ideal), reach - size + own, 0)
    return approximate(of, ideal, np.where(reach < of.working.huge / 2, error, np.inf), operands)


def with_open_zeros(x: Array) -> Array:
    return replace(x, signed_zeros=not x.type.kind & INEXACT)
