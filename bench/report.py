"""Makes a table (results.md) and a chart (results.svg) from the benchmarks' JSON lines.

The files must come from one device, which Kiln may have run through both CUDA and OpenCL. Where they
time a workload more than once, the best time counts.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Row = dict[str, Any]
KILN, UNFUSED, OPENCL = "kiln", "kiln-unfused", "kiln-opencl"
COPY, LAUNCH, SMALL = "copy", "launch", "small"
# Kiln's own other columns. Every other column counts for the best peer.
BASELINES = {UNFUSED: "unfused Kiln", OPENCL: "its own on OpenCL"}


def with_opencl_apart(rows: list[Row]) -> list[Row]:
    """Beside rows from CUDA, Kiln's fused rows from OpenCL are a column of their own."""
    if not any(row.get("device", "").startswith("cuda") for row in rows):
        return rows
    opencl = [row for row in rows if row.get("device", "").startswith("opencl")]
    return [row for row in rows if row not in opencl] + [r | {"peer": OPENCL} for r in opencl if r["peer"] == KILN]


class Results:
    """The best timed row of each workload and peer."""

    def __init__(self, rows: list[Row]) -> None:
        self.best: dict[str, dict[str, Row]] = defaultdict(dict)
        for row in rows:
            if "ms" in row:
                known = self.best[row["workload"]].get(row["peer"], row)
                self.best[row["workload"]][row["peer"]] = min(known, row, key=lambda r: r["ms"])
        copy = self.best.pop(COPY, {}).get("device")
        self.copy_bandwidth = bandwidth(copy) if copy else None
        self.launch = self.best.pop(LAUNCH, {}).get("device")
        self.workloads = [name for name, by_peer in self.best.items() if KILN in by_peer]
        columns = dict.fromkeys(peer for w in self.workloads for peer in self.best[w] if peer != KILN)
        self.baselines = [peer for peer in BASELINES if peer in columns]
        self.peers = [peer for peer in columns if peer not in BASELINES]
        self.device = next((row["device"] for row in rows if "device" in row), "an unknown device")

    def rival(self, workload: str) -> Row | None:
        rows = (row for peer, row in self.best[workload].items() if peer in self.peers)
        return min(rows, key=lambda row: row["ms"], default=None)

    def speedups(self) -> dict[str, float]:
        """Kiln's speed over the best peer's."""
        return {w: rival["ms"] / self.best[w][KILN]["ms"] for w in self.workloads if (rival := self.rival(w))}

    def speedups_over(self, peer: str) -> dict[str, float]:
        return {w: row["ms"] / self.best[w][KILN]["ms"] for w in self.workloads if (row := self.best[w].get(peer))}

    def shares_of_copy(self) -> dict[str, float]:
        """For the workloads that are bound by memory."""
        rows, copy = {w: self.best[w][KILN] for w in self.workloads}, self.copy_bandwidth
        return {w: bandwidth(row) / copy for w, row in rows.items() if copy and row["min_bytes"]}

    def compile_ms(self, peer: str) -> dict[str, float]:
        """The first call less a steady one, where the peer ran."""
        rows = {w: self.best[w][peer] for w in self.workloads if peer in self.best[w]}
        return {w: max(row["first_ms"] - row["ms"], 0.1) for w, row in rows.items()}


def bandwidth(row: Row) -> float:
    """In GB/s, reads and writes counted."""
    return row["min_bytes"] / row["ms"] / 1e6


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def markdown(heading: list[str], lines: list[list[str]]) -> list[str]:
    rule = ["---", *["--:"] * (len(heading) - 1)]
    return [f"| {' | '.join(line)} |" for line in (heading, rule, *lines)]


def table(results: Results) -> list[str]:
    columns = [KILN, *results.baselines, *results.peers]
    heading = ["Workload", *columns, "Kiln over the best peer", "Of copy bandwidth", "Kernels", "Compile ms"]
    lines = []
    speedups, shares, compile_ms = results.speedups(), results.shares_of_copy(), results.compile_ms(KILN)
    for name in results.workloads:
        rows = results.best[name]
        line = [name, *(number(rows[peer]["ms"]) if peer in rows else "" for peer in columns)]
        line.append(f"{speedups[name]:.2f}x" if name in speedups else "")
        line.append(f"{shares[name]:.0%}" if name in shares else "")
        lines.append([*line, str(rows[KILN]["kernels"]), number(compile_ms[name])])
    return markdown(heading, lines)


def growth_table(rows: list[Row]) -> list[str]:
    """From kiln-growth's rows, if there are any."""
    times = {(row["graph"], row["operations"]): row["plan_ms"] for row in rows if "plan_ms" in row}
    sizes = sorted({size for _, size in times})
    lines = [
        [graph, *(number(1e3 * times[graph, n] / n) if (graph, n) in times else "" for n in sizes)]
        for graph in dict.fromkeys(graph for graph, _ in times)
    ]
    title = "Microseconds of planning for each operation, by the number of operations."
    return [title, "", *markdown(["Graph", *(f"{n:,}" for n in sizes)], lines), ""] if times else []


