"""Broadcasts, reduces and fetches over a PETSc star forest. PETSc's options, such as -sf_type, are the arguments."""

import sys

import numpy as np
import petsc4py
from mpi4py import MPI

petsc4py.init(sys.argv)

WORLD = MPI.COMM_WORLD
ROOTS = 300
LEAVES = 400


def roots_of_leaves(rank: int) -> "np.typing.NDArray[np.int64]":
    """Numbered over all ranks. A target datatype may name each root only once, so no two leaves of a rank share one."""
    return np.random.default_rng(rank).permutation(WORLD.size * ROOTS)[:LEAVES]


def main() -> None:
    from petsc4py import PETSc

    linked = roots_of_leaves(WORLD.rank)
    own = np.arange(ROOTS) + WORLD.rank * ROOTS
    degrees = sum(np.isin(own, roots_of_leaves(rank)).astype(np.int64) for rank in range(WORLD.size))
    forest = PETSc.SF().create()
    forest.setFromOptions()
    forest.setGraph(ROOTS, None, np.column_stack(np.divmod(linked, ROOTS)).astype(PETSc.IntType))
    forest.setUp()
    assert forest.getType() == "window"

    roots, leaves = np.zeros(ROOTS, np.int64), np.zeros(len(linked), np.int64)
    fetched = np.zeros_like(leaves)
    for step in range(1, 6):
        roots[:] = own * step
        WORLD.Barrier()
        forest.bcastBegin(MPI.INT64_T, roots, leaves, MPI.REPLACE)
        forest.bcastEnd(MPI.INT64_T, roots, leaves, MPI.REPLACE)
        assert np.array_equal(leaves, linked * step), "wrong broadcast"

        WORLD.Barrier()
        forest.reduceBegin(MPI.INT64_T, leaves, roots, MPI.SUM)
        forest.reduceEnd(MPI.INT64_T, leaves, roots, MPI.SUM)
        WORLD.Barrier()
        assert np.array_equal(roots, own * step * (1 + degrees)), "wrong reduction"

        roots[:], leaves[:] = 0, 1
        WORLD.Barrier()
        forest.fetchAndOpBegin(MPI.INT64_T, roots, leaves, fetched, MPI.SUM)
        forest.fetchAndOpEnd(MPI.INT64_T, roots, leaves, fetched, MPI.SUM)
        WORLD.Barrier()
        assert np.array_equal(roots, degrees), "wrong sums after fetch-and-add"
        # The leaves of a root have fetched 0, 1, 2 and so on.
        assert WORLD.allreduce(fetched.sum()) == WORLD.allreduce(np.sum(degrees * (degrees - 1) // 2)), "wrong fetch"
    forest.destroy()
    if WORLD.rank == 0:
        print("Test passed.")


main()
