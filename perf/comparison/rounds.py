"""Runs rows on all implementations in interleaved rounds, so that a change in the machine's speed touches all alike."""

import copy
import itertools
import subprocess
import sys
from argparse import Namespace
from dataclasses import replace
from typing import TextIO

from .catalogue import Row, list_rows, split_into_jobs
from .csv_file import OK, Record, read_records, records_of
from .implementations import FARSIDE, OPENSHMEM, Implementation, choose_implementations, peers_among
from .job import Runner
from .placement import Placement, choose_cpus, setting_title
from .programs import caller_in, own_benchmark
from .results import Results
from .status import Status

# A peer that is this many times slower than another will not be the best, however the rounds vary.
OUTCLASSED = 2.5
# Cores have moved if a cache line's round trip between them has changed by this factor.
MOVED = 1.6
MOST_TRIES_PER_ROUND = 6

Job = tuple[Implementation, list[Row]]


class Comparison:
    """The implementations on so many hosts. The arguments are those of command_line.common_parser."""

    def __init__(self, arguments: Namespace, hosts: int, status: Status, log: TextIO) -> None:
        self.arguments = arguments
        self.status = status
        self.log = log
        self.placement = Placement(hosts, choose_cpus())
        if self.placement.shares_a_cpu:
            print("Both ranks share one processor, so these times say little.", file=sys.stderr)
            arguments.steady = False
        self.implementations, self.machine = choose_implementations(arguments, self.placement)
        self.names = [implementation.name for implementation in self.implementations]
        self.earlier = [record for path in arguments.skip_failures_in for record in read_records(path)]

    def jobs_for(self, rows: list[Row], window: str) -> list[Job]:
        """The rows are those of one launch."""
        if rows[0].is_floor:
            return [(self.machine, rows)]
        build = self.arguments.build
        if language := rows[0].language:
            # These callers know one kind of window, and are built for one Open MPI.
            able = [each for each in self.implementations if each.benchmark == own_benchmark(build)]
            program = caller_in(language, build)
            return [(replace(each, benchmark=program), rows) for each in able if window == "allocate"]
        return [(each, [row for row in rows if each.can_run(row.name, window)]) for each in self.implementations]

    def core_distance(self) -> int:
        cpus = ",".join(map(str, self.placement.cpus))
        return int(subprocess.check_output([own_benchmark(self.arguments.build), "--distance", "--cpus", cpus]))


class Series:
    """The rounds of some rows on one kind of window, and their results so far."""

    def __init__(
        self, comparison: Comparison, window: str, selection: list[str], operation: str = "put", sync: str = "flush"
    ) -> None:
        self.comparison = comparison
        self.arguments = comparison.arguments
        self.window = window
        self.operation = operation
        self.title = setting_title(comparison.placement.hosts, window)
        options = ["--seconds", str(self.arguments.seconds), "--operation", operation, "--sync", sync]
        self.rows = list_rows(own_benchmark(self.arguments.build), options, selection)
        self.runner = Runner(comparison.placement, options, self.timeout, comparison.log)
        self.jobs = [job for rows in split_into_jobs(self.rows) for job in comparison.jobs_for(rows, window)]
        self.results = self.known_failures()
        self.rounds = 0

    def records(self) -> list[Record]:
        return records_of(self.results, self.comparison.placement.hosts, self.window, self.operation)

    def add_round(self) -> None:
        self.rounds += 1
        for tries_left in reversed(range(MOST_TRIES_PER_ROUND)):
            if self.try_round(may_give_up=tries_left > 0):
                break
        self.comparison.status.end_stage()

    def try_round(self, may_give_up: bool) -> bool:
        """Returns False, and adds no times, if it gives up because the cores have moved."""
        status, title = self.comparison.status, f"{self.title}, round {self.rounds}"
        total = max(1, sum(len(rows) for _, rows in self.jobs))
        done = 0
        earlier_samples = copy.deepcopy(self.results.samples)
        distances = [self.comparison.core_distance()] if self.arguments.steady else []
        for implementation, rows in self.jobs:
            name = implementation.name
            wanted = [row for row in rows if self.is_worth_running(name, row)]
            done += len(rows) - len(wanted)
            status.show(done / total, f"{title}, {name}")
            for row, outcome in self.runner.run(implementation, self.window, wanted):
                self.results.add(name, row.name, outcome)
                done += 1
                status.show(done / total, f"{title}, {name}: {row.name}")
            if distances:
                distances.append(self.comparison.core_distance())
                if may_give_up and max(distances) > MOVED * min(distances):
                    self.results.samples = earlier_samples
                    return False
        if distances:
            print(f"{title}: the cores were {min(distances)} to {max(distances)} ns apart")
        return True

    def known_failures(self) -> Results:
        results = Results()
        wanted = set(itertools.product(peers_among(self.comparison.names), (row.name for row in self.rows)))
        setting = self.comparison.placement.hosts, self.window, self.operation
        for record in self.comparison.earlier:
            same_setting = (record.hosts, record.window, record.operation) == setting
            if same_setting and record.status != OK and (record.implementation, record.row) in wanted:
                results.add(record.implementation, record.row, record.status)
        return results

    def is_worth_running(self, name: str, row: Row) -> bool:
        if (name, row.name) in self.results.failures:
            return False
        if row.is_huge and self.rounds < self.arguments.rounds:
            return False
        if name in (FARSIDE, OPENSHMEM) or row.group in ("progress", "growth"):
            return True
        speedup = self.results.speedup(name, peers_among(self.comparison.names), row.telling_row)
        return speedup is None or speedup > 1 / OUTCLASSED

    def timeout(self, implementation: Implementation, row: Row) -> float:
        is_cheap_to_lose = row.in_sweep and not row.is_huge and implementation.name != FARSIDE
        margin: float = self.arguments.sweep_timeout if is_cheap_to_lose else self.arguments.timeout
        return margin + 3 * float(self.arguments.seconds)
