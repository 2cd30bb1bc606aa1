"""The bundle's stages. Each is a module whose `perform` takes a `Run`."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from extension import ROOT

from .host import Machine


@dataclass(frozen=True)
class Run:
    output: Path
    # On the clock of time.monotonic.
    deadline: float
    machine: Machine
    brief: bool = False
    # The text that the name of a test must have.
    tests: str = ""

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self.deadline

    def save(self, stage: str, sections: Sequence[str], records: list[Any]) -> None:
        """Replaces the stage's two files, so that a kill leaves them whole."""
        texts = {
            "md": "\n\n".join([f"# {stage.title()}", str(self.machine), *sections]),
            "json": json.dumps({"machine": asdict(self.machine), "records": records}),
        }
        for suffix, text in texts.items():
            partial = self.output / f"{stage}.partial"
            partial.write_text(text + "\n", encoding="utf-8")
            partial.replace(partial.with_suffix(f".{suffix}"))


@dataclass(frozen=True)
class Outcome:
    summary: str
    failed: bool = False
    unfinished: bool = False

    @property
    def verdict(self) -> str:
        words = "FAILED" if self.failed else "no failure"
        return f"{words}, but the time ran out" if self.unfinished else words


def supervise(
    command: Sequence[Any], log: Path, must_stop: Callable[[], bool], **settings: str
) -> int | None:
    """The command's status, or None if it was stopped. Its children end with it."""
    with open(log, "w") as file:
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        while not must_stop():
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(0.5)
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # A process that is stuck in the driver outlives even that signal.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
