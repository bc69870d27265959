"""farside-run --strict."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from job_case import JobCase
from mpi_launch import BUILD, Parameters, Words, farside, mpirun

HERE = Path(__file__).resolve().parent
STRICT: Words = [BUILD / "farside-run", "--strict"]
SUITE = BUILD / "tests" / "mpi" / "mpi_tests"
# Ranks 0 and 1 reach each other directly, and the target by messages.
TWO_HOSTS = farside(ranks_per_host=2)


def scenarios(name: str) -> Words:
    return ["-n", "4", *STRICT, BUILD / "tests" / "tools" / "strict_scenarios", name]


def reports_in(output: str) -> list[str]:
    """A report is four lines of one rank."""
    by_rank = defaultdict(list)
    for rank, line in re.findall(r"^\[farside \S+:(\d+)\] strict: (.*\n)", output, re.MULTILINE):
        by_rank[rank].append(line)
    return ["".join(lines[start : start + 4]) for lines in by_rank.values() for start in range(0, len(lines), 4)]


class Reports(JobCase):
    def test_each_bug_is_reported_once_with_its_lines(self) -> None:
        expected: dict[str, list[str]] = defaultdict(list)
        for number, line in enumerate((HERE / "strict_scenarios.c").read_text().splitlines(), 1):
            if marked := re.search(r"/\* BUG (\w+): (.*?) \*/", line):
                expected[marked[1]] += [f"strict_scenarios.c:{number}\n", marked[2]]
        ended = subprocess.run([*mpirun(TWO_HOSTS), *scenarios("faulty")], capture_output=True, text=True, check=False)
        self.assertEqual(ended.returncode, 66, ended.stderr)
        reports = reports_in(ended.stderr)
        for bug, parts in expected.items():
            matches = [report for report in reports if all(part in report for part in parts)]
            self.assertEqual(len(matches), 1, f"{bug}: {parts}\n{ended.stderr}")
        self.assertEqual(len(reports), len(expected), ended.stderr)

    def test_valid_programs_are_left_alone(self) -> None:
        for ranks_per_host in (0, 1):
            with self.subTest(ranks_per_host=ranks_per_host):
                self.assertEqual(self.run_job(scenarios("valid"), farside(ranks_per_host=ranks_per_host)), "")

    def test_a_slip_is_an_error(self) -> None:
        self.assertIn("MPI_Win_free is not allowed inside the epoch", self.run_job(scenarios("slip"), {}, fails=True))

    def test_the_option_passes_through_mpirun(self) -> None:
        command = mpirun({})
        start = next(place for place, word in enumerate(command) if word.endswith(("mpirun", "mpiexec")))
        # That agent would replace the launcher's own.
        end = command.index("--prtemca") if "--prtemca" in command else len(command)
        job: Words = [*command[:start], *STRICT, *command[start:end], "-n", "2", BUILD / "examples" / "conflict"]
        (report,) = reports_in(self.output_of(job, fails=True))
        self.assertRegex(report, r'(?s)window "results", on bytes 0 to 4 of rank 0\n.*conflict\.c:20\n')


class AtLength(JobCase):
    def run_suite(self, words: Words, parameters: Parameters, *, fails: bool = False, under: Words = ()) -> str:
        suite: Words = ["-n", "3", *under, *STRICT, SUITE, "--gtest_brief=1", "--reduced", *words]
        return self.run_job(suite, parameters, fails=fails)

    def test_the_suite_has_no_conflicts(self) -> None:
        self.assertEqual(reports_in(self.run_suite(["--gtest_filter=-Heavy*"], TWO_HOSTS)), [])

    def test_threads_have_no_conflicts(self) -> None:
        self.assertEqual(reports_in(self.run_suite(["--threads", "--gtest_filter=Thread*"], TWO_HOSTS)), [])

    def test_mutations_of_the_random_test_are_found(self) -> None:
        for seed in range(10):
            with self.subTest(seed=seed):
                words = [f"--seed={seed}", "--rounds=40", "--gtest_filter=Random*/allocate"]
                output = self.run_suite(words, TWO_HOSTS, fails=True, under=["env", "FARSIDE_TEST_MUTATION=1"])
                ((origin, target),) = re.findall(r"mutation: rank (\d) writes to rank (\d)", output)
                wanted = rf"(?s)conflicting operations .* of rank {target}\n.*rank {origin} writes them"
                self.assertTrue(any(re.match(wanted, report) for report in reports_in(output)), output)

    def test_dropped_history_is_told_once(self) -> None:
        self.assertEqual(self.run_job(scenarios("endless"), {}).count("too many operations to remember"), 1)

    def early_read(self, *options: str) -> Path:
        if os.environ["FARSIDE_SANITIZE"]:
            self.skipTest("the components need their own sanitizer")
        program = self.scratch / "early-read"
        self.output_of(
            [os.environ["FARSIDE_CC"], "-g", *options, HERE.parents[1] / "examples/early_read.c", "-o", program]
        )
        return program

    def test_address_sanitizer_names_an_early_read(self) -> None:
        program = self.early_read("-fsanitize=address")
        self.run_job(["-n", "1", STRICT[0], program], {})
        output = self.run_job(["-n", "1", *STRICT, program], {}, fails=True)
        self.assertRegex(output, r"use-after-poison .*early_read\.c:21")

    def test_valgrind_names_an_early_read(self) -> None:
        if not shutil.which("valgrind"):
            self.skipTest("valgrind is not installed")
        output = self.run_job(["-n", "1", *STRICT, "valgrind", "--quiet", self.early_read()], {}, fails=True)
        self.assertRegex(output, r"Invalid read of size 8\n.* main \(early_read\.c:21\)")
        self.assertIn("has read 0xfffafffafffafffa", output)
