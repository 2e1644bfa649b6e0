"""The conversation with kiln-replay, whose commands replay/main.cpp describes."""

import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from element_types import Data, Type, from_bytes


class MismatchError(Exception):
    """Kiln gave a wrong value, type or shape, or it threw, crashed or hung."""


class Kiln:
    """One process of kiln-replay. Its folder gets `program.txt` and the inputs, which together repeat the run."""

    def __init__(self, replay: Path, folder: Path, seconds: float = 300) -> None:
        self.folder = folder
        self._script = (folder / "program.txt").open("w")
        self._process = subprocess.Popen(
            [replay], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self._hung = False
        self._watchdog = threading.Timer(seconds, self._give_up)
        self._watchdog.start()

    def _give_up(self) -> None:
        self._hung = True
        self._process.kill()

    def __enter__(self) -> "Kiln":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._script.close()
        if error is not None:
            self._process.kill()
        self._process.communicate()
        self._watchdog.cancel()
        if error is None and self._process.returncode != 0:
            raise MismatchError(f"kiln-replay ended with status {self._process.returncode} after its last line")

    def note(self, text: str) -> None:
        print("#", text, file=self._script)

    def ask(self, line: str) -> str:
        assert self._process.stdin
        assert self._process.stdout
        print(line, file=self._script, flush=True)
        with suppress(BrokenPipeError):  # then there is no answer either
            print(line, file=self._process.stdin)
        answer = self._process.stdout.readline().strip()
        if not answer:
            status = self._process.wait()
            answer = "error: it hung" if self._hung else f"error: it ended with status {status}"
        if answer.startswith("error:"):
            raise MismatchError(f"`{line}` gave the {answer}")
        return answer

    def read(self, name: str, of: Type) -> Data:
        self.ask(f"read {name} result.bin")
        return from_bytes((self.folder / "result.bin").read_bytes(), of)
