"""How element-wise steps are drawn, and the functions whose results differ from NumPy's by design."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from element_types import (
    BITS,
    BOOL,
    C128,
    COMPLEXES,
    F32,
    F64,
    I32,
    I64,
    INEXACT,
    INTEGERS,
    Data,
    Type,
    cast,
    promote,
    promote_with_scalar,
)
from expected import Array, Function, converted, derived, mapped, moved, require, with_open_zeros
from program import Program, Scalar


def draw_scalar(p: Program, kinds: int, every_type: bool) -> Scalar:
    types = [I32, F64, BOOL, I64, F32, C128] if every_type else [I32, I32, F64]
    types = [t for t in types if t.kind <= kinds]
    require(types)
    of = p.dice.choice(types)
    if of.kind & BITS:
        return Scalar(of, p.dice.choice([1, 0] if of == BOOL else [1, 2, 2, 3, 7, 0, -1, -3, 100, 300]))
    value = p.dice.choice([0.5, 2, -1.5, 0.25, 3, 0.1, -0.7])
    return Scalar(of, complex(value, 0.5) if of == C128 else cast(value, of).item())


def as_operand(x: Array | Scalar, to: Type) -> Array:
    if isinstance(x, Array):
        return converted(x, to)
    if to.kind == INTEGERS and x.type.kind == INTEGERS:  # or else it is a ValueError
        require(np.iinfo(to.dtype).min <= x.value <= np.iinfo(to.dtype).max)
    return Array(to, cast(x.value, to))


def draw_pair(p: Program, kinds: int, mixed: bool) -> tuple[list[Array | Scalar], Type]:
    """Two operands, and their common type. replay/pairs.hpp has the same limits."""
    x = p.pick(kinds)
    if p.chance(0.3):
        first = p.chance(0.3)
        scalar = draw_scalar(p, kinds, every_type=mixed and not first)
        return [scalar, x] if first else [x, scalar], promote_with_scalar(x.type, scalar.type)
    y = p.beside(x.shape, p.some_type(kinds) if mixed else x.type, convert=not mixed or p.chance(0.3))
    require(y.type.kind & kinds)
    return [x, y] if p.chance(0.5) else [y, x], promote(x.type, y.type)


@dataclass(frozen=True)
class Map:
    """A row for an element-wise function. `mapped` explains `ulps`, `floor` and `rough`."""

    name: str
    f: Function
    kinds: int
    arity: int = 1
    ulps: float = 0
    complex_ulps: float = 0  # of the result's magnitude
    floor: Function | None = None
    rough: bool = False
    gives: Callable[[Type], Type] = lambda of: of
    floating: bool = False  # whether integers become doubles
    scalars: bool = True  # whether one of two operands may be a scalar
    mixed: bool = False  # whether they may be of any two types
    jumps: bool = False  # whether it needs exact operands
    reads_signs: bool = False  # whether it tells -0 from 0
    opens_zeros: bool = False  # whether the sign of a zero result is left open
    multiplies: bool = False

    def result(self, operands: list[Array]) -> Array:
        of = operands[0].type
        for x in operands:
            has_zeros = (
                self.reads_signs
                and not x.signed_zeros
                and np.any(x.data.real * x.data.imag == 0 if of.kind == COMPLEXES else x.data == 0)
            )
            require(not has_zeros and not (self.reads_signs and self.jumps and np.isnan(x.data).any()))
        ulps = self.complex_ulps if of.kind == COMPLEXES else self.ulps
        y = mapped(self.f, operands, self.gives(of), ulps, self.floor, self.rough)
        if self.multiplies and of.kind & INEXACT:
            y = replace(y, grain=operands[0].quantum() * operands[-1].quantum())
        return with_open_zeros(y) if self.opens_zeros else y

    def __call__(self, p: Program) -> None:
        arguments: list[Array | Scalar]
        if self.arity == 2 and self.scalars:
            arguments, of = draw_pair(p, self.kinds, self.mixed)
        else:
            x = p.pick(self.kinds)
            arguments, of = [x, *(p.beside(x.shape, x.type, grow=False) for _ in range(self.arity - 1))], x.type
        if self.floating:
            of = of.inexact
        if self.jumps or self.gives(of).kind & BITS:
            arguments = [p.exact(x) if isinstance(x, Array) else x for x in arguments]
        if self.gives is truth and self.arity == 2 and all(x.type.kind & BITS for x in arguments):
            # Integers are compared exactly, whatever their types. A long double holds them all.
            values = [np.asarray(x.data if isinstance(x, Array) else x.value, np.longdouble) for x in arguments]
            p.emit(self.name, arguments, derived(BOOL, self.f(*values), []))
        else:
            p.emit(self.name, arguments, self.result([as_operand(x, of) for x in arguments]))


def truth(_: Type) -> Type:
    return BOOL


def part(of: Type) -> Type:
    return of.part


def astype(p: Program, name: str) -> None:
    x, to = p.pick(), p.some_type()
    p.emit(name, [x, to], converted(p.exact(x) if to.kind & BITS else x, to))


def where(p: Program, name: str) -> None:
    arguments, of = draw_pair(p, BITS | INEXACT, mixed=False)
    a, b = (as_operand(x, of) for x in arguments)
    mask = p.beside(np.broadcast_shapes(a.shape, b.shape), BOOL)
    p.emit(name, [*arguments, mask], moved(lambda a, b: np.where(mask.data, a, b), a, b))


def logical(f: Function, kinds: int) -> Callable[[Program, str], None]:
    """Each operand becomes a bool on its own."""

    def draw(p: Program, name: str) -> None:
        arguments, _ = draw_pair(p, kinds, mixed=False)
        values = [p.exact(x).data if isinstance(x, Array) else x.value for x in arguments]
        p.emit(name, arguments, derived(BOOL, f(*values), []))

    return draw


def _divisor(a: Data, b: Data) -> tuple[Data, Data]:
    """One that cannot trap, and the quotients of those that it replaces: x / 0 is 0, and x / -1 wraps."""
    special = (b == 0) | (b.astype("f8") == -1)
    return np.where(special, b.dtype.type(1), b), np.where(special, a * b, a)


def divide(a: Data, b: Data) -> Data:
    """Integers truncate."""
    if a.dtype.kind in "fc":
        return a / b
    b, a = _divisor(a, b)
    return (a - np.fmod(a, b)) // b


def floor_divide(a: Data, b: Data) -> Data:
    if a.dtype.kind != "f":
        b, a = _divisor(a, b)
    return a // b


def rest(f: Function) -> Function:
    return lambda a, b: f(a, b if a.dtype.kind == "f" else _divisor(a, b)[0])


def power(a: Data, b: Data) -> Data:
    """An integer's negative power is the truncated reciprocal."""
    if a.dtype.kind == "f":
        return np.power(a, b)
    one = b.dtype.type(1)
    return np.where((b < 0) & (np.abs(a.astype("f8")) != 1), b.dtype.type(0), np.power(a, np.where(b < 0, b & one, b)))


