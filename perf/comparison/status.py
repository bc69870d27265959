"""The progress display."""

import shutil
import sys
import time

SECONDS_BETWEEN_LINES = 10


class Status:
    """One line that is rewritten on a terminal; elsewhere, a line now and then. All stages count alike."""

    def __init__(self, stages: int | None) -> None:
        self.stages = stages
        self.stages_done = 0
        self.started = self.last_line = time.monotonic()

    def show(self, part_of_stage: float, text: str) -> None:
        now = time.monotonic()
        done = f"{(self.stages_done + part_of_stage) / self.stages:4.0%} " if self.stages else ""
        line = f"{done}{now - self.started:4.0f} s  {text}"
        if sys.stderr.isatty():
            print(f"\r\033[K{line[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)
        elif now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            print(line, file=sys.stderr)

    def end_stage(self) -> None:
        self.stages_done += 1
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)
