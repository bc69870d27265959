"""Lost peers, bad links and exhausted resources end in a right result or an error that says why."""

import re
import subprocess

from job_case import HAS_UCX, PROGRAMS, JobCase, trouble
from mpi_launch import BUILD, HUNG, IN_NAMESPACES, Words, farside, mpirun, on_hosts

PLACEMENTS = (0, 1)
# The job outlives a killed rank, and ranks end without MPI_Finalize.
SURVIVES = {"orte_enable_recovery": 1, "orte_allowed_exit_without_sync": 1}


class Faults(JobCase):
    def assert_rank_one_is_lost(self, command: Words, reason: str) -> None:
        ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        self.assertNotEqual(ended.returncode, HUNG, ended.stdout)
        self.assertIn("rank 0: MPI_ERR_OTHER", ended.stdout)
        self.assertRegex(ended.stdout, f"rank 1 is unreachable: {reason}")

    def test_a_killed_peer_is_an_error(self) -> None:
        for ranks_per_host in PLACEMENTS:
            for wait in ("fence", "unlock", "request", "free"):
                with self.subTest(ranks_per_host=ranks_per_host, wait=wait):
                    launcher = mpirun({**SURVIVES, **farside(ranks_per_host=ranks_per_host)}, seconds=20)
                    self.assert_rank_one_is_lost([*launcher, *trouble("killed_peer", wait)], "(its process|UCX|TCP)")

    def test_a_long_request_to_a_stopped_peer_fails(self) -> None:
        for call in ("get", "put"):
            with self.subTest(call):
                launcher = mpirun({**SURVIVES, **farside(ranks_per_host=1, timeout_seconds=1)}, seconds=20)
                self.assert_rank_one_is_lost([*launcher, *trouble("long_request", call)], "it has not answered")

    def test_a_killed_neighbour_does_not_keep_the_accumulate_lock(self) -> None:
        self.assert_rank_one_is_lost([*mpirun(SURVIVES, seconds=20), *trouble("killed_in_accumulate")], "its process")

    def test_each_failing_step_of_creation_gives_a_window_or_the_same_error_and_leaks_nothing(self) -> None:
        on_one_host = {"new", "calloc", "memfd_create", "mmap", "socketpair", "sendmsg", "pthread_create"}
        cases = [(farside(), on_one_host), (farside(ranks_per_host=1, btl="pml"), on_one_host)]
        cases.append((farside(ranks_per_host=1), {"getentropy", "socket", "connect", "accept4", "epoll_ctl"}))
        if HAS_UCX:
            cases.append((farside(ranks_per_host=1, btl="ucx"), {"ucp_init_version", "ucp_ep_create"}))
        job = ["-n", "2", str(PROGRAMS / "failing_steps")]
        for parameters, functions in cases:
            with self.subTest(parameters):
                output = self.run_job(job, parameters)
                self.assertLessEqual(functions, set(re.findall(r"failed (\w+)", output)))
                self.assertEqual(output.count("refused\n"), output.count("cannot create a window: on rank 1: "))
                self.assertIn(self.run_job([*job, "unharmed"], parameters), output, "something is left")
                self.assertNotIn("leaked", self.run_job(job, {**parameters, **farside(trace="refs,memory")}))

    def test_a_stopped_and_resumed_peer_is_no_error(self) -> None:
        for ranks_per_host in PLACEMENTS:
            self.assertEqual(
                self.run_job(trouble("stopped_peer", "unlock"), farside(ranks_per_host=ranks_per_host)), ""
            )

    def test_a_cut_link_is_an_error(self) -> None:
        self.require(IN_NAMESPACES, "making test hosts")
        launcher = on_hosts(2, 2, {**SURVIVES, **farside(timeout_seconds=1)}, seconds=30)
        self.assert_rank_one_is_lost([*launcher, *trouble("cut_link", "unlock")], "(it has not answered|UCX|TCP)")

    def test_results_stay_right_with_lost_packets(self) -> None:
        self.require(IN_NAMESPACES, "making test hosts")
        rules = (
            "add table ip loss; add chain ip loss in { type filter hook input priority 0; }; "
            "add rule ip loss in numgen inc mod 100 == 0 counter drop"
        )
        lossy = ["sh", "-c", 'nft "$0" && "$@" && nft list ruleset', rules]
        suite = [str(BUILD / "tests/mpi/mpi_tests"), "--reduced", "--rounds=20", "--gtest_filter=Random*/*_malloc"]
        output = self.output_of([*on_hosts(2, 2, {}, seconds=120), "-n", "2", *lossy, *suite])
        self.assertRegex(output, "counter packets [1-9]")

    def test_few_descriptors_give_a_window_or_the_same_error_on_all_ranks(self) -> None:
        outcomes = set()
        for left in range(9):
            output = self.run_job(trouble("few_descriptors", str(left)), farside(btl="pml"))
            self.assertIn(2, (output.count("made\n"), output.count("refused\n")), output)
            if "refused\n" in output:
                self.assertRegex(output, "on rank 1: cannot .*Too many open files")
            outcomes.add("made\n" in output)
        self.assertEqual(outcomes, {False, True})

    def test_a_hundred_thousand_windows_leave_nothing_behind(self) -> None:
        before, after = (
            [int(word) for word in line.split()] for line in self.run_job(trouble("cycles"), {}).splitlines()
        )
        self.assertLess(after[0] - before[0], 256, "resident pages")
        self.assertEqual(after[1], before[1], "mappings")
        self.assertEqual(after[2], before[2], "descriptors")
