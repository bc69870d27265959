"""The default btl between test hosts: bad networks, few descriptors, and its ports. tests/network runs these."""

import re
import shlex
import sys

from job_case import JobCase
from mpi_launch import BUILD, IN_NAMESPACES, OMPI_INFO, TESTHOSTS, Parameters, Words, farside, mpirun

NETWORKS = BUILD / "tests/network/networks"
BAD_NETWORK = TESTHOSTS.with_name("bad-network")
CALL_NEW_PORTS = TESTHOSTS.parents[1] / "tests/network/call_new_ports.py"
PORT_RANGE = "/proc/sys/net/ipv4/ip_local_port_range"
NO_LIST: Parameters = {"btl_tcp_if_include": None}


def each_host(script: str) -> Words:
    """Runs the script on both hosts, with $i as their number, and then the rest of the command."""
    loop = 'for i in 1 2; do "$TESTHOSTS_SSH" h$i "set -e; i=$i; $0" || exit; done; exec "$@"'
    return ["sh", "-c", loop, script]


class TwoHosts(JobCase):
    def setUp(self) -> None:
        super().setUp()
        self.require(IN_NAMESPACES, "making test hosts")

    def run_between(self, program: Words, parameters: Parameters, *, ranks: int = 2, network: Words = ()) -> str:
        launcher = mpirun(parameters, device="eth0", seconds=90)
        slots = f"h1:{ranks // 2},h2:{ranks // 2}"
        ranks_on_hosts = ["--host", slots, "-n", str(ranks), "env", "-u", "UCX_NET_DEVICES"]
        output = self.output_of([TESTHOSTS, "2", *network, *launcher, *ranks_on_hosts, *program])
        # mpirun says this whenever its child is the faster of the two.
        return re.sub(r".*plm:\w+: Warning: setpgid.*\n", "", output)

    def sleeping_target(self) -> Words:
        (self.scratch / "reached").unlink(missing_ok=True)
        return [NETWORKS, "sleeping_target", self.scratch / "reached"]


class BadNetworks(TwoHosts):
    def test_a_sleeping_target_is_served_despite_a_flawed_interface(self) -> None:
        for flaw in ("docker", "filtered"):
            with self.subTest(flaw):
                self.assertEqual(self.run_between(self.sleeping_target(), {}, network=[BAD_NETWORK, flaw]), "")

    def test_also_without_a_list_of_interfaces(self) -> None:
        if "mca:pml:ucx:" not in self.output_of([OMPI_INFO, "--parsable"]):
            self.skipTest("this Open MPI has no pml/ucx")
        # Open MPI's own TCP btl would stumble. So UCX carries its messages, by a list that Farside does not read.
        (self.scratch / "ucx.conf").write_text("UCX_NET_DEVICES=eth0\n")
        parameters: Parameters = {
            "pml": "ucx",
            "pml_ucx_tls": "any",
            "pml_ucx_devices": "any",
            **NO_LIST,
            **farside(trace="windows"),
        }
        for flaw, interfaces in (("docker", "eth0 or docker0"), ("filtered", "eno1 or eth0")):
            with self.subTest(flaw):
                program: Words = ["env", f"UCX_CONFIG_DIR={self.scratch}", *self.sleeping_target()]
                output = self.run_between(program, parameters, ranks=4, network=[BAD_NETWORK, flaw])
                self.assertEqual(output.count(f"; tcp on {interfaces}, because"), 4, output)

    def test_an_excluded_interface_carries_nothing(self) -> None:
        second = "ip link add link eth0 name eth1 up type macvlan; ip address add 10.88.0.$i/24 dev eth1"
        cases: list[Parameters] = [{**NO_LIST, "btl_tcp_if_exclude": "lo,eth0"}, {"btl_tcp_if_include": "10.88.0.0/24"}]
        for lists in cases:
            with self.subTest(lists):
                parameters: Parameters = {**lists, **farside(trace="connect")}
                output = self.run_between([NETWORKS, "all_to_all"], parameters, network=each_host(second))
                self.assertEqual(re.findall(r"tcp connects .* at (.*)\.\d", output), ["10.88.0"] * 2, output)

    def test_over_ipv6(self) -> None:
        six = (
            "ip link add link eth0 name six up type macvlan; echo 0 >/proc/sys/net/ipv6/conf/six/disable_ipv6; "
            "ip address add fd00::$i/64 dev six nodad"
        )
        parameters = farside(device="six", trace="connect")
        output = self.run_between([NETWORKS, "all_to_all"], parameters, network=each_host(six))
        self.assertEqual(output.count(" at fd00::"), 2, output)

    def test_24_ranks_with_64_descriptors(self) -> None:
        program: Words = ["prlimit", "--nofile=64", NETWORKS, "all_to_all"]
        self.assertEqual(self.run_between(program, {}, ranks=24), "")

    def test_a_fallback_from_rdma_is_said_once(self) -> None:
        port = "/sys/class/infiniband/dead0/ports/1"
        device = (
            'mkdir "$TMPDIR/class"; cp -a /sys/class/net "$TMPDIR/class"; mount --bind "$TMPDIR/class" /sys/class; '
            f"mkdir -p {port}; echo 4: ACTIVE >{port}/state"
        )
        output = self.run_between([NETWORKS, "communicators"], {}, network=each_host(device))
        self.assertRegex(
            output,
            r"\A\[farside h1:0\] there is no RDMA between hosts: the btl is tcp, because the hosts have an RDMA "
            r"device; not ucx, because .*; not verbs, because .*; not ofi, because .*\n\Z",
        )


