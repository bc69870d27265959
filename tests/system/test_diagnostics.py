"""What Farside tells of itself: traces, counters and stalls."""

import re
from collections import Counter

from job_case import JobCase, scenario, trouble
from mpi_launch import BUILD, farside

NETWORK = "tcp"
LEDGER = re.compile(r"\] (ref get|ref put|mem alloc|mem free) (.*?)(?: count \d+)?$", re.MULTILINE)


class Diagnostics(JobCase):
    def test_the_suite_balances_its_references_and_memory_on_every_route(self) -> None:
        suite = [str(BUILD / "tests/mpi/mpi_tests"), "--reduced", "--gtest_filter=-Heavy*:Progress*"]
        for btl in {NETWORK, "pml"}:
            logs = self.scratch / btl
            parameters = farside(trace=" Refs , MEMORY", btl=btl, ranks_per_host=2)
            logs.mkdir()
            self.run_job(["-n", "3", "sh", "-c", 'exec "$@" 2>"$0/$OMPI_COMM_WORLD_RANK"', logs, *suite], parameters)
            traces = [path.read_text() for path in logs.iterdir()]
            self.assertEqual(len(traces), 3)
            for trace in traces:
                lines = Counter(LEDGER.findall(trace))
                for opens, closes in (("ref get", "ref put"), ("mem alloc", "mem free")):
                    opened = {what: times for (verb, what), times in lines.items() if verb == opens}
                    self.assertGreater(len(opened), 10)
                    self.assertEqual({what: times for (verb, what), times in lines.items() if verb == closes}, opened)
                self.assertNotIn("leaked", trace)

    def test_a_leak_is_reported(self) -> None:
        self.assertRegex(
            self.run_job(trouble("leak", ranks=1), farside(trace="memory")), "leaked mem shared MPI_Alloc_mem 4321 "
        )

    def test_windows_say_why_they_are_not_faster(self) -> None:
        output = self.run_job(scenario("ring"), farside(trace="windows", cpu_atomics=0, cross_memory=0))
        self.assertIn(
            "1 non-accelerated over shm; not mapped, because osc_farside_cpu_atomics is off; locks by", output
        )

    def test_performance_variables_count_by_route(self) -> None:
        # The progress thread could finish a get before its flush, which then waits for no round trip.
        output = self.run_job(trouble("count"), farside(ranks_per_host=1, btl=NETWORK, progress_thread=0))
        self.assertEqual(
            output.splitlines(),
            [
                "osc_farside_operations 3 0 0 2000",
                "osc_farside_bytes 24 0 0 16000",
                "osc_farside_flushes 3 0 0 2000",
                "osc_farside_round_trips 0 0 0 2000",
            ],
        )

    def test_the_summary_has_a_row_and_a_hint_for_private_memory(self) -> None:
        output = self.run_job(trouble("count"), farside(trace="summary"))
        self.assertRegex(output, r':0\] +2000 +16000 +2000 +\d+ +0  cross-memory +create window "two\?lines"\n')
        self.assertIn("hint: memory from MPI_Alloc_mem", output)

    def test_a_stall_is_told_once_and_is_no_error(self) -> None:
        for ranks_per_host in (0, 1):
            with self.subTest(ranks_per_host=ranks_per_host):
                parameters = farside(stall_seconds=1, timeout_seconds=1, ranks_per_host=ranks_per_host)
                output = self.run_job(trouble("stall", ranks=3), parameters)
                self.assertEqual(output.count("has waited 1 s for the lock of rank 1, last taken by rank 2"), 1, output)
                self.assertRegex(output, "rank 1 of allocate window has waited 1 s for the fence of rank [02]")
