"""Shareable memory costs a program what malloc's would, and obeys the same limits."""

import mmap
import os
import resource
from pathlib import Path

from job_case import JobCase
from mpi_launch import BUILD, Words, farside

MIB = 1 << 20
MADV_COLLAPSE = 25


def job(*words: str, ranks: int = 2, under: Words = ()) -> Words:
    return ["-n", str(ranks), *under, BUILD / "tests/memory/memory_scenarios", *words]


def kernel_collapses_shared_pages() -> bool:
    if "[never]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text():
        return False
    with mmap.mmap(-1, 8 * MIB) as memory:
        memory.write(bytes(8 * MIB))
        try:
            memory.madvise(MADV_COLLAPSE, 0, 0)
        except OSError:
            return False
    return True


class Habits(JobCase):
    def test_scratch_buffers_cause_no_page_faults(self) -> None:
        self.run_job(job("churn", ranks=1), {})

    def test_blocks_of_changing_sizes_do_not_pile_up(self) -> None:
        self.run_job(job("fragments", ranks=1), {})

    def test_a_small_window_takes_few_addresses(self) -> None:
        stock = int(self.run_job(job("virtual_size"), {"osc": "sm", "mca_base_component_path": "SYSTEM_DEFAULT"}))
        self.assertLess(int(self.run_job(job("virtual_size"), {})), stock + 256)

    def test_large_windows_stay_sparse_and_their_mappings_go(self) -> None:
        self.run_job(job("freed_windows"), {})

    def test_windows_are_zero_after_mlock(self) -> None:
        if os.geteuid() != 0 and 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] < 4 * MIB:
            self.skipTest("`ulimit -l` is too low")
        self.run_job(job("zero_after_mlock", ranks=1), {})

    def require_huge_pages(self) -> None:
        if not Path("/sys/kernel/mm/transparent_hugepage").exists() or not kernel_collapses_shared_pages():
            self.skipTest("needs transparent huge pages and Linux 6.1")

    def test_filled_memory_gets_huge_pages(self) -> None:
        self.require_huge_pages()
        self.run_job(job("huge_pages"), {})

    def test_a_fill_gets_pages_ahead_and_what_follows_stays_sparse(self) -> None:
        self.require_huge_pages()
        if reason := self.run_job(job("fill_ahead", ranks=1), {}):
            self.skipTest(reason)

    def test_a_forked_child(self) -> None:
        self.run_job(job("forked_child"), {})

    def test_system_copies_nothing(self) -> None:
        self.run_job(job("spawned_child", ranks=1), {})


class Limits(JobCase):
    def assert_refused(self, under: Words, mib: int, reason: str, blocks: int) -> None:
        output = self.run_job(job("one_large_request", str(mib), under=under), {})
        self.assertEqual((output.count("window refused"), output.count("block made")), (2, blocks), output)
        self.assertIn(reason, output)

    def test_address_space(self) -> None:
        limited = ["prlimit", f"--as={2048 * MIB}"]
        self.assertEqual(self.run_job(job("one_large_request", "1280", under=limited), {}).count(" made"), 4)
        self.assert_refused(limited, 2048, "`ulimit -v` is 2097152 KiB", blocks=1)
        self.assertEqual(self.run_job(job("parts_that_fit_alone", "1280", under=limited), {}), "")

    def test_file_size(self) -> None:
        # Open MPI 5's own shared memory must fit too.
        limited = ["env", f"OMPI_MCA_btl_sm_segment_size={4 * MIB}", "prlimit", f"--fsize={5 * MIB}"]
        output = self.run_job(job("many_windows", "6", under=limited), farside(trace="windows"))
        self.assertIn("create window of 2 ranks: 2 mapped", output)
        self.assert_refused(limited, 1200, "`ulimit -f` is 5120 KiB", blocks=2)

    def test_cgroup(self) -> None:
        # Files in place of the kernel's, since a test may not be allowed to make a cgroup.
        limits = f"echo {512 * MIB} >memory.max && echo 0 >memory.swap.max"
        script = f'mount -t tmpfs tmpfs /sys/fs/cgroup && (cd /sys/fs/cgroup && {limits}) && exec "$@"'
        limited = ["unshare", "--mount", "sh", "-c", script, "sh"]
        self.require(limited, "a private /sys/fs/cgroup")
        if "0::" not in Path("/proc/self/cgroup").read_text():
            self.skipTest("needs version 2 of cgroups")
        self.assert_refused(
            limited, 600, f"cgroup of rank 0 together ask for more than its memory limit of {512 * MIB}", 2
        )
