"""Where the ranks run."""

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

    def command(self, launcher: list[str], ranks: int, benchmark: list[str]) -> list[str]:
        """However many ranks there are, they share the two processors."""
        program = ["-n", str(ranks), *benchmark, "--cpus", f"{self.cpus[0]},{self.cpus[1]}"]
        if self.hosts == 1:
            return [*launcher, *program]
        return [str(TESTHOSTS), "2", *launcher, "-host", f"h1:{ranks // 2},h2:{ranks // 2}", *program]


def setting_title(hosts: int, window: str) -> str:
    return f"{window} window, {'one host' if hosts == 1 else 'two hosts'}"


def core_of(cpu: int) -> str:
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return siblings.read_text() if siblings.exists() else str(cpu)


def choose_cpus() -> tuple[int, int]:
    """Two processors that this process may use, on different cores if there are any."""
    allowed = sorted(os.sched_getaffinity(0))
    first = allowed[0]
    return first, next((cpu for cpu in allowed if core_of(cpu) != core_of(first)), allowed[-1])
