"""The system tests on btl/ofi. The classes inherit their checks, so run only their own tests, with `-k on_ofi`."""

import re
import unittest

import test_addresses
import test_faults
import test_progress_thread
from job_case import PROGRAMS, JobCase, trouble
from mpi_launch import BUILD, IN_NAMESPACES, IS_OPEN_MPI_5, Parameters, Words, farside, mpirun, on_hosts

ON_LOOPBACK = farside(btl="ofi", device="lo", ranks_per_host=1)
BETWEEN_HOSTS = farside(btl="ofi", device="eth0")


def playing(part: str) -> Words:
    return ["env", f"FARSIDE_PLAYS={part}", f"LD_PRELOAD={BUILD}/tests/fabrics/libload_strict.so"]


class AddressesBetweenHosts(test_addresses.AddressCase):
    has_real_hosts = True

    def run_job(self, ranks: Words, parameters: Parameters, *, fails: bool = False) -> str:
        launcher = on_hosts(2, test_addresses.RANKS, {**parameters, **BETWEEN_HOSTS}, seconds=60)
        return self.output_of([*launcher, *ranks], fails=fails)

    def test_messages_on_ofi(self) -> None:
        self.require(IN_NAMESPACES, "making test hosts")
        self.check(cpu_atomics=True, accelerated=False)


class Addresses(test_addresses.AddressCase):
    def test_rdma_by_offsets_on_ofi(self) -> None:
        self.check(cpu_atomics=False, accelerated=False, rdma_btl="ofi", under=playing("cxi"))


class Faults(test_faults.Faults):
    def between_hosts(self, **more: object) -> Words:
        self.require(IN_NAMESPACES, "making test hosts")
        return on_hosts(2, 2, {**test_faults.SURVIVES, **BETWEEN_HOSTS, **farside(**more)}, seconds=60)

    def test_a_killed_peer_on_ofi(self) -> None:
        launcher = mpirun({**test_faults.SURVIVES, **ON_LOOPBACK})
        for wait in ("fence", "unlock", "request", "free"):
            with self.subTest(wait):
                self.assert_rank_one_is_lost([*launcher, *trouble("killed_peer", wait)], "(its process|libfabric)")

    @unittest.skipIf(IS_OPEN_MPI_5, "Open MPI 5 ends the job when its own TCP connection closes")
    def test_a_closed_connection_on_ofi(self) -> None:
        job: Words = ["-n", "2", PROGRAMS / "rdma_scenarios", "dying_target", "0"]
        self.assert_rank_one_is_lost([*self.between_hosts(), *job], "libfabric")

    def test_a_cut_link_on_ofi(self) -> None:
        launcher = self.between_hosts(timeout_seconds=1)
        self.assert_rank_one_is_lost([*launcher, *trouble("cut_link", "unlock")], "it has not answered")

    def test_a_stopped_and_resumed_peer_on_ofi(self) -> None:
        self.assertEqual(self.run_job(trouble("stopped_peer", "unlock"), ON_LOOPBACK), "")

    def test_lost_packets_on_ofi(self) -> None:
        rules = "add table t; add chain t c { type filter hook input priority 0; }; add rule t c "
        lossy = ["sh", "-c", 'nft "$0" && "$@" && nft list ruleset', rules + "numgen inc mod 100 == 0 counter drop"]
        suite = [str(BUILD / "tests/mpi/mpi_tests"), "--reduced", "--rounds=20", "--gtest_filter=Random*/*_malloc"]
        output = self.output_of([*self.between_hosts(), "-n", "2", *lossy, *suite])
        self.assertRegex(output, r"(?s)PASSED.*counter packets [1-9]")

    def test_each_failing_step_of_creation_on_ofi(self) -> None:
        job: Words = ["-n", "2", *playing("cxi"), PROGRAMS / "failing_steps"]
        parameters = farside(btl="ofi", device="played0", ranks_per_host=1)
        output = self.run_job(job, {**parameters, **farside(trace="refs,memory")})
        self.assertIn("made\n", output)
        self.assertIn("refused\n", output)
        self.assertNotIn("leaked", output)
        self.assertIn(self.run_job([*job, "unharmed"], parameters), output, "something is left")


class ProgressThread(test_progress_thread.ProgressThread):
    def test_takes_no_signals_and_sleeps_on_ofi(self) -> None:
        self.check_unobtrusive(ON_LOOPBACK)


class Choice(JobCase):
    def test_an_unknown_device_is_named_on_ofi(self) -> None:
        output = self.run_job(trouble("count"), {**ON_LOOPBACK, **farside(device="cxi7")}, fails=True)
        self.assertIn("libfabric has no provider for reliable messages on cxi7 (osc_farside_device)", output)

    def test_only_a_nic_does_rdma_on_ofi(self) -> None:
        job: Words = [PROGRAMS / "rdma_scenarios", "long_put", "3"]
        for under, device, writes in (
            ((), "lo", "0"),
            (playing("opx"), "played0", "0"),
            (playing("efa"), "played0", "3"),
        ):
            with self.subTest(under):
                output = self.run_job(
                    ["-n", "2", *under, *job], {**ON_LOOPBACK, **farside(device=device, trace="summary")}
                )
                self.assertEqual(re.findall(r":0\] btl ofi: sends \d+ writes (\d+)", output), [writes])
