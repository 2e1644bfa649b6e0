"""A program while it is drawn. Each step runs in NumPy and in Kiln, and reads, evaluations and drops come between.

Kiln promises that a tensor has one value however it is read. So a result that has been read, and found within its
bounds, is exact from then on: later steps start from its very bits, and errors do not pile up.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import numpy as np

from element_types import ANY, F32, F64, I32, I64, TYPES, Data, Type, to_bytes
from expected import Array, UnsuitableError, converted, require
from inputs import Shape, draw_data, draw_shape, draw_size
from kiln_process import Kiln, MismatchError


@dataclass(frozen=True)
class Scalar:
    """A C++ scalar."""

    type: Type
    value: Any


def word_for(argument: Any) -> str:
    match argument:
        case Array() | Type():
            return argument.name
        case Scalar(of, complex() as z):
            return f"{of.name}={z.real},{z.imag}"
        case Scalar(of, value):
            return f"{of.name}={float(value)}"
        case slice():
            return ":".join(
                "" if bound is None else str(bound) for bound in (argument.start, argument.stop, argument.step)
            )
        case tuple() | list():
            return f"[{','.join(map(str, argument))}]"
        case None:
            return "newaxis"
        case str():
            return argument
    return "..." if argument is Ellipsis else str(int(argument))


class Program:
    def __init__(self, seed: int, kiln: Kiln) -> None:
        self.dice = Random(seed)
        self.size = draw_size(self.dice)
        self.most_elements = min(3 * self.size + 100, 4_000_000)
        self.functions: Counter[str] = Counter()
        self.elements_read = self.elements_read_exactly = 0
        self._kiln = kiln
        self._live: dict[str, Array] = {}  # the latest last
        self._unseen: set[str] = set()  # neither read nor used yet
        self._variables = 0

    def chance(self, probability: float) -> bool:
        return self.dice.random() < probability

    def fits(self, shape: Sequence[int]) -> None:
        require(math.prod(shape) <= self.most_elements and len(shape) <= 6)

    # Operands

    def some_type(self, kinds: int = ANY) -> Type:
        types = [t for t in TYPES if t.kind & kinds]
        return self.dice.choices(types, [{F32: 8, I32: 4, F64: 3, I64: 2}.get(t, 1) for t in types])[0]

    def load(self, of: Type, data: Data) -> Array:
        file = f"input{self._variables}.bin"
        (self._kiln.folder / file).write_bytes(to_bytes(data, of))
        x = self.emit("load", [of, data.shape, file], Array(of, data), any_result=True)
        self._unseen.remove(x.name)
        return x

    def fresh(self, of: Type, shape: Shape, finite: bool = False) -> Array:
        self.fits(shape)
        return self.load(of, draw_data(self.dice, of, shape, finite))

    def astype(self, x: Array, to: Type) -> Array:
        return x if x.type == to else self.emit("astype", [x, to], converted(x, to), any_result=True)

    def find(self, suits: Callable[[Array], Any]) -> Array | None:
        """A tensor that is held. It is often the latest, so that chains grow long, and else likely a large one."""
        suitable = [x for x in self._live.values() if suits(x)]
        if not suitable:
            return None
        if self.chance(0.6) and suitable[-1].size * 100 >= self.size:
            return suitable[-1]
        return self.dice.choices(suitable, [1 + x.size**0.5 for x in suitable])[0]

    def pick(self, kinds: int = ANY, rank: int = 0) -> Array:
        """A tensor of those kinds, with that many axes or more."""
        x = self.find(lambda x: x.ndim >= rank and (x.type.kind & kinds or self.chance(0.3)))
        if x is None or (x.size * 100 < self.size and self.chance(0.5)):
            shape = draw_shape(self.dice, self.size, rank if rank > 1 else None)
            return self.fresh(self.some_type(kinds), shape)
        return x if x.type.kind & kinds else self.astype(x, self.some_type(kinds))

    def beside(self, shape: Shape, of: Type, convert: bool = True, grow: bool = True) -> Array:
        """A tensor that broadcasts with the shape, or without `grow` to it. A held one may keep its own type."""

        def suits(y: Array) -> bool:
            pairs = list(zip(shape[::-1], y.shape[::-1], strict=False))
            if not all(b in (a, 1) or (grow and a == 1) for a, b in pairs) or (y.ndim > len(shape) and not grow):
                return False
            return math.prod(np.broadcast_shapes(shape, y.shape)) <= self.most_elements and self.chance(0.7)

        if y := self.find(suits):
            return self.astype(y, of) if convert else y
        if self.chance(0.5):
            shape = tuple(1 if self.chance(0.3) else n for n in shape[self.dice.randint(0, len(shape)) // 2 :])
        return self.fresh(of, shape)

    def exact(self, x: Array) -> Array:
        """For a step that a rounding error would change altogether, such as a comparison."""
        if x.slack is not None:
            require(self.chance(0.3))
            self.read(x)
        return x

    # Statements

    def emit(
        self, function: str, arguments: Sequence[Any], result: Array, any_result: bool = False, into: str = ""
    ) -> Array:
        """Has Kiln take the step, unless little could be learnt from its result."""
        self.fits(result.shape)
        require(result.is_sharp())
        if not any_result and result.size > 8:
            require(np.mean(np.isfinite(result.data)) > 0.5)
            require(np.any(result.data != result.data.flat[0]) or self.chance(0.1))
        require(any_result or result.size > 0 or self.chance(0.3))
        result = replace(result, name=into or f"v{self._variables}")
        self._variables += 1
        line = " ".join([result.name, "=", function, *map(word_for, arguments)])
        answer, wanted = self._kiln.ask(line), f"{result.type} {result.shape}"
        if answer != wanted:
            raise MismatchError(f"`{line}` gave {answer}, not {wanted}")
        self._kiln.note(wanted)
        self.functions[function] += 1
        self._unseen -= {x.name for x in arguments if isinstance(x, Array)}
        self._unseen.add(result.name)
        self._live.pop(result.name, None)
        self._live[result.name] = result
        return result

    def read(self, x: Array) -> None:
        got = self._kiln.read(x.name, x.type).reshape(x.shape)
        if np.any(wrong := x.wrong(got)):
            at = tuple(int(i) for i in np.unravel_index(np.argmax(wrong), x.shape))
            raise MismatchError(
                f"{np.sum(wrong)} of the {x.size} elements of {x.name} are wrong. "
                f"At {at} it has {got[at].item()!r}, not {x.data[at].item()!r} ± {x.bounds()[at]:.2g}"
            )
        self.elements_read += x.size
        self.elements_read_exactly += x.size if x.slack is None else int(np.sum(x.slack == 0))
        x.data, x.slack, x.signed_zeros = got, None, True
        self._unseen.discard(x.name)

    def drop(self, x: Array) -> None:
        if x.name in self._unseen:
            self.read(x)
        self._kiln.ask(f"drop {x.name}")
        del self._live[x.name]

    def _some(self, probability: float) -> list[Array]:
        chosen = [x for x in self._live.values() if self.chance(probability)]
        self.dice.shuffle(chosen)
        return chosen

    def _evaluate(self, values: Sequence[Array]) -> None:
        self._kiln.ask(" ".join(["eval", *(x.name for x in values)]))

    def _shuffle_handles(self, forgetful: float, curious: float) -> None:
        """Which values are held when another is read decides what Kiln fuses, stores and overwrites."""
        for x in self._some(forgetful):
            if x.name not in self._unseen and len(self._live) > 2:
                self.drop(x)
        if self.chance(curious / 3):
            self._evaluate(self._some(0.5))
        if self.chance(curious):
            self.read(self.dice.choice(list(self._live.values())))
        if len(self._live) > 10:
            self.drop(next(iter(self._live.values())))

    def run(self, steps: Iterator[Callable[["Program"], Any]]) -> None:
        length = self.dice.randint(10, 40)
        forgetful, curious = self.dice.choice([0.05, 0.3, 0.8]), self.dice.choice([0, 0.1, 0.3])
        if self.chance(0.05):
            self._kiln.ask("unfused")
        while self.functions.total() - self.functions["load"] < length:
            try:
                next(steps)(self)
            except UnsuitableError:
                continue
            self._shuffle_handles(forgetful, curious)
        if self.chance(0.5):
            self._evaluate(self._some(0.8))
        for x in self._some(1):
            if x.name in self._unseen or self.chance(0.3):
                self.read(x)
            if self.chance(forgetful):
                self.drop(x)
