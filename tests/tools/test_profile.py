"""farside-run --profile, its timeline, the MPI_T variable of waiting time, and Open MPI's monitoring.

The one wait here is a sleep in another rank, so load can only make it longer, unless it holds up the waiter.
"""

import json
import re

from job_case import JobCase
from mpi_launch import BUILD, farside

LAUNCHER = BUILD / "farside-run"
PROGRAM = BUILD / "tests" / "tools" / "profile_scenarios"
APART = farside(ranks_per_host=1)


class Profile(JobCase):
    def test_one_table_and_one_timeline_show_a_lock_on_another_host(self) -> None:
        timeline = self.scratch / "a $(time) line.json"
        output = self.run_job(["-n", "3", LAUNCHER, f"--profile={timeline}", PROGRAM], APART)
        self.assertEqual(output.count("profile of 3 ranks"), 1, output)
        self.assertRegex(output, r' 1001 +8008 +\d+ +1  allocate window "a"\\\?é", MPI_Win_allocate at .*\.c:\d+\n')
        self.assertRegex(output, r" in  .*flush \d")
        self.assertRegex(output, r" for  .*rank 1: \d")
        self.assertIn("hint  most operations wait for a round trip", output)

        waits = [event for event in json.loads(timeline.read_text())["traceEvents"] if event["ph"] == "X"]
        self.assertEqual({wait["pid"] for wait in waits}, {0, 1, 2})
        self.assertEqual({wait["args"]["window"] for wait in waits}, {'allocate window "a"\\\né"'})
        (lock,) = (wait for wait in waits if wait["name"] == "flush (lock)")
        self.assertEqual((lock["pid"], lock["args"]["peer"]), (0, 1))

    def test_fast_paths_are_counted_and_a_bad_file_is_named(self) -> None:
        output = self.run_job(["-n", "3", LAUNCHER, f"--profile={self.scratch}/no/file", PROGRAM], {})
        self.assertRegex(output, r" 1001 +8008 +0 +1  allocate window")
        self.assertIn(f"cannot write the timeline to {self.scratch}/no/file: No such file or directory", output)

    def test_waiting_time_is_a_variable(self) -> None:
        output = self.run_job(["-n", "3", PROGRAM, "variables"], APART)
        found = re.fullmatch(r"waited (\S+) s and for 1 locks\n", output)
        assert found, output
        self.assertGreater(float(found[1]), 0)

    def test_open_mpis_monitoring_shows_the_traffic(self) -> None:
        monitoring = {"pml": "ob1,monitoring", "osc": "farside,monitoring", "pml_monitoring_enable": 1}
        to_files = {"pml_monitoring_enable_output": 3, "pml_monitoring_filename": self.scratch / "traffic"}
        self.run_job(["-n", "3", LAUNCHER, PROGRAM], monitoring | to_files)
        self.assertIn("R\t0\t1\t8000 bytes\t1000 msgs sent", (self.scratch / "traffic.0.prof").read_text())
        self.assertIn("S\t2\t1\t8 bytes\t1 msgs sent", (self.scratch / "traffic.2.prof").read_text())