def firewall(verdict: str) -> Words:
    """Shuts the ports that Linux picks after INTO_THE_FIREWALL."""
    chain = "add table inet wall; add chain inet wall in { type filter hook input priority 0; }"
    rule = f"add rule inet wall in iifname eth0 tcp flags == syn tcp dport 40000-50000 {verdict}"
    return each_host(f"nft '{chain}; {rule}'; echo 30000 39999 >{PORT_RANGE}")


# The launcher has its ports by then, and Open MPI's TCP btl counts up from 1024.
INTO_THE_FIREWALL = ["sh", "-c", f'echo 40000 50000 >{PORT_RANGE}; exec "$@"', "sh"]
FALLBACK = r"\A\[farside h1:0\] ranks on other hosts are served only during MPI calls: .*; not tcp, because .*"


class Ports(TwoHosts):
    def test_each_port_turns_away_a_caller_without_the_token(self) -> None:
        call = f"exec {shlex.join([sys.executable, str(CALL_NEW_PORTS), str(self.scratch)])} $PPID"
        output = self.run_between([NETWORKS, "inspected", call], {})
        self.assertRegex(output, r"\A(turned away at tcp \d+\n){2}\Z")

    def test_open_mpis_range_of_ports_gets_through_a_firewall(self) -> None:
        ports = {"btl_tcp_port_min_v4": 2000, "btl_tcp_port_range_v4": 2}
        program: Words = [*INTO_THE_FIREWALL, *self.sleeping_target()]
        self.assertEqual(self.run_between(program, ports, network=firewall("drop")), "")

    def test_a_firewall_that_rejects_leaves_pml(self) -> None:
        program: Words = [*INTO_THE_FIREWALL, NETWORKS, "communicators"]
        output = self.run_between(program, {}, network=firewall("reject with tcp reset"))
        self.assertRegex(output, FALLBACK + r"Connection refused at 10.77.0.\d.*\n\Z")


class Outages(TwoHosts):
    def test_a_job_outlasts_an_outage(self) -> None:
        outage = shlex.join([str(BAD_NETWORK), "outage", "sh", "-c", "echo; sleep 20"])
        self.assertEqual(self.run_between([NETWORKS, "idle_through_outage", outage], {}, ranks=4), "")

    def test_a_firewall_that_drops_leaves_pml(self) -> None:
        output = self.run_between([*INTO_THE_FIREWALL, NETWORKS, "communicators"], {}, network=firewall("drop"))
        self.assertRegex(output, FALLBACK + r"it has not answered a probe for 10 s.*\n\Z")
