"""What the system tests share: running a job, and judging how it ended."""

import os
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mpi_launch import BUILD, HUNG, Parameters, Words, is_permitted, mpirun

PROGRAMS = BUILD / "tests" / "system"
SCENARIOS = PROGRAMS / "scenarios"
HAS_UCX = os.environ["FARSIDE_HAS_UCX"] == "1"
needs_ucx = unittest.skipUnless(HAS_UCX, "built without UCX's headers")


def scenario(name: str, ranks: int = 2, under: Words = ()) -> Words:
    return ["-n", str(ranks), *under, SCENARIOS, name]


def setting_on_rank(rank: int, assignment: str) -> Words:
    """Not a second program after a colon, on which Debian 13's mpirun crashes."""
    return ["sh", "-c", f'[ "$OMPI_COMM_WORLD_RANK" != {rank} ] || export "$0"; exec "$@"', assignment]


def trouble(*words: str, ranks: int = 2) -> Words:
    return ["-n", str(ranks), PROGRAMS / "trouble", *words]


class JobCase(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def require(self, command: Words, what: str) -> None:
        if not is_permitted([*command, "true"]):
            self.skipTest(f"{what} is not permitted here")

    def output_of(self, command: Words, *, fails: bool = False) -> str:
        ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        self.assertNotEqual(ended.returncode, HUNG, f"the job hung:\n{ended.stdout}")
        self.assertEqual(ended.returncode != 0, fails, f"status {ended.returncode}:\n{ended.stdout}")
        return ended.stdout

    def run_job(self, ranks: Words, parameters: Parameters, *, fails: bool = False) -> str:
        return self.output_of([*mpirun(parameters), *ranks], fails=fails)

    @contextmanager
    def resting_ranks(self, parameters: Parameters) -> Iterator[list[Path]]:
        """Yields the /proc directories of two ranks that have used their windows and now stay out of MPI."""
        release = self.scratch / "release"
        release.unlink(missing_ok=True)
        command = ["env", f"TMPDIR={self.scratch}", *mpirun(parameters), *scenario("rest"), release]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
            assert job.stdout
            try:
                yield [Path(f"/proc/{int(job.stdout.readline())}") for _ in range(2)]
            finally:
                release.touch()
                job.communicate()
        self.assertNotEqual(job.returncode, HUNG)
