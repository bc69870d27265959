"""The benchmark's rows, and which of them may share a job."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from .glossary import CALLERS, CALLS
from .programs import output_of

# Their rows have programs of their own, in perf/callers.
LANGUAGES = ("fortran", "python")


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    ranks: int
    threads: int
    in_sweep: bool

    @property
    def is_floor(self) -> bool:
        return self.group == "floors" or self.group.endswith("-floor")

    @property
    def language(self) -> str | None:
        return self.group if self.group in LANGUAGES else None

    @property
    def is_huge(self) -> bool:
        return self.group == "huge"

    @property
    def telling_row(self) -> str:
        """The row that shows whether a peer stands a chance in this one."""
        return self.name.replace("huge-", "odd-").replace("-256MB", "-5MB")

    @property
    def oversubscribes(self) -> bool:
        return self.ranks > 2 or self.threads > 1


def list_rows(benchmark: Path, options: list[str], selection: list[str]) -> list[Row]:
    """Also has the benchmark check the options."""
    names = [each for name in selection for each in (CALLERS if name == "callers" else [name])]
    rows = [
        Row(language, f"{language}-{call}", 2, 1, in_sweep=False)
        for language in LANGUAGES
        for call in CALLS
        if language in names
    ]
    own = [name for name in names if name not in LANGUAGES]
    sweep = output_of(benchmark, "--list", "sweep").splitlines()
    for line in dict.fromkeys(output_of(benchmark, *options, "--list", *own).splitlines() if own else []):
        group, name, ranks, threads = line.split()
        rows.append(Row(group, name, int(ranks), int(threads), in_sweep=line in sweep))
    return rows


def split_into_jobs(rows: list[Row]) -> list[list[Row]]:
    """Launches are slow, so rows share one unless they need fresh processes. The huge rows come last."""
    jobs: dict[object, list[Row]] = defaultdict(list)
    # compute-no-window must run before any window has existed.
    for row in sorted(rows, key=lambda row: row.group != "progress"):
        if row.group == "growth":
            # Memory that an earlier row left behind would hide this row's.
            jobs[row].append(row)
        elif row.group in CALLERS:
            jobs[row.group].append(row)
        else:
            jobs[row.is_huge, row.is_floor, row.ranks, row.threads].append(row)
    return sorted(jobs.values(), key=lambda job: job[0].is_huge)
