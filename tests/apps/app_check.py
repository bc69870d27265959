"""Checks that the applications give the right results, on windows that Farside served."""

import re
from collections import Counter

from app_cases import Case
from app_job import run_case
from mpi_launch import farside, on_hosts

# Open MPI chooses its components as it does for a user. What remains keeps the traffic on the test's network.
NO_FLAGS = dict.fromkeys(("osc", "pml", "btl", "btl_vader_single_copy_mechanism", "smsc"))
WINDOW = re.compile(r"^\[farside \S+:0\] \w+ window.* of \d+ ranks: ([^;]*)", re.MULTILINE)


def complaint_about_windows(routes: list[str], between_hosts: bool) -> str | None:
    if not routes:
        return "Farside served no window"
    if between_hosts and not any(re.search("over (ucx|verbs|ofi|tcp|pml)", route) for route in routes):
        return "no window reached the other host"
    return None


def check_case(case: Case, hosts: int, seconds: int) -> tuple[str, str]:
    """The verdict, and its details."""
    if hosts in case.skipped:
        return "skipped", case.skipped[hosts]
    slots = case.ranks + case.ranks % hosts
    launcher = on_hosts(hosts, slots, {**NO_FLAGS, **farside(trace="windows")}, seconds)
    outcome = run_case(case, f"{hosts}-hosts", [*launcher, "-n", str(case.ranks), *case.command], {})
    routes = WINDOW.findall(outcome.errors)
    if complaint := outcome.complaint or complaint_about_windows(routes, hosts > 1):
        return "FAILED", f"{complaint}; see {outcome.log}"
    return "passed", f"{outcome.seconds:5.1f} s, {len(routes)} windows"


def check(cases: list[Case], host_counts: list[int], seconds: int) -> bool:
    verdicts: Counter[str] = Counter()
    width = max(len(case.name) for case in cases)
    for case in cases:
        for hosts in host_counts:
            verdict, details = check_case(case, hosts, seconds)
            verdicts[verdict] += 1
            print(
                f"{case.name:{width}}  {'one host ' if hosts == 1 else 'two hosts'}  {verdict}: {details}", flush=True
            )
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    return "FAILED" not in verdicts
