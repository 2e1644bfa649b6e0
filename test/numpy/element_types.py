"""Kiln's element types in NumPy's terms, with the rules of docs/numerics.md where the two differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

# An array, or the scalar that NumPy gives in place of one of rank 0.
Data = Any

# Sets of types. Operands of two kinds are promoted to the greater.
BOOLS, INTEGERS, FLOATS, COMPLEXES = 1, 2, 4, 8
BITS = BOOLS | INTEGERS
REALS = INTEGERS | FLOATS
ORDERED = BITS | FLOATS
INEXACT = FLOATS | COMPLEXES
NUMBERS = REALS | COMPLEXES
ANY = BOOLS | NUMBERS


@dataclass(frozen=True)
class Type:
    name: str
    kind: int
    dtype: np.dtype[Any]  # 16-bit floats are held as the float32 in which Kiln computes them
    eps: float = 0  # the gap between 1 and the next number
    tiny: float = 0  # the least normal number
    huge: float = 0

    def __repr__(self) -> str:
        return self.name

    @property
    def working(self) -> "Type":
        """The type in which Kiln computes."""
        return F32 if self in (F16, BF16) else self

    @property
    def part(self) -> "Type":
        return {C64: F32, C128: F64}.get(self, self)

    @property
    def inexact(self) -> "Type":
        """What a float function makes of it."""
        return F64 if self.kind & BITS else self

    @property
    def total(self) -> "Type":
        """That of a sum or a product."""
        if self.kind & INEXACT:
            return self
        return U64 if self.dtype.kind == "u" else I64


def _inexact(name: str, kind: int, dtype: str, like: str) -> Type:
    info = np.finfo(np.dtype(like))
    return Type(name, kind, np.dtype(dtype), float(info.eps), float(info.tiny), float(info.max))


BOOL = Type("boolean", BOOLS, np.dtype("?"))
I8, I16, I32, I64 = (Type(f"i{8 * size}", INTEGERS, np.dtype(f"i{size}")) for size in (1, 2, 4, 8))
U8, U16, U32, U64 = (Type(f"u{8 * size}", INTEGERS, np.dtype(f"u{size}")) for size in (1, 2, 4, 8))
F16 = _inexact("f16", FLOATS, "f4", like="f2")
F32 = _inexact("f32", FLOATS, "f4", like="f4")
F64 = _inexact("f64", FLOATS, "f8", like="f8")
BF16 = Type("bf16", FLOATS, F32.dtype, 2.0**-7, F32.tiny, 2.0**128 - 2.0**120)
C64 = _inexact("c64", COMPLEXES, "c8", like="f4")
C128 = _inexact("c128", COMPLEXES, "c16", like="f8")
TYPES = (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128)


def promote(a: Type, b: Type) -> Type:
    """The type of two tensors: NumPy's, except that an integer with a float gives that float."""
    if a == b or (a.kind & INEXACT and b.kind & BITS):
        return a
    if a.kind & BITS and b.kind & INEXACT:
        return b
    common = np.promote_types(a.dtype, b.dtype)
    return next(t for t in TYPES if t.dtype == common and t == t.working)


def promote_with_scalar(tensor: Type, scalar: Type) -> Type:
    if scalar.kind <= tensor.kind:
        return tensor
    return promote(tensor, C64) if tensor.kind == FLOATS else scalar


def _saturated(data: Data, dtype: np.dtype[Any]) -> Data:
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    data = data.astype("f8")
    low, high = data <= float(least), data >= float(most)
    inside = np.where(low | high | np.isnan(data), 0.0, data).astype(dtype)
    return np.where(low, dtype.type(least), np.where(high, dtype.type(most), inside))


def _nearest_bfloat16(data: Data) -> Data:
    bits = data.reshape(-1).view("u4")
    rounded = (bits + np.uint32(0x7FFF) + ((bits >> np.uint32(16)) & np.uint32(1))) & np.uint32(0xFFFF0000)
    return np.where(np.isnan(data), data, rounded.view("f4").reshape(data.shape))


def cast(data: Data, to: Type) -> Data:
    """`astype`. A float saturates as an integer, and a 16-bit float is rounded from `float`."""
    data = np.asarray(data)
    if to == BOOL:
        return np.asarray(data != 0)
    if to.kind != COMPLEXES:
        data = data.real
    if to.kind == INTEGERS and data.dtype.kind == "f":
        return _saturated(data, to.dtype)
    data = data.astype(to.dtype, order="C", copy=False)
    if to == F16:
        return data.astype("f2").astype("f4")
    return _nearest_bfloat16(data) if to == BF16 else data


def to_bytes(data: Data, of: Type) -> bytes:
    flat = data.reshape(-1)
    if of == BF16:
        return (flat.view("u4") >> np.uint32(16)).astype("u2").tobytes()
    return flat.astype("f2").tobytes() if of == F16 else flat.tobytes()


def from_bytes(raw: bytes, of: Type) -> Data:
    if of == BF16:
        return (np.frombuffer(raw, "u2").astype("u4") << np.uint32(16)).view("f4")
    return np.frombuffer(raw, "f2").astype("f4") if of == F16 else np.frombuffer(raw, of.dtype)
