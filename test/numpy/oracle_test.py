"""The oracle must notice a single wrong element, and a program that dies, and leave what repeats either."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

from combining import total
from element_types import BITS, F32, Data, Type, cast
from expected import Array, mapped
from kiln_process import Kiln
from oracle import run_program

REPLAY = Path(os.environ["KILN_REPLAY"])


class OneWrongElement(Kiln):
    def read(self, name: str, of: Type) -> Data:
        data = super().read(name, of).copy()
        if data.size:
            last = data[-1:]
            data[-1:] = ~last if of.kind & BITS else cast(np.where(np.isfinite(last), last * 1.5 + 1, 0), of)
        return data


class Dies(Kiln):
    def read(self, name: str, of: Type) -> Data:
        self._process.kill()
        return super().read(name, of)


class Oracle(unittest.TestCase):
    def setUp(self) -> None:
        self.out = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_reports_one_wrong_element(self) -> None:
        for seed in range(1, 6):
            self.assertRegex(run_program(REPLAY, "cpu", self.out, seed, OneWrongElement).fault or "", "^1 of the")

    def test_leaves_a_program_that_runs_alone(self) -> None:
        self.assertRegex(run_program(REPLAY, "cpu", self.out, 1, Dies).fault or "", "ended with status -9")
        folder = self.out / "numpy-1"
        script = (folder / "program.txt").read_text()
        run = subprocess.run([REPLAY], cwd=folder, input=script, text=True, capture_output=True, check=True)
        self.assertEqual(len(run.stdout.splitlines()), sum(not line.startswith("#") for line in script.splitlines()))

    def test_allows_no_error_in_a_long_sum_of_quarters(self) -> None:
        expected = total(Array(F32, np.full(1_000_000, 0.25, "f4")), (0,))
        self.assertFalse(expected.wrong(np.array([250_000], "f4")).any())
        self.assertTrue(expected.wrong(np.nextafter(expected.data, np.float32(0))).all())

    def test_allows_a_function_its_own_error_alone(self) -> None:
        expected = mapped(np.exp, [Array(F32, np.linspace(-5, 5, 99, dtype="f4"))], F32, ulps=3)
        self.assertFalse(expected.wrong(expected.data * np.float32(1 + 2 * F32.eps)).any())
        self.assertTrue(expected.wrong(expected.data * np.float32(1 + 6 * F32.eps)).all())


if __name__ == "__main__":
    unittest.main()
