"""Times one peer on a suite of whole programs, and prints a JSON line for each, as kiln-SUITE does.

Two numbers stand for a program's values. The checksum is the mean magnitude of its outputs. The
projection is that of a sample of them, scaled to unit length, on a random direction.
"""

import argparse
import math
import os
import time
from typing import Any

import numpy as np

import peers
from suites.support.programs import Array, NumPy, Program, TorchCompile, load_suite, noise, suite_names

MOST_SAMPLES = 100_000
TOLERANCES = {"float64": 1e-7, "float16": 2e-2, "bfloat16": 2e-2}
USUAL_TOLERANCE = 1e-3


def projection_of(peer: NumPy, x: Array) -> float:
    flat = x.reshape(-1)
    sample = peer.get(flat[:: len(flat) // MOST_SAMPLES | 1])
    squares = float(sample @ sample)
    direction = noise(sample.shape, 99).astype("float64") - 0.5
    return float(sample @ direction) * math.sqrt(12 / squares) if squares else 0.0


def digest(peer: NumPy, result: Any, compared: int | None) -> dict[str, float]:
    outputs = result[:compared] if isinstance(result, tuple) else (result,)
    real = [peer.cast(x.real + x.imag if "complex" in str(x.dtype) else x, "float64") for x in outputs]
    return {
        "checksum": sum(float(abs(x).mean()) for x in real),
        "projection": sum(projection_of(peer, x) for x in real),
    }


def measure(peer: NumPy, program: Program, timing: bool) -> dict[str, float]:
    inputs = []
    for seed, shape in enumerate(program.shapes):
        host = noise(shape, seed)
        if program.prepare and seed == 0:
            host = program.prepare(host)
        inputs.append(peer.cast(peer.put(host), program.dtype))
    call = peer.prepare(program.run)
    if isinstance(peer, TorchCompile):
        peer.xp.compiler.reset()
        call = call if program.loops else peer.xp.compile(lambda *inputs: program.run(peer, *inputs), dynamic=False)

    def batch(calls: int) -> tuple[float, Any]:
        start = time.perf_counter()
        for _ in range(calls):
            result = call(*inputs)
        peer.wait(result)
        return (time.perf_counter() - start) * 1e3 / calls, result

    first, result = batch(1)
    row = digest(peer, result, program.compared)
    row["tolerance"] = program.tolerance or TOLERANCES.get(program.dtype, USUAL_TOLERANCE)
    del result
    if not timing:
        return row
    second = batch(1)[0]
    calls, batches = int(np.clip(30 / second, 1, 200)), 5 if second < 300 else 1
    return {"first_ms": round(first, 1), "ms": round(min(batch(calls)[0] for _ in range(batches)), 4)} | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=suite_names())
    parser.add_argument("peer", help="numpy, cupy, torch, torch-compile or jax")
    parser.add_argument("--device", choices=["gpu", "cpu"], required=True)
    parser.add_argument("--only", type=lambda names: names.split(","), help="programs, with commas between")
    parser.add_argument("--no-timing", dest="timing", action="store_false", help="call each program once")
    args = parser.parse_args()
    suite = load_suite(args.suite)
    programs = suite.programs(args.device)
    if args.peer not in suite.peers:
        parser.error(f"the peers of {args.suite} are {', '.join(suite.peers)}")
    if (args.peer, args.device) in (("numpy", "gpu"), ("cupy", "cpu")):
        parser.error(f"{args.peer} does not run on the {args.device}")
    if unknown := set(args.only or ()) - set(programs):
        parser.error(f"{args.suite} has no program {', '.join(sorted(unknown))}")

    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    peers.keep_freed_memory()
    peer = suite.peers[args.peer](args.device)
    for name in args.only or programs:
        with peers.printed_row(workload=name, peer=args.peer) as row:
            row |= measure(peer, programs[name], args.timing)


if __name__ == "__main__":
    main()
