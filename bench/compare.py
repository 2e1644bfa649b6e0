"""Times Kiln and its peers on one device, and writes a table and a chart.

Run it through ./dev bench, which builds kiln-bench and provides the virtual environment into which
the peers are installed. First each peer's values are compared with Kiln's, at small sizes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import report
from report import KILN, OPENCL, Row

PEERS_SCRIPT = Path(__file__).with_name("peers.py")
# What pip installs for each peer, by the kind of device.
PACKAGES = {
    "cpu": {"numpy": "numpy", "torch": "torch", "torch-compile": "torch", "jax": "jax"},
    "gpu": {"cupy": "cupy-cuda13x", "torch": "torch", "torch-compile": "torch", "jax": "jax[cuda13]"},
}


def rows_of(peer: str, command: list[str]) -> list[Row]:
    """Runs a program that prints JSON lines, and shows its progress."""
    rows = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            if line.startswith("{"):
                rows.append(json.loads(line))
                print(line, end="", file=sys.stderr, flush=True)
    if process.returncode != 0:
        rows.append({"workload": "the run", "peer": peer, "failed": f"exit status {process.returncode}"})
    return rows


def install(package: str) -> bool:
    if sys.prefix == sys.base_prefix:
        sys.exit("Peers are installed into a virtual environment only: use ./dev bench.")
    print(f"Installing {package} into {sys.prefix}, unless it is there", file=sys.stderr)
    return subprocess.run([sys.executable, "-m", "pip", "install", "-q", package], check=False).returncode == 0


def run_peer(peer: str, kind: str, only: list[str], saved: str, timing: bool) -> list[Row]:
    """The peer's agreement with the values that Kiln saved and, if asked for, its times."""
    package = PACKAGES[kind][peer]
    if not install(package):
        print(f"{peer} is left out: {package} could not be installed", file=sys.stderr)
        return []
    command = [sys.executable, str(PEERS_SCRIPT), peer, "--device", kind, "--only", ",".join(only)]
    version = metadata.version(package.partition("[")[0])
    rows = rows_of(peer, [*command, "--against", saved]) + (rows_of(peer, command) if timing else [])
    return [row | {"version": version} for row in rows]


def baseline_rows(args: argparse.Namespace, backend: str) -> list[Row]:
    """Eigen and plain loops on the CPU, Kiln on OpenCL if asked for, and the growth of planning time."""
    folder, rows = Path(args.kiln_bench).parent, []
    if backend == "cpu":
        rows += rows_of("eigen", [str(folder / "kiln-native"), *(args.only.split(",") if args.only else [])])
    if args.opencl:
        only = ["--only", args.only] if args.only else []
        rows += rows_of(OPENCL, [args.kiln_bench, "--json", "--no-unfused", "--device", args.opencl, *only])
    return rows if args.only else rows + rows_of(KILN, [str(folder / "kiln-growth"), backend])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--kiln-bench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--device", help="cpu, cuda, opencl or an id; the best if left out")
    parser.add_argument("--opencl", metavar="ID", help="the CUDA device's OpenCL id, to time Kiln there too")
    parser.add_argument("--only", help="workloads, with commas between")
    parser.add_argument("--peers", type=lambda names: names.split(","), help="numpy, cupy, torch, torch-compile, jax")
    parser.add_argument("--no-unfused", action="store_true", help="skip Kiln's unfused runs")
    parser.add_argument("--no-timing", dest="timing", action="store_false", help="only compare the values")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="the folder for the results")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    kiln = [args.kiln_bench, "--json"]
    kiln += ["--device", args.device] if args.device else []
    kiln += ["--only", f"{args.only},copy,launch"] if args.only else []
    with tempfile.TemporaryDirectory() as saved:
        checked = rows_of(KILN, [*kiln, "--scale", "check", "--no-timing", "--no-unfused", "--save", saved])
        if "gpu" not in checked[0]:  # it did not start, and has said why
            return 1
        kind = "gpu" if checked[0]["gpu"] else "cpu"
        backend = checked[0]["device"].split()[0].partition(":")[0]
        if args.opencl and backend != "cuda":
            sys.exit(f"--opencl compares OpenCL with CUDA, but the device is {checked[0]['device']}.")
        peers = args.peers or PACKAGES[kind]
        if unknown := set(peers) - set(PACKAGES[kind]):
            sys.exit(f"The peers on a {kind.upper()} are {', '.join(PACKAGES[kind])}, not {', '.join(unknown)}.")
        rows = [row for row in checked if "failed" in row]
        if args.timing:
            rows += rows_of(KILN, kiln + (["--no-unfused"] if args.no_unfused else []))
            rows += baseline_rows(args, backend)
        for peer in peers:
            rows += run_peer(peer, kind, [row["workload"] for row in checked], saved, args.timing)

    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return 0 if report.write(rows, args.out) else 1


if __name__ == "__main__":
    sys.exit(main())
