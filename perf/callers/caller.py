#!/usr/bin/python3
"""One operation of 8 bytes and a flush, through mpi4py. It takes farside-bench's options, and prints as it does."""

import argparse
import os
import statistics
import time
from array import array

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
ORIGIN, TARGET = 0, 1
BATCHES = 9
FIRST_VALUE = 7


def repeat(win: MPI.Win, row: str, count: int, fetched: "array[int]") -> float:
    """Returns the seconds of each."""
    one = array("q", [1])
    operation, arguments = {
        "python-put": (win.Put, (one, TARGET)),
        "python-get": (win.Get, (fetched, TARGET)),
        "python-sum": (win.Accumulate, (one, TARGET)),
        "python-fetch-add": (win.Fetch_and_op, (one, fetched, TARGET)),
    }[row]
    start = time.perf_counter()
    for _ in range(count):
        operation(*arguments)
        win.Flush(TARGET)
    return (time.perf_counter() - start) / count


def measure(row: str, seconds: float) -> str:
    win = MPI.Win.Allocate(8, comm=WORLD)
    word = memoryview(win.tomemory()).cast("q")
    win.Lock(WORLD.rank)
    word[0] = FIRST_VALUE
    win.Unlock(WORLD.rank)
    WORLD.Barrier()

    fetched = array("q", [0])
    times, total = [], 0
    if WORLD.rank == ORIGIN:
        win.Lock_all()
        repeat(win, row, 1, fetched)
        count = 1 + int(seconds / BATCHES / repeat(win, row, 100, fetched))
        times = [repeat(win, row, count, fetched) for _ in range(BATCHES)]
        total = 101 + count * BATCHES
        win.Unlock_all()
    times, total, last_fetched = WORLD.bcast((times, total, fetched[0]), ORIGIN)

    win.Lock(WORLD.rank)
    found = WORLD.bcast(word[0], TARGET), last_fetched
    win.Unlock(WORLD.rank)
    win.Free()
    expected = {
        "python-put": (1, 0),
        "python-get": (FIRST_VALUE, FIRST_VALUE),
        "python-sum": (FIRST_VALUE + total, 0),
        "python-fetch-add": (FIRST_VALUE + total, FIRST_VALUE + total - 1),
    }[row]
    return f"{statistics.median(times) * 1e9:.2f} ns" if found == expected else "wrong"


def report(line: str) -> None:
    if WORLD.rank == ORIGIN:
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--window", choices=["allocate"])
    parser.add_argument("--seconds", type=float, default=0.1)
    parser.add_argument("--cpus")
    parser.add_argument("--operation", help="ignored")
    parser.add_argument("--sync", help="ignored")
    parser.add_argument("rows", nargs="+")
    arguments = parser.parse_args()
    if arguments.cpus:
        os.sched_setaffinity(0, [int(arguments.cpus.split(",")[WORLD.rank])])
    report("# farside-bench")
    for row in arguments.rows:
        try:
            report(f"{row} {measure(row, arguments.seconds)}")
        except MPI.Exception as error:
            if error.Get_error_class() != MPI.ERR_WIN:
                raise
            report(f"{row} refused")


if __name__ == "__main__":
    main()
