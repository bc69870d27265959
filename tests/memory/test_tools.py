"""What valgrind, ASan and a debugger see of MPI_Alloc_mem and window memory."""

import resource
import shutil
import unittest
from pathlib import Path

from job_case import JobCase
from mpi_launch import BUILD

FAULTY = BUILD / "tests/memory/faulty_program"
MIB = 1 << 20


class Tools(JobCase):
    @unittest.skipUnless(shutil.which("valgrind"), "valgrind is not installed")
    def test_valgrind_finds_an_overflow(self) -> None:
        output = self.run_job(["-n", "1", "valgrind", "--undef-value-errors=no", FAULTY, "overflow"], {})
        self.assertRegex(output, r"Invalid write of size 1\n.* overflow ")

    def test_asan_finds_an_overflow(self) -> None:
        output = self.run_job(["-n", "1", f"{FAULTY}_with_asan", "overflow"], {}, fails=True)
        self.assertIn("heap-buffer-overflow", output)

    def test_a_core_file_holds_the_rank_s_live_memory(self) -> None:
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        if "/" in pattern or resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
            self.skipTest("core files do not go to the working directory here")
        dumping = ["prlimit", "--core=unlimited", "env", f"--chdir={self.scratch}"]
        self.run_job(["-n", "2", *dumping, FAULTY, "crash"], {}, fails=True)
        (file,) = self.scratch.iterdir()
        core = file.read_bytes()
        held = {letter for letter in "MSWFN" if letter.encode() * (MIB // 2) in core}
        self.assertEqual(held, set("MSW"), "its block and windows, and neither a freed nor a neighbour's window")
        self.assertLess(len(core), 128 * MIB)
