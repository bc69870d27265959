"""Where the two ranks run."""

import os
from dataclasses import dataclass
from pathlib import Path

TESTHOSTS = Path(__file__).resolve().parents[2] / "scripts" / "testhosts"


@dataclass(frozen=True)
class Placement:
    hosts: int
    cpus: tuple[int, int]

    @property
    def shares_a_cpu(self) -> bool:
        return self.cpus[0] == self.cpus[1]

    def command(self, launcher: list[str], benchmark: list[str]) -> list[str]:
        ranks = ["-n", "2", *benchmark, "--cpus", f"{self.cpus[0]},{self.cpus[1]}"]
        if self.hosts == 1:
            return [*launcher, *ranks]
        return [str(TESTHOSTS), "2", *launcher, "-host", "h1,h2", *ranks]


def core_of(cpu: int) -> str:
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text() if siblings.exists() else str(cpu)


def choose_cpus() -> tuple[int, int]:
    """Two processors that this process may use, on different cores if there are any."""
    allowed = sorted(os.sched_getaffinity(0))
    first = allowed[0]
    return first, next((cpu for cpu in allowed if core_of(cpu) != core_of(first)), allowed[-1])
