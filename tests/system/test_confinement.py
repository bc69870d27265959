"""Farside under the limits of a container, and what it exposes to the rest of the machine."""

import os
import signal
import stat
from pathlib import Path

from job_case import PROGRAMS, JobCase, scenario
from mpi_launch import BUILD, Words, farside, mpirun


def open_files(process: Path) -> dict[Path, str]:
    return {descriptor: os.readlink(descriptor) for descriptor in (process / "fd").iterdir()}


class Containers(JobCase):
    def test_refused_cross_memory_calls_make_the_btl_non_accelerated(self) -> None:
        seccomp = [PROGRAMS / "refuse_cross_memory"]
        self.require(seccomp, "a seccomp filter")
        output = self.run_job(scenario("ring", under=seccomp), farside(cpu_atomics=0, trace="windows"))
        self.assertIn("create window of 2 ranks: 1 mapped, 1 non-accelerated over shm", output)

    def assert_mapped(self, confined: Words, ranks: int = 2) -> None:
        self.require(confined, " ".join(map(str, confined)))
        # Open MPI's btl/vader crashes when ranks have the same process id.
        output = self.run_job(scenario("ring", ranks, confined), {"btl": "self,tcp", **farside(trace="windows")})
        self.assertIn(f"allocate window of {ranks} ranks: {ranks} mapped", output)

    def test_ranks_in_separate_user_namespaces(self) -> None:
        self.assert_mapped(["unshare", "--map-root-user"])

    def test_ranks_in_separate_pid_namespaces(self) -> None:
        self.assert_mapped(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"])

    def test_ranks_that_hidepid_hides_and_that_are_not_dumpable(self) -> None:
        hidden = ["unshare", "--mount", "sh", "-c", 'mount -t proc -o hidepid=2,gid=1 proc /proc && exec "$@"', "sh"]
        undumpable = ["env", f"LD_PRELOAD={BUILD}/tests/memory/undumpable.so"]
        self.assert_mapped([*hidden, "setpriv", "--bounding-set=-all", "--inh-caps=-all", *undumpable])

    def test_more_introductions_than_a_user_may_have_under_way(self) -> None:
        # The limit does not bind root, except in a user namespace.
        self.assert_mapped(["unshare", "--map-root-user", "prlimit", "--nofile=80"], ranks=11)

    def test_windows_larger_than_dev_shm(self) -> None:
        small = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$@"', "sh"]
        self.require(small, "a private /dev/shm")
        self.assertEqual(self.output_of([*small, *mpirun({}), *scenario("large_windows")]), "")


class Files(JobCase):
    def test_shared_memory_is_open_to_its_owner_alone(self) -> None:
        with self.resting_ranks({}) as ranks:
            for rank in ranks:
                arenas = [link for link, name in open_files(rank).items() if name.startswith("/memfd:farside")]
                self.assertEqual([stat.S_IMODE(arena.stat().st_mode) for arena in arenas], [0o600])

    def test_nothing_is_left_after_sigkill(self) -> None:
        # Without btl/vader, Open MPI keeps its own files in its session directory, which mpirun removes.
        with self.resting_ranks({"btl": "self,tcp"}) as ranks:
            used = {name for rank in ranks for name in open_files(rank).values()}
            used |= {line.split(maxsplit=5)[-1] for rank in ranks for line in (rank / "maps").read_text().splitlines()}
            for rank in ranks:
                os.kill(int(rank.name), signal.SIGKILL)
        self.assertEqual([name for name in used if name.startswith("/dev/shm/") and Path(name).exists()], [])
        self.assertEqual(list(Path("/dev/shm").glob("*farside*")), [])
        self.assertEqual([path.name for path in self.scratch.rglob("*") if not path.is_dir()], ["release"])
