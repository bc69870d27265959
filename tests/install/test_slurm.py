"""`farside-run --check` on test hosts that are a Slurm cluster."""

import os
import shlex
import shutil
import unittest

from job_case import JobCase
from mpi_launch import BUILD, IN_NAMESPACES, TESTHOSTS

CHECK = shlex.join([str(BUILD / "farside-run"), "--check"])
HAS_SLURM = all(shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in ("slurmctld", "slurmd", "srun"))
# Open MPI listens on the first of these ports, and Farside on the second.
PORTS = "OMPI_MCA_btl_tcp_port_min_v4=20000 OMPI_MCA_btl_tcp_port_range_v4=2"


def shut_out(host: int, caller: int) -> str:
    rules = (
        "add table inet cut; add chain inet cut in { type filter hook input priority 0; };"
        f"add rule inet cut in ip saddr 10.77.0.{caller} tcp dport 20001 reject with tcp reset"
    )
    return f"$TESTHOSTS_SSH h{host} \"nft '{rules}'\""


@unittest.skipUnless(HAS_SLURM, "slurmctld, slurmd or slurm-client is not installed")
class Slurm(JobCase):
    def on_cluster(self, hosts: int, script: str, *, fails: bool = False) -> str:
        self.require(IN_NAMESPACES, "making namespaces")
        cluster = [str(TESTHOSTS), str(hosts), str(TESTHOSTS.with_name("with-slurm"))]
        patient = ["timeout", "--kill-after=5", "120", "env", "OMPI_MCA_mpi_yield_when_idle=1"]
        return self.output_of([*patient, *cluster, "bash", "-ec", script], fails=fails)

    def test_srun_checks_the_routes_between_hosts(self) -> None:
        report = self.on_cluster(2, f"srun --mpi=pmix --label -N 2 --ntasks-per-node 2 {CHECK}")
        for rank in range(4):
            self.assertIn(f"{rank}: Rank {rank} on h{rank // 2 + 1}: ", report)
            self.assertRegex(report, f"{rank}: routes +2 mapped, 2 non-accelerated over tcp; tcp on eth0")
        self.assertEqual(report.count("other hosts    yes, 1 reached"), 2, report)

    def test_names_two_hosts_that_cannot_reach_each_other(self) -> None:
        script = f"{shut_out(2, 5)}; {shut_out(5, 2)}; {PORTS} srun --mpi=pmix -N 5 {CHECK}"
        report = self.on_cluster(5, script, fails=True)
        complaints = sorted(line.strip() for line in report.splitlines() if "cannot reach" in line)
        self.assertEqual(complaints, ["h2 cannot reach h5.", "h5 cannot reach h2."], report)

    def test_tasks_that_are_not_one_job_fail(self) -> None:
        report = self.on_cluster(2, f"srun --mpi=none -N 2 {CHECK}", fails=True)
        self.assertRegex(report, r"(?s)one MPI job +NO.*Try srun --mpi=pmix")

    def test_a_batch_script_and_a_lone_task_check_their_host(self) -> None:
        log = shlex.quote(str(self.scratch / "log"))
        batch = f"sbatch --wait -N 2 --output {log} --wrap {shlex.quote(CHECK)}; cat {log}"
        report = self.on_cluster(2, f"{batch}; srun --mpi=pmix -n 1 {CHECK}")
        self.assertEqual(report.count("btl shm        yes"), 2, report)
