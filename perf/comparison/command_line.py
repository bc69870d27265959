"""What the command lines of perf/compare and perf/publish share."""

import argparse
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path

from .programs import SetupError

REPOSITORY = Path(__file__).resolve().parents[2]
WINDOWS = ["allocate", "create", "create-allocmem", "dynamic", "dynamic-allocmem"]


def common_parser(description: str | None) -> argparse.ArgumentParser:
    """The caller sets the defaults of --rounds and --seconds."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--build", type=Path, default=REPOSITORY / "build", metavar="DIR", help="default: the repository's build")
    add("--rounds", type=int, help="default: %(default)s")
    add("--steady", action="store_true", help="repeat a round in which a hypervisor moved the cores apart or together")
    add("--seconds", type=float, help="time for each row in each round (default: %(default)s)")
    add("--peer-prefix", type=Path, action="append", default=[], metavar="DIR", help="another Open MPI or an MPICH")
    add("--openshmem", action="store_true", help="also Open MPI's OpenSHMEM, in the small and random rows on one host")
    add("--peer-btl", action="append", default=[], metavar="BTL", help="Farside on that btl, as the peer farside-BTL")
    add("--only", nargs="+", metavar="NAME", help="implementations to run, such as farside sm ompi5-rdma mpich")
    add("--mca", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="a parameter for Farside")
    add("--timeout", type=float, default=15, help="seconds past its time after which a row is stopped (15)")
    add("--sweep-timeout", type=float, default=1.5, help="the same for peers in the sweep, but for huge (1.5)")
    add("--skip-failures-in", type=Path, nargs="+", default=[], metavar="CSV", help="leave out what peers failed there")
    return parser


def check_common(parser: argparse.ArgumentParser, arguments: argparse.Namespace, most_hosts: int) -> None:
    numbers = arguments.rounds, arguments.seconds, arguments.timeout, arguments.sweep_timeout
    if not all(0 < number < math.inf for number in numbers):
        parser.error("--rounds, --seconds and the timeouts must be positive")
    if most_hosts > 1 and os.geteuid() != 0:
        parser.error("two hosts need root")
    arguments.build = arguments.build.resolve()


def exit_after(command: Callable[[], bool]) -> None:
    try:
        sys.exit(0 if command() else 1)
    except (SetupError, OSError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
