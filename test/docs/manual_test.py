"""Checks the README and the docs against the code. CXX, CLANG and HANA name the tools."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from public_names import public_names

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FLAGS = ["-std=c++20", "-fsyntax-only", f"-I{ROOT}/include", "-idirafter", os.environ["HANA"], "-xc++", "-"]
# A block that starts with "$ " is a command's output, which tools/update_docs.py checks.
SNIPPET = re.compile(r"^```cpp\n(?!\$ )(.*?)^```$", re.MULTILINE | re.DOTALL)


def links_of(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link within the project."""
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", SNIPPET.sub("", page.read_text()))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def words_of_the_reference() -> set[str]:
    """The identifiers that are written as code on the pages that the reference's index lists."""
    pages = {page for page, _ in links_of(ROOT / "docs/reference/README.md")}
    code = [piece for page in pages for piece in re.findall(r"```.*?```|`[^`]*`", page.read_text(), re.DOTALL)]
    return set(re.findall(r"\w+", " ".join(code)))


class Manual(unittest.TestCase):
    def test_every_snippet_compiles(self) -> None:
        pieces = [(ROOT / "test/docs/context.txt").read_text()]
        for page in PAGES:
            text = page.read_text()
            for snippet in SNIPPET.finditer(text):
                line = text.count("\n", 0, snippet.start(1)) + 1
                code = f'#line {line} "{page}"\n{snippet[1]}'
                is_program = "int main(" in code
                pieces.append(code if is_program else f"void snippet_{len(pieces)}() {{\n{code}}}\n")
        self.assertGreater(len(pieces), 15)
        for compiler in {os.environ["CXX"], os.environ["CLANG"]}:
            done = subprocess.run([compiler, "-Werror", *FLAGS], input="".join(pieces), text=True, check=False)
            self.assertEqual(done.returncode, 0, compiler)

    def test_every_public_name_is_in_the_reference(self) -> None:
        self.maxDiff = None
        names = public_names([os.environ["CLANG"], *FLAGS])
        for known in ("nn::relu", "Readable::item", "Pad::wrap", "dist::HaloOptions::periodic", "Philox::normal"):
            self.assertIn(f"kiln::{known}", names)
        words = words_of_the_reference() | {"kiln_element_type"}  # the mark that TensorLike looks for
        self.assertEqual(sorted(name for name in names if name.split("::")[-1] not in words), [])

    def test_every_variable_is_in_the_reference(self) -> None:
        sources = " ".join(path.read_text() for path in ROOT.glob("lib/**/*.cpp"))
        variables = set(re.findall(r'"(KILN_[A-Z_]+)"', sources))
        self.assertIn("KILN_DEVICE", variables)
        self.assertEqual(variables - words_of_the_reference(), set())

    def test_every_link_leads_somewhere(self) -> None:
        for page in PAGES:
            for target, anchor in links_of(page):
                self.assertTrue(target.exists(), f"{page} links to {target}")
                self.assertTrue(not anchor or anchor in anchors_of(target), f"{page} links to {target}#{anchor}")


if __name__ == "__main__":
    unittest.main()
