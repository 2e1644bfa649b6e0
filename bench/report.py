"""Makes a table (results.md) and a chart (results.svg) from the JSON lines of kiln-bench and peers.py.

The files must come from one device. Where they time a workload more than once, the best time counts.
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Row = dict[str, Any]
KILN, UNFUSED, COPY = "kiln", "kiln-unfused", "copy"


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
        self.workloads = [name for name, by_peer in self.best.items() if KILN in by_peer]
        self.peers = list(dict.fromkeys(p for w in self.workloads for p in self.best[w] if p not in (KILN, UNFUSED)))
        self.device = next((row["device"] for row in rows if "device" in row), "an unknown device")

    def rival(self, workload: str) -> Row | None:
        rows = (row for peer, row in self.best[workload].items() if peer in self.peers)
        return min(rows, key=lambda row: row["ms"], default=None)

    def speedups(self) -> dict[str, float]:
        """Kiln's speed over the best peer's."""
        return {w: rival["ms"] / self.best[w][KILN]["ms"] for w in self.workloads if (rival := self.rival(w))}

    def compile_ms(self, peer: str) -> dict[str, float]:
        """The first call less a steady one, where the peer ran."""
        rows = {w: self.best[w][peer] for w in self.workloads if peer in self.best[w]}
        return {w: max(row["first_ms"] - row["ms"], 0.1) for w, row in rows.items()}


def bandwidth(row: Row) -> float:
    """In GB/s, reads and writes counted."""
    return row["min_bytes"] / row["ms"] / 1e6


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def table(results: Results) -> list[str]:
    columns = [KILN, UNFUSED, *results.peers]
    heading = ["Workload", *columns, "Kiln over the best peer", "Of copy bandwidth", "Kernels", "Compile ms"]
    lines = [heading, ["---", *["--:"] * (len(heading) - 1)]]
    speedups, compile_ms = results.speedups(), results.compile_ms(KILN)
    for name in results.workloads:
        rows, copy = results.best[name], results.copy_bandwidth
        line = [name, *(number(rows[peer]["ms"]) if peer in rows else "" for peer in columns)]
        line.append(f"{speedups[name]:.2f}x" if name in speedups else "")
        line.append(f"{bandwidth(rows[KILN]) / copy:.0%}" if copy and rows[KILN]["min_bytes"] else "")
        lines.append([*line, str(rows[KILN]["kernels"]), number(compile_ms[name])])
    return [f"| {' | '.join(line)} |" for line in lines]


def summary(results: Results, rows: list[Row]) -> list[str]:
    lines = []
    if speedups := results.speedups():
        worst = min(speedups, key=lambda name: speedups[name])
        mean = statistics.geometric_mean(speedups.values())
        lines.append(f"Kiln over the best peer: geometric mean {mean:.2f}x, lowest {speedups[worst]:.2f}x ({worst}).")
    for peer in ("jax", "torch-compile"):
        if theirs := results.compile_ms(peer):
            ours = results.compile_ms(KILN)
            mean = statistics.geometric_mean(theirs[name] / ours[name] for name in theirs)
            lines.append(f"Compile time (first call less a steady one): {peer} takes {mean:.1f}x Kiln's.")
    if results.copy_bandwidth:
        lines.append(f"The device copies {number(results.copy_bandwidth)} GB/s, reads and writes counted.")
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
    results = Results(rows)
    title = f"Milliseconds a call on {results.device}. The Python peers' times include Python."
    text = "\n".join([title, "", *table(results), "", *summary(results, rows), ""])
    print(text)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(text)
    if results.speedups():
        draw_chart(results, folder / "results.svg")
    print(f"The results are in {folder}.")
    return not any(differs(row) or ("failed" in row and row["peer"] in (KILN, UNFUSED)) for row in rows)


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
