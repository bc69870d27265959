"""All ranks fill one histogram, whose bins are spread over them. Needs mpi4py, and runs on any number of ranks.

mpirun -n 4 farside-run python3 histogram.py
"""

import sys
from array import array
from collections import Counter
from random import Random

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
BINS_PER_RANK = 16
SAMPLES = 10_000


def samples_of(rank: int) -> list[int]:
    return Random(rank).choices(range(WORLD.size * BINS_PER_RANK), k=SAMPLES)


one = array("q", [1])
window = MPI.Win.Allocate(BINS_PER_RANK * one.itemsize, one.itemsize, comm=WORLD)
own_bins = memoryview(window.tomemory()).cast("q")
own_bins[:] = array("q", [0] * BINS_PER_RANK)

window.Fence()
for sample in samples_of(WORLD.rank):
    owner, place = divmod(sample, BINS_PER_RANK)
    window.Accumulate(one, owner, place, MPI.SUM)
window.Fence()

histogram = WORLD.allreduce(own_bins.tolist())
window.Free()

expected = Counter(sample for rank in range(WORLD.size) for sample in samples_of(rank))
correct = Counter(dict(enumerate(histogram))) == expected
if WORLD.rank == 0:
    print("histogram:", "correct" if correct else "WRONG")
sys.exit(0 if correct else 1)
