"""A harmless slip does what the program meant, and is told once. tests/mpi/bad_input_test.cpp has them as errors."""

from job_case import PROGRAMS, JobCase
from mpi_launch import Words, farside

ON_ANY_WINDOW = {
    "free_in_epoch": "MPI_Win_free is called inside an epoch",
    "false_no_precede": "a fence asserts MPI_MODE_NOPRECEDE",
    "lock_despite_no_locks": "its info has no_locks",
    "repeated_attach": "memory is attached again",
    "floating_swap": "is given a floating-point type",
    "bad_hint": 'ignores a hint: no_locks cannot be "perhaps"',
}
ON_SHARED_MEMORY = {
    "access_outside_epoch": "an operation has no epoch",
    "flush_without_lock": "flushed without being locked",
    "overlapping_epochs": "inside one of another kind",
    "beyond_target": "leaves its target's part",
}


def slip(*words: str) -> Words:
    return ["-n", "3", PROGRAMS / "slips", *words]


class Slips(JobCase):
    def test_each_is_told_in_one_line(self) -> None:
        for ranks_per_host, slips in ((0, ON_ANY_WINDOW | ON_SHARED_MEMORY), (1, ON_ANY_WINDOW)):
            for name, warning in slips.items():
                with self.subTest(name, ranks_per_host=ranks_per_host):
                    (line,) = self.run_job(slip(name), farside(ranks_per_host=ranks_per_host)).splitlines()
                    self.assertIn(warning, line)

    def test_nothing_outside_the_window_is_touched(self) -> None:
        self.assertIn("are outside the window of target 0", self.run_job(slip("beyond_target", "out"), {}, fails=True))

    def test_epochs_are_enforced_between_hosts(self) -> None:
        output = self.run_job(slip("access_outside_epoch"), farside(ranks_per_host=1), fails=True)
        self.assertRegex(output, r"MPI_Put failed on rank \d of allocate window: target \d is not locked")
