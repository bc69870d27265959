"""The outcomes of all rounds, and the figures drawn from them."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    nanoseconds: float
    resident_bytes: int | None


# Or the words that say why there is none.
Outcome = Sample | str


class Results:
    """For one kind of window. A row that fails in any round has no time."""

    def __init__(self) -> None:
        self.samples: dict[tuple[str, str], list[Sample]] = defaultdict(list)
        self.failures: dict[tuple[str, str], str] = {}

    def add(self, name: str, row: str, outcome: Outcome) -> None:
        if isinstance(outcome, str):
            self.failures[name, row] = outcome
        else:
            self.samples[name, row].append(outcome)

    def valid_samples(self, name: str, row: str) -> list[Sample]:
        return [] if (name, row) in self.failures else self.samples.get((name, row), [])

    def time(self, name: str, row: str) -> float | None:
        times = [sample.nanoseconds for sample in self.valid_samples(name, row)]
        return statistics.median(times) if times else None

    def resident_bytes(self, name: str, row: str) -> int | None:
        sizes = [sample.resident_bytes for sample in self.valid_samples(name, row) if sample.resident_bytes is not None]
        return statistics.median_low(sizes) if sizes else None

    def best(self, names: Iterable[str], row: str) -> tuple[float, str] | None:
        return min(((time, name) for name in names if (time := self.time(name, row))), default=None)

    def speedup(self, name: str, others: Iterable[str], row: str) -> float | None:
        """How many times faster `name` is than the best of the others."""
        time, best = self.time(name, row), self.best(others, row)
        return best[0] / time if time and best else None
