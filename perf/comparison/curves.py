"""Time against size, drawn from the records of the size sweeps."""

from dataclasses import dataclass

from .csv_file import Record
from .implementations import MACHINE, peers_among

SWEEPS = ["latency", "bandwidth"]
# Every other size of the benchmark's sweeps, by the name that it has there.
SIZES = {
    f"{number}{unit}": number * scale
    for unit, scale, numbers in (("B", 1, (8, 32, 128, 512)), ("KB", 2**10, (2, 8, 32, 128, 512)), ("MB", 2**20, (2,)))
    for number in numbers
}

# Nanoseconds for each operation, by its bytes.
Curve = dict[int, float]


def floor_group(sweep: str, hosts: int) -> str:
    return f"{sweep}-{'memcpy' if hosts == 1 else 'tcp'}-floor"


def curve_of(records: list[Record], implementation: str, group: str) -> Curve:
    times = {record.row: record.median_ns for record in records if record.implementation == implementation}
    return {size: time for name, size in SIZES.items() if (time := times.get(f"{group}-{name}"))}


@dataclass(frozen=True)
class Curves:
    """Of one sweep, operation, window and number of hosts."""

    by_implementation: dict[str, Curve]
    floor: Curve

    @staticmethod
    def select(records: list[Record], hosts: int, window: str, operation: str, sweep: str) -> "Curves":
        on_hosts = [record for record in records if record.hosts == hosts]
        chosen = [record for record in on_hosts if (record.window, record.operation) == (window, operation)]
        names = dict.fromkeys(record.implementation for record in chosen)
        return Curves(
            {name: curve for name in names if (curve := curve_of(chosen, name, sweep))},
            curve_of(on_hosts, MACHINE, floor_group(sweep, hosts)),
        )

    def best_peer_at_each_size(self) -> Curve:
        peers = [self.by_implementation[name] for name in peers_among(self.by_implementation)]
        times = {size: [curve[size] for curve in peers if size in curve] for size in SIZES.values()}
        return {size: min(candidates) for size, candidates in times.items() if candidates}
