"""Results as CSV."""

import csv
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from .implementations import FARSIDE
from .programs import SetupError
from .results import Results

OK = "ok"


@dataclass(frozen=True)
class Record:
    """A line of the file. Without a time, the status says why."""

    hosts: int
    window: str
    implementation: str
    row: str
    status: str
    median_ns: float | None = None
    min_ns: float | None = None
    max_ns: float | None = None
    resident_bytes: float | None = None
    # Of the size sweeps.
    operation: str = ""
    rounds: int = 0


def records_of(results: Results, hosts: int, window: str, operation: str) -> list[Record]:
    records = []
    for key in results.samples:
        if times := [sample.nanoseconds for sample in results.valid_samples(*key)]:
            figures = results.time(*key), min(times), max(times), results.resident_bytes(*key)
            records.append(Record(hosts, window, *key, OK, *figures, operation, len(times)))
    failures = results.failures.items()
    return records + [Record(hosts, window, *key, failure, operation=operation) for key, failure in failures]


def write_records(path: Path, records: list[Record]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Record))
        writer.writerows(astuple(record) for record in records)


def read_records(path: Path) -> list[Record]:
    records = []
    try:
        _, *lines = csv.reader(path.read_text().splitlines())
        for hosts, window, implementation, row, status, *numbers, operation, rounds in lines:
            median, least, most, resident = (float(number) if number else None for number in numbers)
            figures = median, least, most, resident
            records.append(Record(int(hosts), window, implementation, row, status, *figures, operation, int(rounds)))
    except ValueError as error:
        raise SetupError(f"{path} is not a file of results: {error}") from error
    if not records:
        raise SetupError(f"{path} holds no results")
    return records


def farside_passed(records: list[Record]) -> bool:
    return all(record.status == OK for record in records if record.implementation == FARSIDE)
