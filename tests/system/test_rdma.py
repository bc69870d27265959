"""The accelerated route under mpirun, on the Soft-RoCE device of scripts/rdma-guest. scripts/test-rdma runs these."""

import os
import re
from collections import Counter

import test_addresses
from job_case import PROGRAMS, JobCase
from mpi_launch import BUILD, Words, farside, mpirun

SUMMARY = re.compile(r"\[farside \S+:0\] btl \w+: (.*)")
# The last two are what UCX and libfabric need on Soft-RoCE.
ON_DEVICE = ("env", "UCX_NET_DEVICES=rxe0:1", "UCX_UD_VERBS_ETH_DGID_CHECK=n", "FI_UNIVERSE_SIZE=16")
QUICK_SUITES = "Random*/allocate:Random*/dynamic_malloc:Locks*/create_malloc:Transfers*/dynamic_alloc_mem"


def counters_in(output: str) -> Counter[str]:
    """What rank 0's btl has done."""
    (line,) = SUMMARY.findall(output)
    return Counter({name: int(count) for name, count in re.findall(r"(\w+) (\d+)", line)})


class OnDevice(JobCase):
    def setUp(self) -> None:
        super().setUp()
        if not os.environ.get("RDMA_GUEST"):
            self.skipTest("needs the Soft-RoCE device of scripts/rdma-guest")

    def run_on(self, btl: str, program: Words, *, ranks: int = 2, ranks_per_host: int = 1, **more: object) -> str:
        parameters = farside(btl=btl, ranks_per_host=ranks_per_host, trace="summary,connect", **more)
        output = self.output_of([*mpirun(parameters, seconds=900), "-n", str(ranks), *ON_DEVICE, *program])
        self.assertNotRegex(output, r"UCX +(WARN|ERROR)")
        return output

    def run_suite(self, btl: str, suites: str, *options: str, ranks: int = 2, ranks_per_host: int = 1) -> None:
        program = [str(BUILD / "tests/mpi/mpi_tests"), "--gtest_brief=1", f"--gtest_filter={suites}", *options]
        output = self.run_on(btl, program, ranks=ranks, ranks_per_host=ranks_per_host)
        counters = counters_in(output)
        for kind in ("writes", "reads", "atomics") if btl == "verbs" else ("writes", "reads"):
            self.assertGreater(counters[kind], 0, kind)
        self.assertIn("rxe0", output)


class Quick(OnDevice):
    def test_part_of_the_suite_on_verbs(self) -> None:
        self.run_suite("verbs", QUICK_SUITES, "--reduced")

    def test_part_of_the_suite_on_ucx(self) -> None:
        self.run_suite("ucx", QUICK_SUITES, "--reduced")

    def test_a_read_only_origin_on_ucx_without_dc(self) -> None:
        output = self.run_on("ucx", ["env", "UCX_TLS=^dc", PROGRAMS / "rdma_scenarios", "read_only_origin", "0"])
        self.assertGreater(counters_in(output)["writes"], 0)

    def test_a_stopped_target_on_verbs(self) -> None:
        self.run_on("verbs", [PROGRAMS / "rdma_scenarios", "stopped_target", "0"])

    def test_a_stopped_target_on_ucx(self) -> None:
        self.run_on("ucx", [PROGRAMS / "rdma_scenarios", "stopped_target", "1"])

    def test_long_transfers_on_a_dynamic_window_use_rdma(self) -> None:
        for btl in ("verbs", "ucx"):
            with self.subTest(btl):
                counters = counters_in(self.run_on(btl, [PROGRAMS / "rdma_scenarios", "attached_region", "0"]))
                self.assertEqual((counters["writes"], counters["reads"]), (1, 1))


class Suite(OnDevice):
    def test_verbs(self) -> None:
        self.run_suite("verbs", "-Heavy*")

    def test_ucx(self) -> None:
        self.run_suite("ucx", "-Heavy*")

    def test_ofi(self) -> None:
        self.run_suite("ofi", "-Heavy*", "--reduced")

    def test_a_stopped_target_and_a_read_only_origin_on_ofi(self) -> None:
        self.run_on("ofi", [PROGRAMS / "rdma_scenarios", "stopped_target", "1"])
        self.run_on("ofi", [PROGRAMS / "rdma_scenarios", "read_only_origin", "0"])

    def test_mixed_routes_on_verbs(self) -> None:
        suites = f"{QUICK_SUITES}:Atomics*/allocate:Fence*/allocate"
        self.run_suite("verbs", suites, "--reduced", ranks=3, ranks_per_host=2)


class Addresses(OnDevice, test_addresses.AddressCase):
    def test_verbs(self) -> None:
        self.check(cpu_atomics=True, accelerated=False, rdma_btl="verbs", under=ON_DEVICE)

    def test_ofi(self) -> None:
        self.check(cpu_atomics=True, accelerated=False, rdma_btl="ofi", under=ON_DEVICE)

    def test_ucx_without_cpu_atomics(self) -> None:
        self.check(cpu_atomics=False, accelerated=False, rdma_btl="ucx", under=ON_DEVICE)


class Costs(OnDevice):
    ROUNDS = 20

    def assert_costs(self, scenario: str, **each_round: int) -> None:
        # The progress thread would send a part of a batch at each tick.
        few, more = (
            counters_in(
                self.run_on("verbs", [PROGRAMS / "rdma_scenarios", scenario, str(1 + extra)], progress_thread=0)
            )
            for extra in (0, self.ROUNDS)
        )
        extra = more - few
        if "completions" not in each_round:
            del extra["completions"]
        self.assertEqual(extra, {name: self.ROUNDS * count for name, count in each_round.items()})

    def test_put_and_flush(self) -> None:
        self.assert_costs("put", writes=1, completions=1)

    def test_long_put_and_flush(self) -> None:
        self.assert_costs("long_put", writes=1, completions=1)

    def test_get_and_flush(self) -> None:
        self.assert_costs("get", reads=1, completions=1)

    def test_accumulate_and_flush(self) -> None:
        self.assert_costs("accumulate", sends=1)

    def test_lock_put_unlock(self) -> None:
        self.assert_costs("lock_put_unlock", atomics=2, writes=1, completions=3)

    def test_a_hundred_puts_and_flush(self) -> None:
        self.assert_costs("many_puts", writes=4, sends=1)


class Registration(OnDevice):
    def test_windows_beyond_the_limit_use_messages_and_say_so_once(self) -> None:
        # Root may lock any amount, until it gives up that right.
        limited = ("prlimit", "--memlock=8000000", "setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock")
        output = self.run_on("verbs", [*limited, PROGRAMS / "rdma_scenarios", "beyond_the_limit", "0"])
        self.assertEqual(len(re.findall(r":0\] .*by messages instead of RDMA.*RLIMIT_MEMLOCK", output)), 1, output)
        self.assertEqual(counters_in(output)["writes"], 0)


class FailingSteps(OnDevice):
    def test_a_failing_registration_or_connection_gives_a_window_or_the_same_error(self) -> None:
        for btl, registers in (("verbs", "ibv_reg_mr"), ("ucx", "ucp_mem_map"), ("ofi", "new")):
            with self.subTest(btl):
                launcher = [*mpirun(farside(btl=btl, ranks_per_host=1), seconds=900), "-n", "2", *ON_DEVICE]
                output = self.output_of([*launcher, PROGRAMS / "failing_steps"])
                self.assertIn(f"failed {registers}\n", output)
                unharmed = self.output_of([*launcher, PROGRAMS / "failing_steps", "unharmed"])
                self.assertIn(unharmed, output, "something is left")
