"""Makes a table from the JSON lines of a suite of whole programs, and compares Kiln's values with its peers'.

Where the files time a program more than once, the best time counts.
"""

import argparse
import json
import math
import sys
from pathlib import Path

from report import KILN, Results, Row, markdown, number, spread

COUNTS = {"kernels": "Launches", "compiled": "Kernels", "plans": "Plans", "extra_mb": "Extra MB"}


def error_of(ours: Row, theirs: Row) -> float:
    """An estimate of the relative error between two rows' values."""
    numbers = [row[key] for row in (ours, theirs) for key in ("checksum", "projection")]
    if not all(value is not None and math.isfinite(value) for value in numbers):
        return math.inf
    in_size = abs(ours["checksum"] - theirs["checksum"]) / (theirs["checksum"] or 1)
    return max(in_size, abs(ours["projection"] - theirs["projection"]))


def check_values(rows: list[Row]) -> tuple[list[str], bool]:
    """Lines on the values, and whether all of Kiln's are those of some peer that ran the program."""
    valued = [row for row in rows if "checksum" in row]
    errors: dict[str, float] = {}
    alone = []
    for ours in (row for row in valued if row["peer"] == KILN):
        others = [row for row in valued if row["workload"] == ours["workload"] and row["peer"] != KILN]
        if not others:
            alone.append(ours["workload"])
        elif all(error_of(ours, row) > row["tolerance"] for row in others):
            errors[ours["workload"]] = min(error_of(ours, row) for row in others)
    compared = {row["workload"] for row in valued if row["peer"] == KILN} - set(alone)
    lines = [f"Values agree in {len(compared) - len(errors)} of {len(compared)} programs."]
    lines += [f"Kiln differs from every peer on {name}, by {error:.2g}." for name, error in errors.items()]
    lines += [f"No peer ran {name}, so its values are not checked." for name in dict.fromkeys(alone)]
    return lines, not errors


def table(results: Results) -> list[str]:
    heading = ["Program", KILN, *results.peers, "Kiln over the best peer", "First call", *COUNTS.values()]
    speedups, lines = results.speedups(), []
    for name in results.workloads:
        rows = results.best[name]
        line = [name, *(number(rows[peer]["ms"]) if peer in rows else "" for peer in (KILN, *results.peers))]
        line += [f"{speedups[name]:.2f}x" if name in speedups else "", number(rows[KILN]["first_ms"])]
        lines.append(line + [str(rows[KILN][key]) for key in COUNTS])
    return markdown(heading, lines) if lines else []


def report(rows: list[Row]) -> tuple[str, bool]:
    """The report, and whether Kiln ran everything and no values differ."""
    results = Results(rows)
    summary, agree = check_values(rows)
    if speedups := results.speedups():
        summary.insert(0, f"Kiln's speed over the best peer: {spread(speedups)}.")
    failures = [row for row in rows if "failed" in row]
    summary += [f"{row['peer']} failed on {row['workload']}: {row['failed']!r}" for row in failures]
    text = "\n".join([*table(results), "", *(f"- {line}" for line in summary), ""])
    return text, agree and not any(row["peer"] == KILN for row in failures)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="files of JSON lines; other lines are ignored")
    args = parser.parse_args()
    try:
        lines = [line for path in args.files for line in path.read_text(encoding="utf-8-sig").splitlines()]
        rows = [json.loads(line) for line in lines if line.startswith("{")]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    text, passed = report(rows)
    print(text)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
