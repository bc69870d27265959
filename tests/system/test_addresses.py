"""The base-address regression under mpirun: each rank computes the addresses that their owner holds."""

import re
from dataclasses import dataclass
from itertools import product

from job_case import PROGRAMS, JobCase
from mpi_launch import Words, farside

RANKS = 4
RANKS_PER_HOST = 2
# World ranks, in the order of the window's communicator.
PLACEMENTS = {"1": "0", "2": "01", "2+1": "012", "1+2": "023", "2+2": "0123", "round-robin": "0213"}
# In the order of ring.h.
KINDS = ("allocate", "allocate_shared", "create_private", "create_shareable", "dynamic")

WINDOW = re.compile(
    r"(?P<peers>(?:.* address of rank \d+ at rank .*\n)+)"
    r".* own address of rank \d+: state (?P<state>\S+) memory (?P<memory>\S+)\n"
    r"group (?P<group>\d+) kind (?P<kind>\d+) base (?P<base>\S+)\n"
)
PEER = re.compile(r"state (\S+) memory (\S+) route (\S+)")


@dataclass(frozen=True)
class View:
    """What one rank says of one window."""

    state: str
    memory: str
    base: str
    peers: list[tuple[str, str, str]]


def expected_route(kind: str, origin: int, target: int, *, cpu_atomics: bool, accelerated: bool, rdma: bool) -> str:
    if origin == target or kind == "allocate_shared":
        return "mapped"
    if origin // RANKS_PER_HOST != target // RANKS_PER_HOST:
        return "accelerated" if rdma else "non-accelerated"
    if not cpu_atomics:
        return "accelerated" if accelerated else "non-accelerated"
    return "mapped" if kind in ("allocate", "create_shareable") else "cross-memory"


class AddressCase(JobCase):
    has_real_hosts = False

    def read_views(self) -> dict[tuple[str, str, int], View]:
        return {
            (found["group"], KINDS[int(found["kind"])], rank): View(
                found["state"], found["memory"], found["base"], PEER.findall(found["peers"])
            )
            for rank in range(RANKS)
            for found in WINDOW.finditer((self.scratch / str(rank)).read_text())
        }

    def check(self, *, cpu_atomics: bool, accelerated: bool, rdma_btl: str = "", under: Words = ()) -> None:
        """`accelerated` is about the btl within a host, and `rdma_btl` about the one between hosts."""
        parameters = farside(
            trace="addresses",
            ranks_per_host=RANKS_PER_HOST,
            cpu_atomics=int(cpu_atomics),
            cross_memory=int(accelerated),
            btl=rdma_btl or ("tcp" if cpu_atomics == accelerated else "pml"),
        )
        program = ["-n", str(RANKS), *under, str(PROGRAMS / "addresses"), str(self.scratch), *PLACEMENTS.values()]
        output = self.run_job(program, parameters)
        if accelerated and not cpu_atomics and "cross-memory calls are refused" in output:
            self.skipTest("cross-memory calls are refused here, so no btl is accelerated")

        views = self.read_views()
        for (placement, group), kind in product(PLACEMENTS.items(), KINDS):
            if self.has_real_hosts and kind == "allocate_shared" and group not in ("0", "01"):
                continue
            members = {rank: views[group, kind, rank] for rank in map(int, group)}
            for origin, view in members.items():
                with self.subTest(placement=placement, kind=kind, origin=origin):
                    self.assertNotEqual(view.state, "0x0")
                    self.assertEqual(view.memory, "0x0" if kind == "dynamic" else view.base)
                    owned = [
                        (
                            owner.state,
                            owner.memory,
                            expected_route(
                                kind,
                                origin,
                                target,
                                cpu_atomics=cpu_atomics,
                                accelerated=accelerated,
                                rdma=bool(rdma_btl),
                            ),
                        )
                        for target, owner in members.items()
                    ]
                    self.assertEqual(view.peers, owned)


class Addresses(AddressCase):
    def test_cpu_atomics_on_an_accelerated_btl(self) -> None:
        self.check(cpu_atomics=True, accelerated=True)

    def test_cpu_atomics_on_a_non_accelerated_btl(self) -> None:
        self.check(cpu_atomics=True, accelerated=False)

    def test_no_cpu_atomics_on_an_accelerated_btl(self) -> None:
        self.check(cpu_atomics=False, accelerated=True)

    def test_no_cpu_atomics_on_a_non_accelerated_btl(self) -> None:
        self.check(cpu_atomics=False, accelerated=False)
