"""spin explores every interleaving of three ranks that lock two windows in order."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path


def explore(*definitions: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        model = str(Path(__file__).with_name("locks.pml"))
        command = ["spin", *(f"-D{name}" for name in definitions), "-run", "-O1", "-DSAFETY", "-w24", model]
        return subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True).stdout


@unittest.skipUnless(shutil.which("spin"), "spin is not installed")
class LockModel(unittest.TestCase):
    def test_locks_exclude_and_never_deadlock(self) -> None:
        reports = (explore(), explore("MEETINGS"))
        self.assertRegex(reports[0], r"unreached in proctype rank\s+\(0 of", "the model does not reach all its steps")
        for report in reports:
            self.assertIn("errors: 0", report)
            self.assertNotRegex(report, "depth too small|Search not completed")

    def test_the_model_fails_without_any_one_rule(self) -> None:
        self.assertIn("invalid end state (at", explore("LOCKS_AT_FIRST_USE"))
        self.assertIn("assertion violated", explore("SKIPS_RECALL"))
        for fault in ("NEVER_PASSES", "NEVER_LETS_GO"):
            self.assertIn("invalid end state (at", explore("MEETINGS", fault), fault)
