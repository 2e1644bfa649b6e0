"""Reruns the commands that the docs show, and writes their output into the docs.

A fenced block that starts with "$ " holds one command and its output. The walk-through's picture
is drawn again if its DOT text has changed.
"""

import argparse
import difflib
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/walkthrough.md"
GRAPH = ROOT / "docs/images/walkthrough.dot"
BLOCK = re.compile(r"^(```\w*\n\$ (.*)\n)(?s:.*?)^```$", re.MULTILINE)


def output_of(command: str, build: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KILN_")}
    environment |= {"PATH": f"{build}/tools:{build}/examples:{os.environ['PATH']}", "KILN_DEVICE": "cpu"}
    line = ["bash", "-o", "pipefail", "-c", command]
    return subprocess.check_output(line, cwd=ROOT, env=environment, text=True).rstrip() + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="a build folder with the kiln command and the examples")
    parser.add_argument("--check", action="store_true", help="change nothing; fail if the docs are out of date")
    args = parser.parse_args()
    build = args.build.resolve()

    wanted = {
        PAGE: BLOCK.sub(lambda block: f"{block[1]}{output_of(block[2], build)}```", PAGE.read_text()),
        GRAPH: output_of("walkthrough | kiln dump - --stage dot --target cuda", build),
    }
    stale = {path: text for path, text in wanted.items() if path.read_text() != text}
    for path, text in stale.items():
        if args.check:
            print(*difflib.unified_diff(path.read_text().splitlines(), text.splitlines(), lineterm=""), sep="\n")
            print(f"{path.relative_to(ROOT)} is out of date. Run: ./dev docs")
            continue
        if path == GRAPH:
            subprocess.run(["dot", "-Tsvg", "-o", path.with_suffix(".svg")], input=text, text=True, check=True)
        path.write_text(text)
    return 1 if stale and args.check else 0


if __name__ == "__main__":
    sys.exit(main())
