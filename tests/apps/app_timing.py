"""Times applications on Farside and on each of Open MPI's own components."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

from app_cases import Case
from app_job import Outcome, run_case
from comparison.implementations import FARSIDE, Implementation, system_open_mpi
from comparison.placement import Placement, choose_cpus
from mpi_launch import BUILD, TESTHOSTS

USUAL_CASES = ["nwchem/dft/default", "nwchem/tce/default", "coarray-halo"]
PHASE = re.compile(r"^(.+) took +([\d.]+) s$", re.MULTILINE)


def implementations(placement: Placement) -> list[Implementation]:
    open_mpi = system_open_mpi(Path(), placement)
    return [open_mpi.farside(BUILD, {}), *open_mpi.peers()]


def run_pinned(case: Case, implementation: Implementation, placement: Placement, seconds: int) -> Outcome:
    launcher = ["timeout", "--kill-after=5", str(seconds), *implementation.launcher]
    if placement.hosts > 1:
        launcher = [str(TESTHOSTS), "2", *launcher]
    executable, *arguments = case.command
    program = [*replace(implementation, benchmark=Path(executable)).program(placement.shares_a_cpu), *arguments]
    first, second = (
        [*(["-host", host] if placement.hosts > 1 else []), "-n", "1", "taskset", "-c", str(cpu), *program]
        for host, cpu in zip(("h1", "h2"), placement.cpus, strict=True)
    )
    label = f"{placement.hosts}-hosts.{implementation.name}"
    return run_case(case, label, [*launcher, *first, ":", *second], implementation.environment)


def describe(times: dict[str, list[float]], failures: dict[str, str]) -> str:
    medians = {name: median(seconds) for name, seconds in times.items() if name not in failures}
    cells = [f"{name} {seconds:.3g} s" for name, seconds in medians.items()]
    cells += [f"{name} failed ({complaint})" for name, complaint in failures.items()]
    stock = [seconds for name, seconds in medians.items() if name != FARSIDE]
    ratio = f"{min(stock) / medians[FARSIDE]:5.2f}x" if stock and FARSIDE in medians else "     -"
    return f"{ratio}  {', '.join(cells)}"


def compare_case(case: Case, placement: Placement, only: list[str] | None, rounds: int, seconds: int) -> bool:
    """Interleaves the rounds, so that a change in the machine's speed touches all components alike."""
    chosen = [each for each in implementations(placement) if not only or each.name in only]
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list), {"wall time": defaultdict(list)})
    failures: dict[str, str] = {}
    for implementation in chosen * rounds:
        if implementation.name in failures:
            continue
        outcome = run_pinned(case, implementation, placement, seconds)
        if outcome.complaint:
            failures[implementation.name] = outcome.complaint
            continue
        for phase, taken in [("wall time", outcome.seconds), *PHASE.findall(outcome.output)]:
            times[phase][implementation.name].append(float(taken))
    print(f"{case.name}, {'one host' if placement.hosts == 1 else 'two hosts'}")
    for phase, by_name in times.items():
        print(f"  {phase:17}{describe(by_name, failures)}", flush=True)
    return FARSIDE not in failures


def compare(cases: list[Case], host_counts: list[int], only: list[str] | None, rounds: int, seconds: int) -> bool:
    """Returns whether Farside passed every run."""
    print(f"Medians of {rounds} rounds on two pinned ranks. The ratio is the best stock time over Farside's.")
    placements = [Placement(hosts, choose_cpus()) for hosts in host_counts]
    passes = [compare_case(case, placement, only, rounds, seconds) for case in cases for placement in placements]
    return all(passes)
