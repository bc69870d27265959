"""Threads that meet in one process's windows."""

from job_case import PROGRAMS, JobCase
from mpi_launch import farside


class Races(JobCase):
    def test_a_flush_ends_although_another_thread_moves_2_gib(self) -> None:
        ranks = ["-n", "3", str(PROGRAMS / "races"), "flush_beside_2gib"]
        self.assertEqual(self.run_job(ranks, farside(ranks_per_host=1)), "")

    def test_a_thread_may_free_a_window_that_another_has_locked(self) -> None:
        ranks = ["-n", "2", str(PROGRAMS / "races"), "free_beside_lock"]
        self.assertEqual(self.run_job(ranks, farside(ranks_per_host=1)), "")
