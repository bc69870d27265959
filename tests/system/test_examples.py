"""The programs in examples/."""

from pathlib import Path

from job_case import JobCase
from mpi_launch import BUILD, Words, is_permitted

SOURCES = Path(__file__).resolve().parents[2] / "examples"
# The one that has Debian's mpi4py.
PYTHON = "/usr/bin/python3"


class Examples(JobCase):
    def assert_prints(self, program: Words, *lines: str) -> None:
        output = self.run_job(["-n", "3", *program], {})
        self.assertEqual(output.splitlines(), list(lines))

    def test_counter_and_halo(self) -> None:
        program = BUILD / "examples" / "counter-and-halo"
        self.assert_prints([program], "shared counter: correct", "halo exchange: correct")

    def test_busy_target(self) -> None:
        self.assert_prints([BUILD / "examples" / "busy-target"], "busy target: correct")

    def test_histogram(self) -> None:
        if not is_permitted(["env", PYTHON, "-c", "import mpi4py"]):
            self.skipTest("python3-mpi4py is not installed")
        self.assert_prints([PYTHON, SOURCES / "histogram.py"], "histogram: correct")
