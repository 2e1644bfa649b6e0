"""Runs tools/kernel_diff.py on the programs that KILN_COMMAND and KILN_BENCH name."""

import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

KILN = os.environ["KILN_COMMAND"]
TOOL = [sys.executable, str(Path(__file__).resolve().parents[2] / "tools/kernel_diff.py")]
TOOL += ["--kiln", KILN, "--kiln-bench", os.environ["KILN_BENCH"]]


class KernelDiff(unittest.TestCase):
    def compare_with(self, extra: str, *options: str) -> subprocess.CompletedProcess[str]:
        """The old compiler is this one, with an extra argument."""
        old = Path(self.enterContext(tempfile.TemporaryDirectory()), "kiln")
        old.write_text(f'#!/bin/sh\nexec {shlex.quote(KILN)} "$@" {extra}\n')
        old.chmod(0o755)
        return subprocess.run([*TOOL, str(old), *options], capture_output=True, text=True)

    def test_a_compiler_does_not_differ_from_itself(self) -> None:
        done = self.compare_with("", "--only", "softmax,life,copy", "--diff")
        rows = [line.split() for line in done.stdout.splitlines()[:-1]]
        self.assertEqual(rows, [[t, w, "same"] for t in ("cpu", "cuda", "opencl") for w in ("life", "softmax")])
        self.assertEqual(done.returncode, 0)

    def test_a_change_is_counted_and_shown(self) -> None:
        done = self.compare_with("--no-fuse", "--only", "softmax", "--target", "cuda", "--diff")
        self.assertRegex(done.stdout, r"^cuda +softmax +launches [2-9] -> 1, 1 with new IR")
        self.assertRegex(done.stdout, r'(?m)^-extern "C" __global__')
        self.assertTrue(done.stdout.endswith("1 of 1 differ\n"))

    def test_a_failure_is_not_taken_for_a_result(self) -> None:
        done = self.compare_with("--no-such-option", "--only", "triad", "--target", "cpu")
        self.assertIn("the old one fails", done.stdout)
        self.assertEqual(done.returncode, 1)


if __name__ == "__main__":
    unittest.main()
