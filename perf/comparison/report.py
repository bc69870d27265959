"""Tables for people."""

import statistics
from collections import defaultdict

from .catalogue import Row
from .implementations import FARSIDE, MACHINE, OPENSHMEM, peers_among
from .results import Results

ROW_WIDTH = 30
MOST_ROWS_NAMED = 6
WITHIN_NOISE = 0.9
BEST_PEER = "the best peer per row"


def format_time(nanoseconds: float) -> str:
    for unit, scale in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if nanoseconds >= scale:
            return f"{nanoseconds / scale:.2f} {unit}"
    return f"{nanoseconds:.1f} ns"


def cell(results: Results, name: str, row: str) -> str:
    time = results.time(name, row)
    return format_time(time) if time else results.failures.get((name, row), "-")


def ratio(base: float | None, value: float | None, *, digits: int = 1) -> str:
    return f"{value / base:.{digits}f}x" if base and value is not None else "-"


def print_line(label: str, cells: list[str]) -> None:
    print(f"{label:<{ROW_WIDTH}}" + "".join(f"{text:>14}" for text in cells))


def print_mean(results: Results, label: str, others: list[str], rows: list[str]) -> None:
    if speedups := [speedup for row in rows if (speedup := results.speedup(FARSIDE, others, row))]:
        mean = statistics.geometric_mean(speedups)
        print(f"geometric mean against {label:<22}{mean:8.2f}x over {len(speedups)} of {len(rows)} rows")


def print_means_by_peer(results: Results, peers: list[str], rows: list[str]) -> None:
    for peer in peers:
        print_mean(results, peer, [peer], rows)


def print_ratios(results: Results, names: list[str], rows: list[str]) -> None:
    peers = peers_among(names)
    print_line("", [FARSIDE, "best peer", "which", "speed-up"])
    for row in rows:
        best, speedup = results.best(peers, row), results.speedup(FARSIDE, peers, row)
        peer_cells = [format_time(best[0]), best[1]] if best else ["-", "-"]
        print_line(row, [cell(results, FARSIDE, row), *peer_cells, f"{speedup:.2f}x" if speedup else "-"])
    print_mean(results, BEST_PEER, peers, rows)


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
        print_line(label, [ratio(base, time, digits=3) for time, base in pairs])


def print_growth(results: Results, name: str, rows: list[str]) -> None:
    print_line(name, ["time at 1x", "at 10x", "ratio", "memory at 1x", "at 10x", "ratio"])
    for stem in dict.fromkeys(row.rpartition("-")[0] for row in rows):
        pair = [f"{stem}-1x", f"{stem}-10x"]
        times = [results.time(name, row) for row in pair]
        sizes = [results.resident_bytes(name, row) for row in pair]
        size_cells = ["-" if size is None else f"{size // 1024} KB" for size in sizes]
        print_line(stem, [*(cell(results, name, row) for row in pair), ratio(*times), *size_cells, ratio(*sizes)])


def print_failures(results: Results) -> None:
    rows_by_failure = defaultdict(list)
    for (name, row), failure in results.failures.items():
        if failure != "skipped":
            rows_by_failure[name, failure].append(row)
    for (name, failure), rows in rows_by_failure.items():
        more = f" and {len(rows) - MOST_ROWS_NAMED} more rows" if len(rows) > MOST_ROWS_NAMED else ""
        print(f"{name}: {failure}: {', '.join(rows[:MOST_ROWS_NAMED])}{more}")


def print_sweep_summary(results: Results, names: list[str], rows: list[str]) -> None:
    peers = peers_among(names)
    print_mean(results, BEST_PEER, peers, rows)
    print_means_by_peer(results, peers, rows)
    speedups = [(speedup, row) for row in rows if (speedup := results.speedup(FARSIDE, peers, row))]
    losses = sorted((speedup, row) for speedup, row in speedups if speedup < WITHIN_NOISE)
    print(f"below {WITHIN_NOISE}x:", ", ".join(f"{row} {speedup:.2f}x" for speedup, row in losses) or "none")


def print_group(results: Results, names: list[str], members: list[Row], all_times: bool) -> None:
    rows = [row.name for row in members]
    if members[0].is_floor:
        print_times(results, [MACHINE], rows)
    elif members[0].group == "progress":
        print_times(results, names, rows)
        print_progress_costs(results, names)
    elif members[0].group == "growth":
        for name in names:
            print_growth(results, name, rows)
    else:
        if all_times:
            print_times(results, names, rows)
        if FARSIDE in names or not all_times:
            print_ratios(results, names, rows)
            # The sweep's many groups share one list of means.
            if not members[0].in_sweep:
                print_means_by_peer(results, [*peers_among(names), OPENSHMEM], rows)


def print_report(title: str, results: Results, names: list[str], rows: list[Row], all_times: bool) -> None:
    for group in dict.fromkeys(row.group for row in rows):
        print(f"\n{group}: {title}")
        print_group(results, names, [row for row in rows if row.group == group], all_times)
    if (sweep := [row.name for row in rows if row.in_sweep]) and FARSIDE in names and len(names) > 1:
        print(f"\nall sweep rows: {title}")
        print_sweep_summary(results, names, sweep)
    print()
    print_failures(results)
