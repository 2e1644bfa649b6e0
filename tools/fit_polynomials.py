"""Fits the polynomials of the CPU's inline maths. Needs mpmath.

    python3 tools/fit_polynomials.py | clang-format-19 > lib/codegen/llvm/maths/coefficients.hpp

Each fit is by least squares on Chebyshev nodes, which comes close to the least greatest error.
Coefficients are rounded one by one, and those that remain are fitted again to make up for it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from mpmath import mp

Real = Any
Function = Callable[[Real], Real]

DIGITS = {"f32": 24, "f64": 53}
NODES = 64


def rounded(value: Real, dtype: str) -> Real:
    with mp.workprec(DIGITS[dtype]):
        return +value


def fit(
    f: Function, known: Function, powers: Sequence[int], span: tuple[Real, Real], dtype: str
) -> tuple[list[Real], Real]:
    """The c of f(x) = known(x) + the sum of c[i] x^powers[i], and the greatest relative error."""
    middle, radius = (span[0] + span[1]) / 2, (span[1] - span[0]) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    rest = mp.matrix([1 - known(x) / f(x) for x in nodes])
    basis = mp.matrix([[x**power / f(x) for power in powers] for x in nodes])
    coefficients = []
    for i in range(len(powers)):
        free = basis[:, i:]
        coefficients.append(rounded(mp.lu_solve(free.T * free, free.T * rest)[0], dtype))
        rest -= basis[:, i] * coefficients[-1]
    return coefficients, mp.norm(rest, mp.inf)


def declare(name: str, meaning: str, error: Real, values: Sequence[Real]) -> None:
    print(f"\n/// {meaning}, to {float(error):.1e}.")
    print(f"inline constexpr std::array {name}{{{', '.join(repr(float(v)) for v in values)}}};")


def polynomials(dtype: str) -> None:
    def emit(name: str, meaning: str, f: Function, known: Function, powers: range, span: tuple[Real, Real]) -> None:
        coefficients, error = fit(f, known, powers, span, dtype)
        declare(f"{name}_{dtype}", meaning, error, coefficients)

    wide = dtype == "f64"
    half_ln2 = mp.ln2 / 2 + 0.0001
    emit("exp", "exp(x) - 1 = x + x^2 P(x)", mp.expm1, lambda x: x, range(2, 12 if wide else 7), (-half_ln2, half_ln2))
    emit("exp2", "2^x = 1 + x P(x)", lambda x: 2**x, lambda _: 1, range(1, 12 if wide else 7), (-0.5, 0.5))
    if wide:
        emit(
            "log",
            "2 atanh(x) = 2 x + x^3 P(x^2)",
            lambda x: 2 * mp.atanh(x),
            lambda x: 2 * x,
            range(3, 19, 2),
            (0, 0.2),
        )
    else:
        emit("log", "log(1 + x) = x + x^2 P(x)", mp.log1p, lambda x: x, range(2, 11), (-0.25, 0.5))

    odd, even = range(3, 15 if wide else 9, 2), range(2, 16 if wide else 10, 2)
    octant = (0, mp.pi / 4 + (0.0001 if wide else 0.005))  # a large x finds its quadrant roughly
    pi = rounded(mp.pi, dtype)
    emit("sin", "sin(x) = x + x^3 P(x^2)", mp.sin, lambda x: x, odd, octant)
    emit("cos", "cos(x) = 1 + x^2 P(x^2)", mp.cos, lambda _: 1, even, octant)
    emit("sinpi", "sin(pi x) = rounded(pi) x + x P(x^2)", mp.sinpi, lambda x: pi * x, range(1, odd.stop, 2), (0, 0.25))
    emit("cospi", "cos(pi x) = 1 + x^2 P(x^2)", mp.cospi, lambda _: 1, even, (0, 0.25))


def erf_pieces(pieces: int, step: float, terms: int) -> None:
    def piece(i: int) -> tuple[list[Real], Real]:
        first = 1 if i == 0 else 0  # erf(0) is exactly 0
        span = (0 if i == 0 else -step / 2, step / 2)
        coefficients, error = fit(lambda x: mp.erf(i * step + x), lambda _: 0, range(first, terms), span, "f32")
        return [0] * first + coefficients, error

    fits = [piece(i) for i in range(pieces)]
    values = [coefficients[power] for power in range(terms) for coefficients, _ in fits]
    meaning = f"erf(i step + x) = P_i(x), with {pieces} values of i for each power"
    declare(f"erf_{pieces}", meaning, max(error for _, error in fits), values)
    print(f"inline constexpr double erf_{pieces}_step = {step};")


def main() -> None:
    mp.dps = 80
    print("#pragma once\n\n#include <array>\n")
    print("// Written by tools/fit_polynomials.py. The lowest power comes first; errors are relative.")
    print("\nnamespace kiln::detail::codegen::cpu::coefficients {")
    for dtype in DIGITS:
        polynomials(dtype)
    erf_pieces(4, 9 / 8, 9)
    erf_pieces(16, 33 / 128, 6)
    print("\n}  // namespace kiln::detail::codegen::cpu::coefficients")


if __name__ == "__main__":
    main()
