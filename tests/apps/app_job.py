"""Runs one application, and judges how it ended."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from app_cases import COMPILED, Case
from mpi_launch import HUNG, Words

# A threaded BLAS would take the other ranks' cores.
ENVIRONMENT = {"OMP_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Outcome:
    complaint: str | None
    seconds: float
    output: str
    errors: str
    log: Path


def run_case(case: Case, label: str, command: Words, environment: Mapping[str, str]) -> Outcome:
    """Runs in an empty directory, because NWChem restarts from the files that it finds."""
    settings = {**ENVIRONMENT, **environment, **case.environment}
    with tempfile.TemporaryDirectory() as scratch:
        start = time.monotonic()
        ended = subprocess.run(
            command,
            cwd=scratch,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        seconds = time.monotonic() - start

    log = COMPILED / "logs" / f"{case.name}.{label}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    typed = shlex.join(["env", *(f"{name}={value}" for name, value in settings.items()), *map(str, command)])
    log.write_text(f"$ {typed}\n{ended.stdout}{ended.stderr}")

    if ended.returncode == HUNG:
        complaint: str | None = "timed out"
    else:
        complaint = f"exit status {ended.returncode}" if ended.returncode else case.result.complaint(ended.stdout)
    return Outcome(complaint, seconds, ended.stdout, ended.stderr, log)
