"""The published tables, as Markdown."""

import statistics
from collections.abc import Iterable

from .catalogue import Row
from .csv_file import Record
from .glossary import APPLICATION, BASELINE, CALLERS, CALLS, FLOORS, PROGRESS, SETTINGS
from .implementations import FARSIDE, MACHINE, OPENSHMEM, peers_among
from .results import Outcome, Results, Sample

LOSS = 0.95


def short_time(nanoseconds: float) -> str:
    for unit, scale in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= 0.9995 * scale:
            return f"{nanoseconds / scale:.3g} {unit}"
    return f"{nanoseconds:.3g} ns"


def short_ratio(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 0}f}x"


class Column:
    """The medians of one setting."""

    def __init__(self, records: list[Record], hosts: int, window: str) -> None:
        self.records = [record for record in records if (record.hosts, record.window) == (hosts, window)]
        self.results = Results()
        for record in self.records:
            outcome: Outcome = Sample(record.median_ns, None) if record.median_ns else record.status
            self.results.add(record.implementation, record.row, outcome)
        self.peers = peers_among(dict.fromkeys(record.implementation for record in self.records))

    def time(self, row: str, name: str = FARSIDE) -> str:
        time = self.results.time(name, row)
        return short_time(time) if time else self.results.failures.get((name, row), "").replace("skipped", "")

    def speedup(self, row: str, others: list[str] | None = None) -> float | None:
        return self.results.speedup(FARSIDE, others or self.peers, row)

    def cell(self, row: str, others: list[str] | None = None) -> str:
        speedup = self.speedup(row, others)
        return self.time(row) + (f", {short_ratio(speedup)}" if speedup else "")

    def beside_best_peer(self, row: str) -> str:
        best = self.results.best(self.peers, row)
        return self.time(row) + (f" ({short_time(best[0])})" if best else "")

    def mean(self, rows: Iterable[str], others: list[str] | None = None) -> str:
        speedups = [speedup for row in rows if (speedup := self.speedup(row, others))]
        return short_ratio(statistics.geometric_mean(speedups)) if speedups else ""

    def idle_window_cost(self) -> str:
        idle, none = (self.results.time(FARSIDE, row) for row in ("compute-idle-window", "compute-no-window"))
        return f"{idle / none - 1:+.1%}" if idle and none else ""

    def losses(self, rows: Iterable[str]) -> str:
        found = []
        for row in rows:
            if (speedup := self.speedup(row)) and speedup < LOSS and (best := self.results.best(self.peers, row)):
                found.append((speedup, f"`{row}` {short_ratio(speedup)} ({best[1]})"))
        return ", ".join(text for _, text in sorted(found)) or "none"

    def rounds(self, rows: Iterable[str]) -> str:
        counts = [record.rounds for record in self.records if record.implementation == FARSIDE and record.row in rows]
        return str(min(counts)) if counts else ""


def table(title: str, head: Iterable[str], lines: Iterable[list[str]]) -> str:
    names = list(head)
    rows = [names, ["---"] * len(names), *lines]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def tables(records: list[Record], sweep_rows: list[Row]) -> str:
    columns = [Column(records, *setting) for setting in SETTINGS]
    mapped, apart = columns[0], columns[-1]
    titles = list(SETTINGS.values())
    work = APPLICATION | BASELINE
    sweep = [row.name for row in sweep_rows]
    callers = [f"{caller}-{call}" for caller in CALLERS for call in CALLS]
    shmem = [row for row in work if mapped.results.time(OPENSHMEM, row)]
    suites: dict[str, Iterable[str]] = {
        f"Work as applications do it, {len(APPLICATION)} rows": APPLICATION,
        f"Warm loops with one origin, {len(BASELINE)} rows": BASELINE,
        f"The sweep of odd sizes, types, threads and ranks, {len(sweep)} rows": sweep,
    }
    means = [[label, *(column.mean(rows) for column in columns)] for label, rows in suites.items()]
    against_shmem = [column.mean(shmem, [OPENSHMEM]) for column in columns]
    means.append([f"Small and random operations against OpenSHMEM, {len(shmem)} rows", *against_shmem])
    groups = {row.group: [each.name for each in sweep_rows if each.group == row.group] for row in sweep_rows}

    parts = [
        table("Geometric means against the best peer for each row", ["", *titles], means),
        table(
            "Farside's time, and its speed-up over the best peer",
            ["Row", "Work", *titles],
            ([f"`{row}`", text, *(column.cell(row) for column in columns)] for row, text in work.items()),
        ),
        table(
            f"Rows below {LOSS}x, and the peer that wins them",
            ["", "Rows above, and other callers", "The sweep"],
            (
                [title, column.losses([*work, *callers]), column.losses(sweep) if column.rounds(sweep) else ""]
                for title, column in zip(titles, columns, strict=True)
            ),
        ),
        table(
            "Ranks that compute: Farside's time (the best peer's)",
            ["", *titles],
            [
                *([text, *(column.beside_best_peer(row) for column in columns)] for row, text in PROGRESS.items()),
                ["What an idle window adds to a compute loop", *(column.idle_window_cost() for column in columns)],
            ],
        ),
        table(
            "Other callers: 8 B and a flush on one host, allocate",
            ["", *CALLS.values()],
            ([text, *(mapped.cell(f"{caller}-{call}") for call in CALLS)] for caller, text in CALLERS.items()),
        ),
        table(
            "Floors",
            ["", "Time"],
            ([text, (apart if row.startswith("tcp") else mapped).time(row, MACHINE)] for row, text in FLOORS.items()),
        ),
        table(
            "OpenSHMEM on one host",
            ["Row", "OpenSHMEM", "Farside"],
            ([f"`{row}`", mapped.time(row, OPENSHMEM), mapped.cell(row, [OPENSHMEM])] for row in shmem),
        ),
        table(
            "The sweep by group",
            ["", *titles],
            ([group, *(column.mean(rows) for column in columns)] for group, rows in groups.items()),
        ),
        table(
            "Rounds",
            ["", *titles],
            ([label, *(column.rounds(rows) for column in columns)] for label, rows in suites.items()),
        ),
    ]
    return "\n".join(parts)
