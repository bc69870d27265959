"""Runs the benchmark so that a crash or a hang costs only the row in which it happens."""

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TextIO

from .implementations import Implementation
from .placement import Placement

# Nanoseconds, or a word that says why there is no time.
Outcome = float | str

STARTED = "# farside-bench"
RESULT = re.compile(r"(?P<row>\S+) +(?:(?P<time>[\d.]+) ns.*|(?P<failure>wrong|refused|skipped))")
SECONDS_TO_EXIT = 3


def stop(job: subprocess.Popen[bytes]) -> None:
    """Ends the job's process group, gently first so that the launcher takes its ranks along."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        if job.poll() is None:
            os.killpg(job.pid, ending)
            with suppress(subprocess.TimeoutExpired):
                job.wait(SECONDS_TO_EXIT)


@dataclass(frozen=True)
class Runner:
    placement: Placement
    benchmark_options: list[str]
    timeout: float
    log: TextIO

    def run(self, implementation: Implementation, window: str, rows: list[str]) -> Iterator[tuple[str, Outcome]]:
        """Yields every row's outcome in order, and launches again after a row that took the job down."""
        pending = list(rows)
        while pending:
            program = [str(implementation.benchmark), "--window", window, *self.benchmark_options, *pending]
            command = self.placement.command(implementation.launcher, program)
            started = False
            failure = "crashed"
            try:
                with closing(self.benchmark_lines(command, implementation.environment)) as lines:
                    for line in lines:
                        started = started or line == STARTED
                        if (result := RESULT.fullmatch(line)) and result["row"] in pending[:1]:
                            yield pending.pop(0), result["failure"] or float(result["time"])
            except TimeoutError:
                failure = "hung"
            lost = 1 if started else len(pending)
            yield from ((row, failure if started else "did not start") for row in pending[:lost])
            del pending[:lost]

    def benchmark_lines(self, command: list[str], environment: dict[str, str]) -> Generator[str, None, None]:
        """Yields the job's output. Raises TimeoutError if it goes too long without finishing a row."""
        settings = [f"{name}={value}" for name, value in environment.items()]
        print("$", *settings, *command, file=self.log, flush=True)
        with subprocess.Popen(
            command,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self.log,
            bufsize=0,
            start_new_session=True,
        ) as job:
            assert job.stdout is not None
            try:
                deadline = time.monotonic() + self.timeout
                while (left := deadline - time.monotonic()) > 0 and select.select([job.stdout], [], [], left)[0]:
                    line = job.stdout.readline().decode(errors="replace")
                    if not line:
                        return
                    print(line, end="", file=self.log, flush=True)
                    line = line.rstrip()
                    if line == STARTED or RESULT.fullmatch(line):
                        deadline = time.monotonic() + self.timeout
                    yield line
                raise TimeoutError
            finally:
                stop(job)
