"""The outcomes of all rounds, and the figures drawn from them."""

import statistics
from collections import defaultdict
from collections.abc import Iterable

from .job import Outcome


class Results:
    """For one kind of window. A row that fails in any round has no time."""

    def __init__(self) -> None:
        self.samples: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.failures: dict[tuple[str, str], str] = {}

    def add(self, name: str, row: str, outcome: Outcome) -> None:
        if isinstance(outcome, str):
            self.failures[name, row] = outcome
        else:
            self.samples[name, row].append(outcome)

    def time(self, name: str, row: str) -> float | None:
        if (name, row) in self.failures or (name, row) not in self.samples:
            return None
        return statistics.median(self.samples[name, row])

    def best(self, names: Iterable[str], row: str) -> tuple[float, str] | None:
        return min(((time, name) for name in names if (time := self.time(name, row))), default=None)

    def speedup(self, name: str, others: Iterable[str], row: str) -> float | None:
        """How many times faster `name` is than the best of the others."""
        time, best = self.time(name, row), self.best(others, row)
        return best[0] / time if time and best else None
