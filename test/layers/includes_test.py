"""Includes point one way between the folders of lib. A layer's own root is a folder like any other."""

import graphlib
import itertools
import re
import tempfile
import unittest
from pathlib import Path

LIB = Path(__file__).resolve().parents[2] / "lib"
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def includes_between_folders(root: Path) -> dict[Path, dict[Path, str]]:
    """For each folder, the others that it includes, each with one example."""
    edges: dict[Path, dict[Path, str]] = {}
    for source in sorted(root.rglob("*.[ch]pp")):
        for name in INCLUDE.findall(source.read_text()):
            # The compiler looks beside the file first, and then from the root.
            header = next((p.resolve() for p in (source.parent / name, root / name) if p.is_file()), None)
            if header is not None and header.parent != source.parent:
                example = f"{source.relative_to(root)} includes {name}"
                edges.setdefault(source.parent, {}).setdefault(header.parent, example)
    return edges


def find_cycle(root: Path) -> list[str]:
    """The includes that close a cycle of folders, or nothing."""
    edges = includes_between_folders(root)
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        return [edges[user][used] for user, used in itertools.pairwise(reversed(error.args[1]))]
    return []


class Includes(unittest.TestCase):
    def cycle_among(self, includes: dict[str, str]) -> list[str]:
        root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        for name, included in includes.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f'#include "{included}"\n')
        return find_cycle(root)

    def test_lib_has_no_cycle(self) -> None:
        self.assertIn(LIB / "ir", includes_between_folders(LIB)[LIB / "passes"])
        cycle = find_cycle(LIB)
        self.assertFalse(cycle, "these folders include each other:\n" + "\n".join(cycle))

    def test_a_planted_cycle_is_named(self) -> None:
        """No file is in a cycle here, only the folders are, and one of them is the root of the others."""
        one_way = {"a/top.cpp": "a/b/b.hpp", "a/b/b.hpp": "a/c/c.hpp", "a/c/c.hpp": "vector", "a/base.hpp": "map"}
        self.assertEqual(self.cycle_among(one_way), [])
        for back in ("a/base.hpp", "../base.hpp"):
            self.assertCountEqual(
                self.cycle_among(one_way | {"a/c/c.cpp": back}),
                ["a/top.cpp includes a/b/b.hpp", "a/b/b.hpp includes a/c/c.hpp", f"a/c/c.cpp includes {back}"],
            )


if __name__ == "__main__":
    unittest.main()
