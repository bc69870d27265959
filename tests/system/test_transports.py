"""The choice of btl, between ranks that one host keeps apart."""

from job_case import JobCase, needs_ucx, scenario, setting_on_rank
from mpi_launch import IS_OPEN_MPI_5, OMPI_INFO, farside

APART = farside(ranks_per_host=1, trace="windows")


class Transports(JobCase):
    def assert_both_ranks_use(self, btl: str, output: str) -> None:
        self.assertEqual(output.count(f"allocate window of 2 ranks: 1 mapped, 1 non-accelerated over {btl}"), 2, output)

    def require_component(self, name: str) -> None:
        if f"mca:{name}:" not in self.output_of([OMPI_INFO, "--parsable"]):
            self.skipTest(f"this Open MPI has no {name}")

    def test_tcp_is_the_default(self) -> None:
        self.assert_both_ranks_use("tcp; tcp on lo, because ", self.run_job(scenario("ring"), APART))

    def test_without_tcp_lanes_pml_is_the_default(self) -> None:
        output = self.run_job(scenario("ring"), {**APART, **farside(tcp_lanes=0)})
        self.assert_both_ranks_use("pml", output)
        self.assertIn("not tcp, because osc_farside_tcp_lanes is off", output)
        self.assertNotIn("served only", output)

    def test_several_frames_as_the_first_contact(self) -> None:
        self.run_job(scenario("first_contact", 6), farside(ranks_per_host=1))

    def test_a_large_uniform_window_reaches_other_hosts_without_their_records(self) -> None:
        self.run_job(scenario("ring", 18), farside(ranks_per_host=5))

    def test_all_fall_back_to_pml_if_any_rank_lacks_tcp(self) -> None:
        output = self.run_job(scenario("ring", under=setting_on_rank(1, "OMPI_MCA_btl_tcp_if_include=none0")), APART)
        self.assert_both_ranks_use("pml", output)
        self.assertIn('not tcp, because on rank 1: btl_tcp_if_include "none0" leaves no interface', output)
        self.assertEqual(output.count("served only during MPI calls"), 1, output)

    def test_a_device_that_is_not_there_is_an_error(self) -> None:
        ranks = scenario("ring", under=setting_on_rank(1, "OMPI_MCA_osc_farside_device=none0"))
        output = self.run_job(ranks, APART, fails=True)
        self.assertRegex(output, 'cannot create a window: .* on rank 1: osc_farside_device "none0" leaves no interface')

    def test_tcp_is_taken_only_if_open_mpi_may_have_nothing_better(self) -> None:
        self.require_component("mtl:ofi")
        for providers, choice in (
            ("tcp;ofi_rxm", "tcp; tcp on lo"),
            ("tcp;ofi_rxm,gni", "pml; pml, because the hosts have a provider"),
        ):
            with self.subTest(providers):
                host = {"pml": "cm", "mtl": "ofi", "mtl_ofi_provider_include": providers}
                output = self.run_job(scenario("ring", under=["env", "FI_TCP_IFACE=lo"]), {**host, **APART})
                self.assert_both_ranks_use(choice, output)

    @needs_ucx
    def test_several_frames_as_the_first_contact_on_ucx(self) -> None:
        self.run_job(scenario("first_contact", 6), farside(ranks_per_host=1, btl="ucx"))

    @needs_ucx
    def test_demanding_a_missing_ucx_is_an_error(self) -> None:
        (self.scratch / "libucp.so.0").write_text("not a library")
        # Debian's Open MPI 5 is itself linked with UCX, so there the library loads but gets no transport.
        broken = "UCX_TLS=none" if IS_OPEN_MPI_5 else f"LD_LIBRARY_PATH={self.scratch}"
        ranks = scenario("ring", under=setting_on_rank(1, broken))
        output = self.run_job(ranks, {**APART, **farside(btl="ucx")}, fails=True)
        self.assertRegex(output, "cannot create a window: on rank 1: .*UCX")

    @needs_ucx
    def test_coexists_with_pml_ucx(self) -> None:
        self.require_component("pml:ucx")
        host = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
        for named, btl in (("auto", "tcp"), ("ucx", "ucx"), ("pml", "pml")):
            with self.subTest(named):
                output = self.run_job(scenario("ring"), {**host, **APART, **farside(btl=named)})
                self.assert_both_ranks_use(btl, output)
