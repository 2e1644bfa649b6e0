"""Times Kiln and its peers on one device, and writes a table and a chart.

Run it through ./dev bench, which builds kiln-bench and provides the virtual environment into which
the peers are installed. Each peer's values are compared with Kiln's: those of the single kernels
first, at small sizes, and those of whole programs as they are timed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import report
import suite_report
from report import KILN, OPENCL, Row
from suites.support.programs import load_suite, suite_names
from workloads import workloads

PEERS_SCRIPT = Path(__file__).with_name("peers.py")
SUITE_PEERS_SCRIPT = Path(__file__).with_name("suite_peers.py")
KERNELS = "kernels"
# What pip installs for each peer, by the kind of device.
PACKAGES = {
    "cpu": {"numpy": "numpy", "torch": "torch", "torch-compile": "torch", "jax": "jax"},
    "gpu": {"cupy": "cupy-cuda13x", "torch": "torch", "torch-compile": "torch", "jax": "jax[cuda13]"},
}


def rows_of(peer: str, command: list[str], variables: dict[str, str] | None = None) -> list[Row]:
    """Runs a program that prints JSON lines, and shows its progress."""
    rows = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | (variables or {})) as process:
        for line in process.stdout or ():
            if line.startswith("{"):
                rows.append(json.loads(line))
                print(line, end="", file=sys.stderr, flush=True)
    if process.returncode != 0:
        rows.append({"workload": "the run", "peer": peer, "failed": f"exit status {process.returncode}"})
    return rows


def install(peer: str, kind: str) -> bool:
    package = PACKAGES[kind][peer]
    if sys.prefix == sys.base_prefix:
        sys.exit("Peers are installed into a virtual environment only: use ./dev bench.")
    print(f"Installing {package} into {sys.prefix}, unless it is there", file=sys.stderr)
    installed = subprocess.run([sys.executable, "-m", "pip", "install", "-q", package], check=False).returncode == 0
    if not installed:
        print(f"{peer} is left out: {package} could not be installed", file=sys.stderr)
    return installed


def kiln_bench(args: argparse.Namespace) -> list[str]:
    return [args.kiln_bench, "--json", *(["--device", args.device] if args.device else [])]


def kind_of(device: Row) -> str:
    return "gpu" if device["gpu"] else "cpu"


def backend_of(device: Row) -> str:
    return device["device"].split()[0].partition(":")[0]


def programs_of(suite: str, kind: str) -> list[str]:
    return [*workloads(kind), report.COPY, report.LAUNCH] if suite == KERNELS else [*load_suite(suite).programs(kind)]


def save(rows: list[Row], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def run_peer(peer: str, kind: str, only: list[str], saved: str, timing: bool) -> list[Row]:
    """The peer's agreement with the values that Kiln saved and, if asked for, its times."""
    if not install(peer, kind):
        return []
    command = [sys.executable, str(PEERS_SCRIPT), peer, "--device", kind, "--only", ",".join(only)]
    version = metadata.version(PACKAGES[kind][peer].partition("[")[0])
    rows = rows_of(peer, [*command, "--against", saved]) + (rows_of(peer, command) if timing else [])
    return [row | {"version": version} for row in rows]


def baseline_rows(args: argparse.Namespace, only: list[str], backend: str) -> list[Row]:
    """Eigen and plain loops on the CPU, Kiln on OpenCL if asked for, and the growth of planning time."""
    folder, rows = Path(args.kiln_bench).parent, []
    if backend == "cpu":
        rows += rows_of("eigen", [str(folder / "kiln-native"), *only])
    if args.opencl:
        chosen = ["--only", ",".join(only)] if only else []
        rows += rows_of(OPENCL, [args.kiln_bench, "--json", "--no-unfused", "--device", args.opencl, *chosen])
    return rows if only else rows + rows_of(KILN, [str(folder / "kiln-growth"), backend])


