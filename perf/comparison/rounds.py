"""Runs rows on all implementations in interleaved rounds, so that a change in the machine's speed touches all alike."""

import copy
import itertools
import subprocess
import sys
from argparse import Namespace
from typing import TextIO

from .catalogue import Row, list_rows, split_into_jobs
from .csv_file import OK, read_records
from .implementations import FARSIDE, Implementation, choose_implementations, own_benchmark, peers_among
from .job import Runner
from .placement import Placement, choose_cpus, setting_title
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
        self.implementations, self.machine = choose_implementations(
            arguments.build,
            arguments.peer_prefix,
            arguments.peer_btl,
            arguments.only,
            dict(arguments.mca),
            self.placement,
        )
        self.names = [implementation.name for implementation in self.implementations]
        self.earlier = [record for path in arguments.skip_failures_in for record in read_records(path)]

    def measure(self, window: str, operation: str, sync: str, selection: list[str]) -> tuple[list[Row], Results]:
        options = ["--seconds", str(self.arguments.seconds), "--operation", operation, "--sync", sync]
        rows = list_rows(own_benchmark(self.arguments.build), options, selection)
        runner = Runner(self.placement, options, self.timeout, self.log)
        results = self.known_failures(window, operation, rows)
        jobs = [
            (implementation, job_rows)
            for job_rows in split_into_jobs(rows)
            for implementation in ([self.machine] if job_rows[0].is_floor else self.implementations)
        ]
        for round_number in range(1, self.arguments.rounds + 1):
            for tries_left in reversed(range(MOST_TRIES_PER_ROUND)):
                if self.run_round(runner, window, jobs, results, round_number, tries_left > 0):
                    break
        self.status.end_stage()
        return rows, results

    def run_round(
        self, runner: Runner, window: str, jobs: list[Job], results: Results, number: int, may_give_up: bool
    ) -> bool:
        """Returns False, and adds no times, if it gives up because the cores have moved."""
        rounds, title = self.arguments.rounds, setting_title(self.placement.hosts, window)
        total = sum(len(job_rows) for _, job_rows in jobs)
        done = (number - 1) * total
        earlier_samples = copy.deepcopy(results.samples)
        distances = [self.core_distance()] if self.arguments.steady else []
        for implementation, job_rows in jobs:
            name = implementation.name
            where = f"{title}, round {number} of {rounds}, {name}"
            wanted = [row for row in job_rows if self.is_worth_running(results, name, row, number)]
            done += len(job_rows) - len(wanted)
            self.status.show(done / (rounds * total), where)
            for row, outcome in runner.run(implementation, window, wanted):
                results.add(name, row.name, outcome)
                done += 1
                self.status.show(done / (rounds * total), f"{where}: {row.name}")
            if distances:
                distances.append(self.core_distance())
                if may_give_up and max(distances) > MOVED * min(distances):
                    results.samples = earlier_samples
                    return False
        if distances:
            print(f"{title}, round {number}: the cores were {min(distances)} to {max(distances)} ns apart")
        return True

    def core_distance(self) -> int:
        cpus = ",".join(map(str, self.placement.cpus))
        return int(subprocess.check_output([own_benchmark(self.arguments.build), "--distance", "--cpus", cpus]))

    def known_failures(self, window: str, operation: str, rows: list[Row]) -> Results:
        results = Results()
        wanted = set(itertools.product(peers_among(self.names), (row.name for row in rows)))
        for record in self.earlier:
            same_setting = (record.hosts, record.window, record.operation) == (self.placement.hosts, window, operation)
            if same_setting and record.status != OK and (record.implementation, record.row) in wanted:
                results.add(record.implementation, record.row, record.status)
        return results

    def is_worth_running(self, results: Results, name: str, row: Row, round_number: int) -> bool:
        if (name, row.name) in results.failures:
            return False
        if row.is_huge and round_number < self.arguments.rounds:
            return False
        if name == FARSIDE or row.group in ("progress", "growth"):
            return True
        speedup = results.speedup(name, peers_among(self.names), row.telling_row)
        return speedup is None or speedup > 1 / OUTCLASSED

    def timeout(self, implementation: Implementation, row: Row) -> float:
        is_cheap_to_lose = row.in_sweep and not row.is_huge and implementation.name != FARSIDE
        margin: float = self.arguments.sweep_timeout if is_cheap_to_lose else self.arguments.timeout
        return margin + 3 * float(self.arguments.seconds)
