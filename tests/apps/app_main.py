"""Runs real applications on Farside, on one host and on two, and checks or times them."""

import argparse
import os
import sys

from app_cases import all_cases
from app_check import check
from app_timing import USUAL_CASES, compare
from comparison.programs import SetupError


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/test-apps", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="cases, or beginnings of their names such as nwchem or petsc/lock")
    add("--list", action="store_true", help="print the names of the cases")
    add("--hosts", type=int, choices=[1, 2], help="default: both")
    add("--timeout", type=int, default=300, metavar="SECONDS", help="for each job (default: 300)")
    add("--compare", action="store_true", help=f"time against the stock components (default: {' '.join(USUAL_CASES)})")
    add("--rounds", type=int, default=3, help="for --compare (default: 3)")
    add("--only", nargs="+", choices=["farside", "sm", "rdma", "ucx", "pt2pt"], help="components for --compare")
    options = parser.parse_args()
    if min(options.rounds, options.timeout) <= 0:
        parser.error("--rounds and --timeout must be positive")
    host_counts = [options.hosts] if options.hosts else [1, 2]
    if options.compare and 2 in host_counts and os.geteuid() != 0:
        parser.error("timing on two hosts needs root; add --hosts 1")

    names = tuple(options.names or (USUAL_CASES if options.compare else [""]))
    cases = [case for case in all_cases() if case.name.startswith(names)]
    for name in names:
        if not any(case.name.startswith(name) for case in cases):
            parser.error(f"no case is named {name}; see --list")

    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return True
    if options.compare:
        return compare(cases, host_counts, options.only, options.rounds, options.timeout)
    return check(cases, host_counts, options.timeout)


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except SetupError as error:
        sys.exit(f"test-apps: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