def rounding(f: Function) -> Function:
    """Integers keep their type."""
    return lambda x: f(x) if x.dtype.kind in "fc" else x


def popcount(x: Data) -> Data:
    """Of the two's complement, where NumPy's is of the absolute value."""
    octets = np.ascontiguousarray(x).reshape(-1, 1).view("u1")
    return np.unpackbits(octets, axis=1).sum(axis=1).reshape(x.shape)


def sign(x: Data) -> Data:
    """NumPy 2's rule for complex numbers."""
    return np.where(x == 0, 0, x / np.abs(x)) if x.dtype.kind == "c" else np.sign(x)


def multiply_add(a: Data, b: Data, c: Data) -> Data:
    """With one rounding. Dekker's product gives the error of the first, so that a sum that cancels shows it."""

    def halves(x: Data) -> tuple[Data, Data]:
        scaled = x * (2.0**27 + 1)
        return scaled - (scaled - x), x - (scaled - (scaled - x))

    (a1, a2), (b1, b2) = halves(a), halves(b)
    error = a1 * b1 - a * b + a1 * b2 + a2 * b1 + a2 * b2
    require(np.all(np.isfinite(error) | ~np.isfinite(a) | ~np.isfinite(b)))
    return a * b + c + np.where(np.isfinite(error), error, 0)


def erf(x: Data) -> Data:
    """NumPy has none, so it is Python's, for each distinct element."""
    distinct, places = np.unique(x.reshape(-1), return_inverse=True)
    require(distinct.size < 50_000)
    return np.array([math.erf(value) for value in distinct.tolist()])[places].reshape(x.shape)


def normal_cdf(x: Data) -> Data:
    return (1 + erf(x / math.sqrt(2))) / 2


def sigmoid(x: Data) -> Data:
    return 1 / (1 + np.exp(-x))


def gated(gate: Function) -> Function:
    """`x * gate(x)`, with its limit at -inf."""
    return lambda x: np.where(x == -np.inf, 0, x * gate(x))


def one(*_: Data) -> float:
    return 1
