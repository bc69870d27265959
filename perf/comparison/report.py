"""Tables for people, and CSV for programs."""

import csv
import statistics
from collections import defaultdict
from typing import TextIO

from .implementations import FARSIDE
from .results import Results

MACHINE = "machine"
ROW_WIDTH = 22
MOST_ROWS_NAMED = 6


def format_time(nanoseconds: float) -> str:
    for unit, scale in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if nanoseconds >= scale:
            return f"{nanoseconds / scale:.2f} {unit}"
    return f"{nanoseconds:.1f} ns"


def cell(results: Results, name: str, row: str) -> str:
    time = results.time(name, row)
    return format_time(time) if time else results.failures.get((name, row), "-")


def print_line(label: str, cells: list[str]) -> None:
    print(f"{label:<{ROW_WIDTH}}" + "".join(f"{text:>14}" for text in cells))


def print_means(results: Results, peers: list[str], rows: list[str]) -> None:
    for label, others in [("the best peer per row", peers), *((peer, [peer]) for peer in peers)]:
        if speedups := [speedup for row in rows if (speedup := results.speedup(FARSIDE, others, row))]:
            mean = statistics.geometric_mean(speedups)
            print(f"geometric mean against {label:<22}{mean:8.2f}x over {len(speedups)} of {len(rows)} rows")


def print_ratios(results: Results, names: list[str], rows: list[str]) -> None:
    peers = [name for name in names if name != FARSIDE]
    print_line("", [FARSIDE, "best peer", "which", "speed-up"])
    for row in rows:
        best, speedup = results.best(peers, row), results.speedup(FARSIDE, peers, row)
        peer_cells = [format_time(best[0]), best[1]] if best else ["-", "-"]
        print_line(row, [cell(results, FARSIDE, row), *peer_cells, f"{speedup:.2f}x" if speedup else "-"])
    print_means(results, peers, rows)


def print_times(results: Results, names: list[str], rows: list[str]) -> None:
    print_line("", names)
    for row in rows:
        print_line(row, [cell(results, name, row) for name in names])


def print_progress_costs(results: Results, names: list[str]) -> None:
    for label, row, reference in (
        ("idle window / none", "compute-idle-window", "compute-no-window"),
        ("busy target / idle", "fetch-add-busy-target", "fetch-add-idle-target"),
    ):
        pairs = [(results.time(name, row), results.time(name, reference)) for name in names]
        print_line(label, [f"{time / base:.3f}x" if time and base else "-" for time, base in pairs])


def print_failures(results: Results) -> None:
    rows_by_failure = defaultdict(list)
    for (name, row), failure in results.failures.items():
        if failure != "skipped":
            rows_by_failure[name, failure].append(row)
    for (name, failure), rows in rows_by_failure.items():
        more = f" and {len(rows) - MOST_ROWS_NAMED} more rows" if len(rows) > MOST_ROWS_NAMED else ""
        print(f"{name}: {failure}: {', '.join(rows[:MOST_ROWS_NAMED])}{more}")


def print_report(title: str, results: Results, names: list[str], groups: dict[str, list[str]], all_times: bool) -> None:
    for group, rows in groups.items():
        print(f"\n{group}: {title}")
        if group == "floors":
            print_times(results, [MACHINE], rows)
        elif group == "progress":
            print_times(results, names, rows)
            print_progress_costs(results, names)
        else:
            if all_times:
                print_times(results, names, rows)
            if FARSIDE in names or not all_times:
                print_ratios(results, names, rows)
    print()
    print_failures(results)


def write_csv(file: TextIO, hosts: int, results_by_window: dict[str, Results]) -> None:
    writer = csv.writer(file)
    writer.writerow(["hosts", "window", "implementation", "row", "status", "median_ns", "min_ns", "max_ns"])
    for window, results in results_by_window.items():
        for key, samples in results.samples.items():
            if time := results.time(*key):
                writer.writerow([hosts, window, *key, "ok", time, min(samples), max(samples)])
        for key, failure in results.failures.items():
            writer.writerow([hosts, window, *key, failure, "", "", ""])
