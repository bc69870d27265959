"""What differs between Open MPI's versions and builds, and communicators that are not cut from MPI_COMM_WORLD."""

import os
import unittest
from pathlib import Path

from job_case import HAS_UCX, PROGRAMS, JobCase, scenario
from mpi_launch import IS_OPEN_MPI_5, Parameters, Words, component_path, farside

TRACED = farside(trace="windows")
# Each with the routes that it must give to an allocated window of four ranks.
PLACEMENTS = {
    "4 mapped": TRACED,
    "1 mapped, 3 non-accelerated over pml": {**TRACED, **farside(ranks_per_host=1, btl="pml")},
    **({"1 mapped, 3 non-accelerated over ucx": {**TRACED, **farside(ranks_per_host=1)}} if HAS_UCX else {}),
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


class Spawning(JobCase):
    def test_windows_span_merged_jobs(self) -> None:
        for routes, parameters in PLACEMENTS.items():
            with self.subTest(routes):
                # Open MPI's shared memory does not reach other jobs.
                output = self.run_job(["-n", "2", PROGRAMS / "spawn"], {"btl": "self,tcp", **parameters})
                # Each job counts its ranks on the host from zero, so osc_farside_ranks_per_host pairs them.
                paired = routes.replace("1 mapped, 3", "2 mapped, 2")
                self.assertEqual(output.count(f"] allocate window of 4 ranks: {paired}"), 2 * 4, output)
