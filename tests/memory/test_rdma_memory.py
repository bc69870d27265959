"""Registration caches hear of every change of pages. scripts/test-rdma runs these on its Soft-RoCE device."""

import os

from job_case import JobCase
from mpi_launch import BUILD, Parameters, farside, mpirun

# UCX needs these on Soft-RoCE.
ON_DEVICE = ("env", "UCX_NET_DEVICES=rxe0:1", "UCX_TLS=rc_verbs,ud_verbs", "UCX_UD_VERBS_ETH_DGID_CHECK=n")


class ReusedMemory(JobCase):
    def check(self, way: str, parameters: Parameters) -> None:
        if not os.environ.get("RDMA_GUEST"):
            self.skipTest("needs the Soft-RoCE device of scripts/rdma-guest")
        program = BUILD / "tests/memory/reused_memory"
        self.output_of([*mpirun(parameters, seconds=300), "-n", "2", *ON_DEVICE, program, way])

    def test_sends_on_pml_ucx(self) -> None:
        self.check("send", {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"})

    def test_puts_on_verbs(self) -> None:
        self.check("put", farside(btl="verbs", ranks_per_host=1))

    def test_puts_on_ucx(self) -> None:
        self.check("put", farside(btl="ucx", ranks_per_host=1))
