"""Shows which of the benchmarks' generated kernels differ between two versions of Kiln.

Both compilers get the same graphs, which the working tree records at each target's own sizes.
"""

import argparse
import difflib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCALES = {"cpu": "cpu", "cuda": "gpu", "opencl": "gpu"}
# The name of a value or a block: in C, and in kernel IR or LLVM IR.
NUMBERED = re.compile(r"\b(v)\d+\b|(%[A-Za-z_.]*)\d+\b")


@dataclass(frozen=True)
class Compiled:
    """What one compiler makes of one graph for one target."""

    kernel: str = ""
    source: str = ""
    error: str = ""

    def launches(self) -> list[str]:
        """The kernel IR of each launch, under the line that gives its grid and schedule."""
        return re.split(r"(?m)^(?=# \d+ groups)", self.kernel)[1:]


def command_of(version: str) -> Path:
    """The kiln command that `version` names: a program, or a commit, which is built once."""
    if Path(version).is_file():
        return Path(version).resolve()
    git = ["git", "-C", str(ROOT)]
    found = subprocess.run(
        [*git, "rev-parse", "-q", "--verify", f"{version}^{{commit}}"], capture_output=True, text=True
    )
    if found.returncode != 0:
        sys.exit(f"'{version}' is neither a commit nor a kiln program")
    commit = found.stdout.strip()
    source = ROOT / "build/kernels" / commit
    command = source / "build/release/tools/kiln"
    if not command.exists():
        print(f"Building {version} in {source}", file=sys.stderr)
        source.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-xm"], input=subprocess.check_output([*git, "archive", commit]), cwd=source, check=True)
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count()))
        for step in (
            ["cmake", "--preset", "release", "--log-level=WARNING"],
            ["cmake", "--build", "build/release", "--parallel", jobs, "--target", "kiln_command"],
        ):
            subprocess.run(step, cwd=source, stdout=sys.stderr, check=True)
    return command


def record_graphs(bench: Path, scale: str, only: str, folder: Path) -> list[Path]:
    if not folder.exists():
        for choice in [["--only", only]] if only else [[], ["--fields"]]:
            subprocess.run(
                [str(bench), "--device", "cpu", "--scale", scale, "--graphs", str(folder), *choice], check=True
            )
    return sorted(folder.glob("*.kir"))


def compile_graph(kiln: Path, graph: Path, target: str) -> Compiled:
    texts = []
    for stage in ("kernel", "source"):
        done = subprocess.run(
            [kiln, "dump", graph, "--target", target, "--stage", stage], capture_output=True, text=True
        )
        if done.returncode != 0:
            return Compiled(error=done.stderr.partition("\n")[0] or f"status {done.returncode}")
        texts.append(done.stdout)
    return Compiled(*texts)


def summary(old: Compiled, new: Compiled) -> str:
    if old.error or new.error:
        return f"the new one fails: {new.error}" if new.error else f"the old one fails: {old.error}"
    if old == new:
        return "same"
    before, after = old.launches(), new.launches()
    changed = sum(launch not in before for launch in after)
    lines = [side.source.count("\n") for side in (old, new)]
    return f"launches {len(before)} -> {len(after)}, {changed} with new IR; source lines {lines[0]} -> {lines[1]}"


def diff(old: str, new: str, title: str) -> Iterator[str]:
    """A unified diff that ignores the numbers of values, which one new instruction moves for all later ones."""
    before, after = old.splitlines(), new.splitlines()
    plain = [[NUMBERED.sub(r"\1\2", line) for line in lines] for lines in (before, after)]
    if plain[0] == plain[1]:  # then the numbers are the change
        plain = [before, after]
    yield from (f"--- old/{title}", f"+++ new/{title}")
    for group in difflib.SequenceMatcher(None, plain[0], plain[1]).get_grouped_opcodes():
        yield f"@@ -{group[0][1] + 1},{group[-1][2] - group[0][1]} +{group[0][3] + 1},{group[-1][4] - group[0][3]} @@"
        for kind, old_start, old_end, new_start, new_end in group:
            if kind != "equal":
                yield from ("-" + line for line in before[old_start:old_end])
            yield from ((" " if kind == "equal" else "+") + line for line in after[new_start:new_end])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev kernels", description=__doc__)
    parser.add_argument("old", help="a commit, or the path of a kiln program")
    parser.add_argument("new", nargs="?", help="likewise; the working tree if left out")
    parser.add_argument("--target", action="append", choices=SCALES, help="may be repeated; all if left out")
    parser.add_argument("--only", default="", help="workloads, with commas between")
    parser.add_argument("--diff", action="store_true", help="print the differences too")
    parser.add_argument("--stage", choices=("source", "kernel"), default="source", help="what --diff shows")
    parser.add_argument("--kiln", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--kiln-bench", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    commands = [command_of(arguments.old), command_of(arguments.new or arguments.kiln)]
    compared = differing = failed = 0
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor() as pool:
        for target in arguments.target or SCALES:
            scale = SCALES[target]
            for graph in record_graphs(arguments.kiln_bench, scale, arguments.only, Path(work, scale)):
                old, new = pool.map(compile_graph, commands, [graph] * 2, [target] * 2)
                print(f"{target:<8}{graph.stem:<18}{summary(old, new)}", flush=True)
                compared += 1
                if old.error or new.error:
                    failed += 1
                    continue
                differing += old != new
                texts = [getattr(side, arguments.stage) for side in (old, new)]
                if arguments.diff and texts[0] != texts[1]:
                    print("\n".join(diff(texts[0], texts[1], f"{target}/{graph.stem}")))
    print(f"{differing} of {compared} differ" + (f", and {failed} could not be compared" if failed else ""))
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed with status {error.returncode}")
