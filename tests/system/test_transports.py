"""The choice of btl between hosts, with and without UCX."""

from job_case import JobCase, needs_ucx, scenario, setting_on_rank
from mpi_launch import IN_NAMESPACES, IS_OPEN_MPI_5, OMPI_INFO, Words, farside, mpirun

APART = farside(ranks_per_host=1, trace="windows")
# Debian's Open MPI 5 is itself linked with UCX, so there the library loads but gets no transport.
NO_UCX = "UCX cannot start" if IS_OPEN_MPI_5 else "cannot load UCX"
LANE = "for messages over a TCP lane"
UCX_PORTS = "20000-20099"


@needs_ucx
class Transports(JobCase):
    def ranks_without_ucx(self) -> dict[str, Words]:
        (self.scratch / "libucp.so.0").write_text("not a library")
        broken = "UCX_TLS=none" if IS_OPEN_MPI_5 else f"LD_LIBRARY_PATH={self.scratch}"
        return {
            "on rank 0": scenario("ring", under=["env", broken]),
            "on rank 1": scenario("ring", under=setting_on_rank(1, broken)),
        }

    def assert_both_ranks_use(self, btl: str, output: str) -> None:
        self.assertEqual(output.count(f"allocate window of 2 ranks: 1 mapped, 1 non-accelerated over {btl}"), 2, output)

    def test_ucx_is_the_default(self) -> None:
        self.assert_both_ranks_use("ucx", self.run_job(scenario("ring"), APART))

    def test_busy_peers_get_a_tcp_lane_unless_that_is_turned_off(self) -> None:
        for tcp_lanes, expected in ((1, 2), (0, 0)):
            with self.subTest(tcp_lanes):
                ranks = scenario("many_rings", under=["env", "UCX_TLS=tcp"])
                output = self.run_job(ranks, farside(ranks_per_host=1, trace="connect", tcp_lanes=tcp_lanes))
                self.assertEqual(output.count(LANE), expected, output)

    def rings_over_ipv6(self, firewall: str) -> str:
        """UCX alone uses IPv6 here, on its own ports and a device that leads nowhere."""
        self.require(IN_NAMESPACES, "making test hosts")
        network = (
            "set -e; ip link set lo up; ip link add six up type veth peer name other; ip link set other up; "
            "ip address add fd00::1/64 dev six nodad; mount -t sysfs sysfs /sys; "
            'nft "$0"; "$@"; nft list ruleset'
        )
        rules = f"add table ip6 wall; add chain ip6 wall in {{ type filter hook input priority 0; }}; {firewall}"
        ucx = ["env", "UCX_TLS=tcp", "UCX_NET_DEVICES=six", f"UCX_TCP_PORT_RANGE={UCX_PORTS}"]
        launcher = mpirun(farside(ranks_per_host=1, btl="ucx", trace="connect"))
        return self.output_of([*IN_NAMESPACES, "sh", "-c", network, rules, *launcher, *scenario("many_rings", 2, ucx)])

    def test_a_tcp_lane_opens_over_ipv6(self) -> None:
        output = self.rings_over_ipv6(firewall="")
        self.assertEqual(output.count(LANE), 2, output)

    def test_ucx_goes_on_if_a_firewall_stops_the_lane(self) -> None:
        for verdict in ("drop", "reject with tcp reset"):
            with self.subTest(verdict):
                rule = f"add rule ip6 wall in tcp flags == syn tcp dport != {UCX_PORTS} counter {verdict}"
                output = self.rings_over_ipv6(firewall=rule)
                self.assertRegex(output, "counter packets [1-9]")
                self.assertNotIn(LANE, output)

    def test_several_frames_as_the_first_contact(self) -> None:
        self.run_job(scenario("first_contact", 6), farside(ranks_per_host=1, btl="ucx"))

    def test_a_large_uniform_window_reaches_other_hosts_without_their_records(self) -> None:
        self.run_job(scenario("ring", 18), farside(ranks_per_host=5))

    def test_all_fall_back_to_pml_if_any_rank_lacks_ucx(self) -> None:
        for culprit, ranks in self.ranks_without_ucx().items():
            with self.subTest(culprit):
                output = self.run_job(ranks, APART)
                self.assert_both_ranks_use(f"pml; not ucx, because {culprit}: {NO_UCX}", output)

    def test_demanding_a_missing_ucx_is_an_error(self) -> None:
        for culprit, ranks in self.ranks_without_ucx().items():
            with self.subTest(culprit):
                output = self.run_job(ranks, {**APART, **farside(btl="ucx")}, fails=True)
                self.assertIn(f"cannot create a window: {culprit}: {NO_UCX}", output)

    def test_coexists_with_pml_ucx(self) -> None:
        if "mca:pml:ucx:" not in self.output_of([OMPI_INFO, "--parsable"]):
            self.skipTest("this Open MPI has no pml/ucx")
        host = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
        for btl in ("ucx", "pml"):
            with self.subTest(btl):
                self.assert_both_ranks_use(btl, self.run_job(scenario("ring"), {**host, **APART, **farside(btl=btl)}))