def run_kernels(args: argparse.Namespace, only: list[str], device: Row) -> bool:
    """The suite of single expressions. Gives whether Kiln ran them all, with its peers' values."""
    kiln = [*kiln_bench(args), *(["--only", ",".join([*only, "copy", "launch"])] if only else [])]
    with tempfile.TemporaryDirectory() as saved:
        checked = rows_of(KILN, [*kiln, "--scale", "check", "--no-timing", "--no-unfused", "--save", saved])
        rows = [row for row in checked if "failed" in row]
        if args.timing:
            rows += rows_of(KILN, kiln + (["--no-unfused"] if args.no_unfused else []))
            rows += baseline_rows(args, only, backend_of(device))
        for peer in args.peers or PACKAGES[kind_of(device)]:
            rows += run_peer(peer, kind_of(device), [row["workload"] for row in checked], saved, args.timing)
    save(rows, args.out / "results.jsonl")
    return report.write(rows, args.out)


def run_suite(args: argparse.Namespace, name: str, only: list[str], device: Row) -> bool:
    """Likewise for a suite of whole programs."""
    suite, kind = load_suite(name), kind_of(device)
    kiln, names = str(Path(args.kiln_bench).with_name(f"kiln-{name}")), only or list(suite.programs(kind))
    variables = {"KILN_DEVICE": device["device"].split()[0]}
    variables |= {"FIRST_ONLY": "1"} if suite.first_call or not args.timing else {}
    rows = []
    for program in names:
        if suite.first_call and args.timing:
            rows_of(KILN, [kiln, program], variables)  # only to fill the disk cache
        rows += rows_of(KILN, [kiln, program], variables)
    options = ["--device", kind, "--only", ",".join(names), *([] if args.timing else ["--no-timing"])]
    for peer in args.peers or PACKAGES[kind]:
        if peer in suite.peers and install(peer, kind):
            rows += rows_of(peer, [sys.executable, str(SUITE_PEERS_SCRIPT), name, peer, *options])
    save(rows, args.out / f"{name}.jsonl")
    text, passed = suite_report.report(rows)
    text = f"The {name} suite on {device['device']}, in milliseconds.\n\n{text}"
    print(text)
    (args.out / f"{name}.md").write_text(text)
    return passed


def names_in(text: str) -> list[str]:
    return text.split(",")


def parse_arguments() -> argparse.Namespace:
    suites = [KERNELS, *suite_names()]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--kiln-bench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--device", help="cpu, cuda, opencl or an id; the best if left out")
    parser.add_argument("--opencl", metavar="ID", help="the CUDA device's OpenCL id, to time the kernels there too")
    parser.add_argument("--suites", type=names_in, default=suites, help=f"{', '.join(suites)}; all if left out")
    parser.add_argument("--only", type=names_in, default=[], help="workloads or programs, with commas between")
    parser.add_argument("--peers", type=names_in, help="numpy, cupy, torch, torch-compile, jax")
    parser.add_argument("--no-unfused", action="store_true", help="skip Kiln's unfused runs")
    parser.add_argument("--no-timing", dest="timing", action="store_false", help="only compare the values")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="the folder for the results")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(suites):
        parser.error(f"the suites are {', '.join(suites)}, not {', '.join(sorted(unknown))}")
    return args


def main() -> int:
    args = parse_arguments()
    device = rows_of(KILN, [*kiln_bench(args), "--only", "small", "--no-timing", "--no-unfused"])[0]
    if "gpu" not in device:  # it did not start, and has said why
        return 1
    kind = kind_of(device)
    if args.opencl and backend_of(device) != "cuda":
        sys.exit(f"--opencl compares OpenCL with CUDA, but the device is {device['device']}.")
    if unknown := set(args.peers or ()) - set(PACKAGES[kind]):
        sys.exit(f"The peers on a {kind.upper()} are {', '.join(PACKAGES[kind])}, not {', '.join(unknown)}.")
    contents = {name: programs_of(name, kind) for name in args.suites}
    if unknown := set(args.only).difference(*contents.values()):
        sys.exit(f"No suite among {', '.join(args.suites)} has {', '.join(sorted(unknown))}.")

    passed = True
    for name, programs in contents.items():
        only = [program for program in args.only if program in programs]
        if only or not args.only:
            passed &= run_kernels(args, only, device) if name == KERNELS else run_suite(args, name, only, device)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
