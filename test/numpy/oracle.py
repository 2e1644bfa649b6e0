"""Runs seeded programs of 10 to 40 steps through Kiln's public C++ interface, and compares them with NumPy."""

import argparse
import multiprocessing
import os
import random
import shlex
import shutil
import sys
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import functions
from kiln_process import Kiln, MismatchError
from program import Program


@dataclass
class Outcome:
    seed: int
    fault: str | None
    functions: Counter[str]
    elements: int
    exact_elements: int


def run_program(replay: Path, device: str, out: Path, seed: int, kiln_class: type[Kiln] = Kiln) -> Outcome:
    """Runs one in a process of its own. If it fails, its text and its inputs are left in `out`."""
    fault = None
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            with kiln_class(replay, Path(folder)) as kiln:
                program = Program(seed, kiln)
                kiln.ask(f"device {device}")
                program.run(functions.steps(program.dice))
        except MismatchError as error:
            fault = str(error)
            shutil.copytree(folder, out / f"numpy-{seed}", dirs_exist_ok=True)
        except Exception as error:
            error.add_note(f"The generator itself failed, on seed {seed}.")
            raise
    return Outcome(seed, fault, program.functions, program.elements_read, program.elements_read_exactly)


def check_replay(replay: Path, device: str) -> None:
    with tempfile.TemporaryDirectory() as folder, Kiln(replay, Path(folder)) as kiln:
        kiln.ask(f"device {device}")
        if lonely := functions.NAMES ^ set(kiln.ask("functions").split()):
            raise MismatchError(f"these have a row on one side only: {', '.join(sorted(lonely))}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replay", type=Path, required=True, help="the kiln-replay program")
    parser.add_argument("--device", default="cpu", help="cpu, cuda, opencl or an id such as opencl:1")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="the first seed (default: any)")
    parser.add_argument("--programs", type=int, default=200, help="how many seeds to run (default: 200)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each core")
    parser.add_argument("--out", type=Path, default=Path("failures"), help="where failed programs are kept")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    replay, out = options.replay.resolve(), options.out.resolve()
    # The jobs share the cores, but kernels should still run on several threads.
    os.environ.setdefault("OMP_NUM_THREADS", "3")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        check_replay(replay, options.device)
    except (MismatchError, OSError) as error:
        sys.exit(f"Cannot start: {error}")

    seeds = range(options.seed, options.seed + options.programs)
    print(f"Seeds {seeds.start} to {seeds.stop - 1} on {options.device}, against NumPy {np.__version__}", flush=True)
    start = time.monotonic()
    outcomes = []
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for outcome in pool.map(partial(run_program, replay, options.device, out), seeds):
            outcomes.append(outcome)
            if outcome.fault:
                again = [sys.executable, __file__, "--replay", str(replay), "--device", options.device]
                print(f"\nSeed {outcome.seed}: {outcome.fault}")
                print(f"  The program: {out / f'numpy-{outcome.seed}' / 'program.txt'}")
                print(f"  To repeat it: {shlex.join(again)} --seed {outcome.seed} --programs 1", flush=True)

    failures = sum(outcome.fault is not None for outcome in outcomes)
    used = sum((outcome.functions for outcome in outcomes), Counter[str]())
    elements = sum(outcome.elements for outcome in outcomes)
    exact = sum(outcome.exact_elements for outcome in outcomes)
    print(
        f"{failures} of {len(outcomes)} programs failed, in {time.monotonic() - start:.0f} s. "
        f"They made {used.total()} calls of {len(used)} of the {len(functions.NAMES)} functions. "
        f"{elements} elements were compared, {exact / max(elements, 1):.0%} of them exactly."
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
