"""spin explores every interleaving of the ring's two writers and its reader."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path


def explore(*definitions: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["spin", *definitions, "-run", "-O0", str(Path(__file__).with_name("ring.pml"))]
        return subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=True).stdout


@unittest.skipUnless(shutil.which("spin"), "spin is not installed")
class RingModel(unittest.TestCase):
    def test_each_frame_arrives_once_whole_and_in_order(self) -> None:
        report = explore()
        self.assertIn("errors: 0", report)
        self.assertNotRegex(report, "depth too small|Search not completed")

    def test_the_model_fails_without_any_precaution(self) -> None:
        for fault in ("IGNORES_READER", "KEEPS_OLD_DATA", "SHARES_NO_LOCK"):
            self.assertIn("errors: 1", explore(f"-D{fault}"), fault)
