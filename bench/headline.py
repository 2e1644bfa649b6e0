"""Draws the README's chart from the first table of docs/performance.md, so that the two agree."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
DEVICES = {"GPU": "#2a78b5", "2 CPU cores": "#5a9e4b"}


def read_summary() -> dict[str, list[float]]:
    """By suite: the mean and the worst row on the GPU, and then on the CPU."""
    text = (DOCS / "performance.md").read_text(encoding="utf-8")
    table = next(block for block in text.split("\n\n") if block.startswith("|"))
    return {
        line.split("|")[1].strip(): [float(ratio) for ratio in re.findall(r"([\d.]+)x", line)]
        for line in table.splitlines()[2:]
    }


def main() -> None:
    summary = read_summary()
    figure = Figure(figsize=(9, 1.3 + 0.36 * len(summary)), layout="constrained")
    panels = figure.subplots(ncols=len(DEVICES), sharex=True, sharey=True)
    for number, (axes, (device, colour)) in enumerate(zip(panels, DEVICES.items(), strict=True)):
        means, worst = ([ratios[2 * number + part] for ratios in summary.values()] for part in (0, 1))
        bars = axes.barh(list(summary), [mean - 1 for mean in means], left=1, color=colour, label="geometric mean")
        axes.bar_label(bars, [f"{mean:.3g}x" for mean in means], padding=4, fontsize=9)
        axes.plot(worst, list(summary), "D", color="#d1603d", markersize=5, label="worst program")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.margins(x=0.15)
        axes.set_title(device)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="outside upper left", ncols=2, fontsize=9)
    figure.supxlabel("Kiln's speed over the best peer's", fontsize=10)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kiln"}):
        figure.savefig(DOCS / "images" / "performance.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
