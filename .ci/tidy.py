"""Runs clang-tidy on a build's sources, except those already found clean.

A clean result is remembered under a hash of all that decides it: clang-tidy's version and
configuration, the command, and the text of every file read. The checkout's path is left out, so
all checkouts share the results.

Most of the time for one source goes into the standard headers. So the sources of a folder
are first checked together, as one translation unit. Only those that draw a complaint there, which
is often a clash of private names, are checked alone.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kiln-tidy"
TIDY = "clang-tidy-19"
BATCH_SIZE = 16
# clang cannot read the header that g++ precompiled, and has no unique symbols to turn off.
GCC_ONLY = re.compile(r" -Winvalid-pch| -fpch-preprocess| -include \S*cmake_pch\.hxx| -fno-gnu-unique")

DIAGNOSTIC = re.compile(r"^(\S+?):\d+:\d+: (?:fatal )?(error|warning|note): (.*)$", re.MULTILINE)


def sources_in(unit: Path) -> list[Path]:
    """The file itself, or those that it includes if CMake has written it for a unity build."""
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(path) for path in re.findall(r'#include "(.*)"', unit.read_text())]


def write_database(build: Path, wanted: list[Path]) -> dict[Path, str]:
    """Writes a compilation database that clang can use to build/tidy; gives each file's command."""
    entries = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        command = GCC_ONLY.sub("", entry["command"])
        for source in sources_in(Path(entry["file"])):
            if not source.is_relative_to(build) and any(source.is_relative_to(path) for path in wanted):
                entries[source] = entry | {"file": str(source), "command": command.replace(entry["file"], str(source))}
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy/compile_commands.json").write_text(json.dumps(list(entries.values())))
    return {source: entry["command"] for source, entry in entries.items()}


def files_read(build: Path) -> dict[Path, list[str]]:
    """What each source includes. One that cannot be preprocessed is left out."""
    database = build / "tidy/compile_commands.json"
    scan = ["clang-scan-deps-19", "-format=experimental-full", f"-compilation-database={database}"]
    output = subprocess.run(scan, capture_output=True, text=True, check=False).stdout
    units = json.loads(output)["translation-units"] if output else []
    return {Path(job["input-file"]): job["file-deps"] for unit in units for job in unit["commands"]}


@functools.cache
def digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@functools.cache
def settings(folder: Path) -> str:
    """clang-tidy's version, and the configuration files that hold in a folder."""
    configurations = (parent / ".clang-tidy" for parent in (folder, *folder.parents) if parent.is_relative_to(ROOT))
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]
    return version + "".join(path.read_text() for path in configurations if path.exists())


def clean_mark(source: Path, command: str, reads: list[str]) -> Path:
    text = "\n".join([settings(source.parent), command, *(f"{path} {digest(path)}" for path in reads)])
    return CACHE / hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def flags_of(command: str) -> tuple[str, ...]:
    """The compiler's options, without the names of the source and the object."""
    words = shlex.split(command)
    return tuple(words[1 : words.index("-o")])


def batches_of(commands: dict[Path, str]) -> list[list[Path]]:
    alike: dict[tuple[str, ...], list[Path]] = {}
    for source in sorted(commands):
        alike.setdefault((str(source.parent), *flags_of(commands[source])), []).append(source)
    return [group[at : at + BATCH_SIZE] for group in alike.values() for at in range(0, len(group), BATCH_SIZE)]


def suspects_in(build: Path, batch: list[Path], command: str) -> list[Path]:
    """The sources that may have findings of their own. The others are clean."""
    if len(batch) == 1:
        return batch
    # The unit lies beside its sources, so that the same configuration holds.
    with tempfile.NamedTemporaryFile("w", prefix=".tidy-", suffix=".cc", dir=batch[0].parent) as unit:
        unit.writelines(f'#include "{source}"\n' for source in batch)
        unit.flush()
        options = ["--quiet", f"--header-filter=^{re.escape(str(ROOT))}/"]
        arguments = [TIDY, *options, unit.name, "--", *flags_of(command), "-ferror-limit=0"]
        result = subprocess.run(arguments, cwd=build, capture_output=True, text=True, check=False)
    suspects = set()
    for path, level, message in DIAGNOSTIC.findall(result.stdout):
        if Path(path) in batch and (level != "note" or "requested here" in message):
            suspects.add(Path(path))
        elif level != "note" and "clang-diagnostic-error" not in message:
            return batch  # any of them may include that header
    return sorted(suspects) if suspects or result.returncode == 0 else batch


def check(build: Path, source: Path) -> bool:
    command = [TIDY, "--quiet", "-p", str(build / "tidy"), str(source)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT], help="files or folders to check")
    args = parser.parse_args()
    build = args.build.resolve()

    commands = write_database(build, [path.resolve() for path in args.paths])
    if not commands:
        parser.error("the build has no source there")
    reads = files_read(build)
    marks = {source: clean_mark(source, commands[source], reads[source]) for source in reads}
    stale = [source for source in commands if source not in marks or not marks[source].exists()]
    print(f"clang-tidy: checking {len(stale)} of {len(commands)} files", flush=True)

    CACHE.mkdir(parents=True, exist_ok=True)

    def count_failures(batch: list[Path]) -> int:
        failed = [source for source in suspects_in(build, batch, commands[batch[0]]) if not check(build, source)]
        for source in (marks.keys() & batch) - set(failed):
            marks[source].touch()
        return len(failed)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = sum(pool.map(count_failures, batches_of({source: commands[source] for source in stale})))
    print(f"clang-tidy: {failures} files with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
