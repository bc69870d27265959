"""What differs between Open MPI's versions and builds, and communicators that are not cut from MPI_COMM_WORLD."""

import os
import signal
import subprocess
import unittest
from pathlib import Path

from job_case import PROGRAMS, JobCase, scenario, setting_on_rank
from mpi_launch import (
    BUILD,
    IS_OPEN_MPI_5,
    OMPI_INFO,
    Parameters,
    Words,
    component_path,
    farside,
    mpirun,
    with_accelerator,
)

TRACED = farside(trace="windows")
# Each with the routes that it must give to an allocated window of four ranks.
PLACEMENTS = {
    "4 mapped": TRACED,
    "1 mapped, 3 non-accelerated over pml": {**TRACED, **farside(ranks_per_host=1, btl="pml")},
    "1 mapped, 3 non-accelerated over tcp": {**TRACED, **farside(ranks_per_host=1)},
}


def preloading(library: str) -> Words:
    return ["env", f"LD_PRELOAD={PROGRAMS / library}.so"]


class WrongHost(JobCase):
    def assert_declines(self, ranks: Words, parameters: Parameters) -> None:
        output = self.run_job(ranks, {"osc": None, **TRACED, **parameters})
        for component in ("mca_osc_farside", "mca_mpool_farside"):
            self.assertEqual(output.count(f"{component} is not used: it was built for Open MPI v"), 1, output)
        self.assertNotIn("window of", output)

    def test_another_series_gets_a_message_and_the_stock_components(self) -> None:
        self.assert_declines(scenario("allocated", under=preloading("fake_version")), {})

    def test_another_layout_gets_the_same(self) -> None:
        self.assert_declines(scenario("allocated", under=preloading("fake_layout")), {})

    def test_a_build_for_the_other_version_gets_the_same(self) -> None:
        if not (components := os.environ.get("FARSIDE_OTHER_COMPONENTS")):
            self.skipTest("FARSIDE_OTHER_COMPONENTS does not name the components of a build for another Open MPI")
        self.assert_declines(scenario("allocated"), component_path(Path(components)))


@unittest.skipIf(IS_OPEN_MPI_5, "Open MPI 5 has an accelerator interface")
class CudaAwareHost(JobCase):
    def test_is_used_only_when_named(self) -> None:
        for selection, is_used in ((None, False), ("^ucx", False), ("farside", True), ("sm,rdma,farside", True)):
            with self.subTest(selection):
                ranks = scenario("allocated", under=preloading("fake_cuda"))
                output = self.run_job(ranks, {"osc": selection, **TRACED})
                self.assertEqual("allocate window of 2 ranks" in output, is_used, output)


class GpuRuntime(JobCase):
    def test_windows_are_left_to_ucx_if_any_rank_has_loaded_one(self) -> None:
        if "mca:osc:ucx:" not in self.output_of(["env", "OMPI_MCA_osc=^sm", OMPI_INFO, "--parsable"]):
            self.skipTest("this Open MPI has no osc/ucx")
        ranks = scenario("allocated", under=setting_on_rank(1, f"LD_PRELOAD={PROGRAMS}/fake_gpu.so"))
        for selection, is_used in (("^pt2pt", False), ("^ucx", True), ("sm,ucx,farside", True)):
            with self.subTest(selection):
                output = self.run_job(ranks, {"osc": selection, **TRACED})
                self.assertEqual("allocate window of 2 ranks" in output, is_used, output)
                self.assertEqual("only UCX would recognise" in output, not is_used, output)


class Spawning(JobCase):
    def test_windows_span_merged_jobs(self) -> None:
        for routes, parameters in PLACEMENTS.items():
            with self.subTest(routes):
                # Open MPI's shared memory does not reach other jobs.
                output = self.run_job(["-n", "2", PROGRAMS / "spawn"], {"btl": "self,tcp", **parameters})
                # Each job counts its ranks on the host from zero, so osc_farside_ranks_per_host pairs them.
                paired = routes.replace("1 mapped, 3", "2 mapped, 2")
                self.assertEqual(output.count(f"] allocate window of 4 ranks: {paired}"), 2 * 4, output)


@unittest.skipUnless(IS_OPEN_MPI_5, "Open MPI 4.1 has no sessions")
class Sessions(JobCase):
    def run_until_mpi_starts(self, program: str, parameters: Parameters) -> str:
        # Open MPI's own shared memory races with itself when MPI starts again.
        command: Words = [*mpirun({"btl": "self,tcp", **parameters}), "-n", "4", PROGRAMS / "sessions", program]
        for _ in range(6):
            ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
            # A restart of Open MPI 5.0.7 ends in one of these two ways now and then, even without Farside.
            if "Open MPI has not started" not in ended.stdout and ended.returncode != 128 + signal.SIGPIPE:
                break
        self.assertEqual(ended.returncode, 0, ended.stdout)
        return ended.stdout

    def run_everywhere(self, program: str, expected: str, times: int) -> None:
        for routes, parameters in PLACEMENTS.items():
            with self.subTest(routes):
                output = self.run_until_mpi_starts(program, parameters)
                self.assertEqual(output.count(expected.format(routes=routes)), times, output)

    def test_windows_need_no_world(self) -> None:
        self.run_everywhere("one_session", "] allocate window of 4 ranks: {routes}", 4)

    def test_sessions_may_follow_each_other(self) -> None:
        self.run_everywhere("repeated", "] allocate window of 4 ranks: {routes}", 3 * 4)

    def test_threads(self) -> None:
        self.run_everywhere("threads", "] allocate window of 4 ranks: {routes}", 4)

    def test_a_window_outlives_mpi_finalize(self) -> None:
        self.run_everywhere("outlives_world", "has not freed", 0)

    def test_the_last_session_closes_unfreed_windows(self) -> None:
        self.run_everywhere("unfreed_window", "has not freed: create window", 1)


@unittest.skipUnless(IS_OPEN_MPI_5, "Open MPI 4.1 has no accelerator interface")
class DeviceMemory(JobCase):
    def run_everywhere(self, name: str) -> None:
        for placement in (farside(), farside(cpu_atomics=0), farside(ranks_per_host=1)):
            with self.subTest(placement):
                ranks: Words = ["-n", "2", BUILD / "tests/accelerator/device_scenarios", name]
                self.assertEqual(self.run_job(ranks, {**with_accelerator(), **placement}), "")

    def test_one_datatype_spans_host_and_device_regions(self) -> None:
        self.run_everywhere("mixed_regions")

    def test_commands_wait_for_an_application_thread(self) -> None:
        self.run_everywhere("target_away")

    def test_failed_copies_are_errors(self) -> None:
        self.run_everywhere("failed_copies")

    def test_the_suite_is_really_moved_to_the_device(self) -> None:
        moved = ["env", f"LD_PRELOAD={BUILD}/tests/accelerator/libmove_to_device.so"]
        suite: Words = ["-n", "2", *moved, BUILD / "tests/mpi/mpi_tests", "--reduced", "--gtest_filter=Transfer*"]
        self.assertIn("because the memory is on a device", self.run_job(suite, {**with_accelerator(), **TRACED}))
