"""Runs the benchmark so that a crash or a hang costs only the row in which it happens."""

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TextIO

from .catalogue import Row
from .implementations import Implementation
from .placement import Placement
from .results import Outcome, Sample

STARTED = "# farside-bench"
RESULT = re.compile(
    r"(?P<row>\S+) +(?:(?P<time>[\d.]+) ns(?: +(?P<bytes>\d+) bytes|.*)|(?P<failure>wrong|refused|skipped))"
)
SECONDS_TO_START = 15
SECONDS_TO_EXIT = 3


def stop(job: subprocess.Popen[bytes]) -> None:
    """Ends the job's process group, gently first so that the launcher takes its ranks along."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        if job.poll() is None:
            os.killpg(job.pid, ending)
            with suppress(subprocess.TimeoutExpired):
                job.wait(SECONDS_TO_EXIT)


def outcome_of(result: re.Match[str]) -> Outcome:
    return result["failure"] or Sample(float(result["time"]), int(result["bytes"]) if result["bytes"] else None)


@dataclass(frozen=True)
class Runner:
    placement: Placement
    benchmark_options: list[str]
    # The seconds after which an implementation is stopped in a row.
    timeout: Callable[[Implementation, Row], float]
    log: TextIO

    def run(self, implementation: Implementation, window: str, rows: list[Row]) -> Iterator[tuple[Row, Outcome]]:
        """Yields every row's outcome in order, and launches again after a row that took the job down.

        The rows must agree in their ranks and threads.
        """
        pending = list(rows)
        while pending:
            program = implementation.program(pending[0].oversubscribes or self.placement.shares_a_cpu)
            program += ["--window", window, *self.benchmark_options, *(row.name for row in pending)]
            command = self.placement.command(implementation.launcher, pending[0].ranks, program)
            timeouts = [self.timeout(implementation, row) for row in pending]
            started = False
            failure = "crashed"
            try:
                with closing(self.benchmark_lines(command, implementation.environment, timeouts)) as lines:
                    for line in lines:
                        started = started or line == STARTED
                        if (result := RESULT.fullmatch(line)) and pending and result["row"] == pending[0].name:
                            yield pending.pop(0), outcome_of(result)
            except TimeoutError:
                failure = "timed out"
            lost = 1 if started else len(pending)
            yield from ((row, failure if started else "did not start") for row in pending[:lost])
            del pending[:lost]

    def benchmark_lines(
        self, command: list[str], environment: dict[str, str], timeouts: list[float]
    ) -> Generator[str, None, None]:
        """Yields the job's output. Raises TimeoutError if its start, a row or its end takes too long."""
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
                deadline = time.monotonic() + SECONDS_TO_START
                timeouts_left = iter(timeouts)
                while (left := deadline - time.monotonic()) > 0 and select.select([job.stdout], [], [], left)[0]:
                    line = job.stdout.readline().decode(errors="replace")
                    if not line:
                        return
                    print(line, end="", file=self.log, flush=True)
                    line = line.rstrip()
                    if line == STARTED or RESULT.fullmatch(line):
                        deadline = time.monotonic() + next(timeouts_left, SECONDS_TO_EXIT)
                    yield line
                raise TimeoutError
            finally:
                stop(job)