def spread(ratios: dict[str, float], form: str = "{:.2f}x") -> str:
    mean = f"geometric mean {form.format(statistics.geometric_mean(ratios.values()))} over {len(ratios)}"
    ends = {"lowest": min(ratios, key=ratios.__getitem__), "highest": max(ratios, key=ratios.__getitem__)}
    return ", ".join([mean, *(f"{end} {form.format(ratios[name])} ({name})" for end, name in ends.items())])


def figures(results: Results) -> list[str]:
    lines = []
    if speedups := results.speedups():
        lines.append(f"Kiln's speed over the best peer: {spread(speedups)}.")
    lines += [
        f"Kiln's speed over {BASELINES[peer]}: {spread(results.speedups_over(peer))}." for peer in results.baselines
    ]
    if results.copy_bandwidth:
        lines.append(f"The device copies {number(results.copy_bandwidth)} GB/s, reads and writes counted.")
    if shares := results.shares_of_copy():
        lines.append(f"Share of that bandwidth: {spread(shares, '{:.0%}')}.")
    if results.launch and SMALL in results.workloads:
        bare, ours = results.launch["ms"], results.best[SMALL][KILN]["ms"]
        lines.append(f"A cached evaluation takes {ours / bare:.2f}x a bare cuLaunchKernel ({number(1e3 * bare)} µs).")
    if ratio := results.speedups_over("numpy").get(SMALL):
        lines.append(f"A cached evaluation has {ratio:.2f}x NumPy's speed.")
    for peer in ("jax", "torch-compile"):
        if theirs := results.compile_ms(peer):
            ratios = {name: theirs[name] / ms for name, ms in results.compile_ms(KILN).items() if name in theirs}
            lines.append(f"Compile time (first call less a steady one) of {peer} over Kiln's: {spread(ratios)}.")
    return lines


def summary(results: Results, rows: list[Row]) -> list[str]:
    lines = figures(results)
    if compared := [row["agrees"] for row in rows if "agrees" in row]:
        lines.append(f"Values agree in {sum(compared)} of {len(compared)} comparisons.")
    if versions := dict.fromkeys(f"{row['peer']} {row['version']}" for row in rows if "version" in row):
        lines.append(f"Versions: {', '.join(versions)}.")
    lines += [f"{row['peer']} differs on {row['workload']} by {row['error']:.2g}." for row in rows if differs(row)]
    lines += [f"{row['peer']} failed on {row['workload']}: {row['failed']!r}" for row in rows if "failed" in row]
    return [f"- {line}" for line in lines]


def differs(row: Row) -> bool:
    return not row.get("agrees", True)


def draw_chart(results: Results, path: Path) -> None:
    """Bars to the right of 1x are wins, and those to the left losses."""
    import matplotlib
    from matplotlib.figure import Figure

    speedups = dict(sorted(results.speedups().items(), key=lambda item: item[1]))
    ratios = list(speedups.values())
    rivals = [rival["peer"] for name in speedups if (rival := results.rival(name))]
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a78b5" if ratio >= 1 else "#d1603d" for ratio in ratios]
    bars = axes.barh(list(speedups), [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{r:.2f}x {peer}" for r, peer in zip(ratios, rivals, strict=True)], padding=4, fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    low, high = min(1, *ratios), max(2, *ratios)
    room = (high / low) ** 0.45
    axes.set_xlim(low / (room if low < 1 else 1.1), high * room)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("Kiln's speed over the best peer's")
    axes.set_title(results.device, parse_math=False)
    axes.margins(y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kiln"}):
        figure.savefig(path, metadata={"Date": None})


def write(rows: list[Row], folder: Path) -> bool:
    """Prints and writes the report. Gives whether Kiln ran everything, and no values differ."""
    rows = with_opencl_apart(rows)
    results = Results(rows)
    title = f"Milliseconds a call on {results.device}. The Python peers' times include Python."
    text = "\n".join([title, "", *table(results), "", *summary(results, rows), "", *growth_table(rows)])
    print(text)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(text)
    if results.speedups():
        draw_chart(results, folder / "results.svg")
    print(f"The results are in {folder}.")
    return not any(differs(row) or ("failed" in row and row["peer"].startswith(KILN)) for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="files of JSON lines; other lines are ignored")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="the folder for the results")
    args = parser.parse_args()
    try:
        lines = [line for path in args.files for line in path.read_text().splitlines()]
        rows = [json.loads(line) for line in lines if line.startswith("{")]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return 0 if write(rows, args.out) else 1


if __name__ == "__main__":
    sys.exit(main())
