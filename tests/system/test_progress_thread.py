"""The progress thread, as /proc shows it."""

import signal
import time
from pathlib import Path

from job_case import JobCase, needs_ucx
from mpi_launch import Parameters, farside


def progress_threads(process: Path) -> list[Path]:
    return [task for task in (process / "task").iterdir() if (task / "comm").read_text() == "farside\n"]


def status(task: Path, field: str) -> str:
    return dict(line.split(":", 1) for line in (task / "status").read_text().splitlines())[field]


def activity(task: Path) -> list[str]:
    return [status(task, field) for field in ("State", "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")]


class ProgressThread(JobCase):
    def assert_come_to_rest(self, threads: list[Path]) -> None:
        """A thread ticks for a moment after the last traffic, so any one quiet spell will do."""
        for _ in range(40):
            before = [activity(thread) for thread in threads]
            time.sleep(0.5)
            if before == [activity(thread) for thread in threads] and all("sleeping" in seen[0] for seen in before):
                return
        self.fail("an idle progress thread keeps running")

    def check_unobtrusive(self, parameters: Parameters) -> None:
        with self.resting_ranks(parameters) as ranks:
            self.assertEqual([len(progress_threads(rank)) for rank in ranks], [1, 1])
            threads = [progress_threads(rank)[0] for rank in ranks]
            for thread in threads:
                blocked = int(status(thread, "SigBlk"), 16)
                taken = {number for number in signal.valid_signals() if not blocked >> (number - 1) & 1}
                self.assertEqual(taken, {signal.SIGKILL, signal.SIGSTOP})
            self.assert_come_to_rest(threads)

    def test_takes_no_signals_and_sleeps_on_one_host(self) -> None:
        self.check_unobtrusive({})

    def test_takes_no_signals_and_sleeps_over_tcp(self) -> None:
        self.check_unobtrusive(farside(ranks_per_host=1))

    @needs_ucx
    def test_takes_no_signals_and_sleeps_over_ucx(self) -> None:
        self.check_unobtrusive(farside(ranks_per_host=1, btl="ucx"))

    def test_can_be_turned_off(self) -> None:
        with self.resting_ranks(farside(progress_thread=0)) as ranks:
            self.assertEqual([progress_threads(rank) for rank in ranks], [[], []])
