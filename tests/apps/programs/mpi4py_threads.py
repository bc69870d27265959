"""Threads of every rank use the same windows at once through mpi4py. Runs on any number of ranks."""

from array import array
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
THREADS = 4
ROUNDS = 100
BLOCK = 256
# A window holds a counter, a block of sums, and a block for each thread of the rank before.
COUNTER, SUMS, BLOCKS = 0, 1, 1 + BLOCK
WORD = 8
WINDOW_BYTES = WORD * (BLOCKS + THREADS * BLOCK)


def words(value: int, count: int = BLOCK) -> "array[int]":
    return array("q", [value] * count)


def in_threads(work: Callable[[int], list[int]]) -> list[int]:
    with ThreadPoolExecutor(THREADS) as pool:
        return [each for part in pool.map(work, range(THREADS)) for each in part]


def exercise(window: MPI.Win, starts: list[int], unit: int) -> None:
    """`starts` has the displacement of each rank's first word, and `unit` that from one word to the next."""
    after = (WORLD.rank + 1) % WORLD.size

    def at(rank: int, word: int, count: int = BLOCK) -> tuple[int, int, MPI.Datatype]:
        return starts[rank] + word * unit, count, MPI.LONG_LONG

    def work(thread: int) -> list[int]:
        tickets = []
        one, ones, ticket, found = words(1, 1), words(1), words(0, 1), words(0)
        for round_number in range(ROUNDS):
            written = words((WORLD.rank * THREADS + thread) * ROUNDS + round_number)
            window.Put(written, after, at(after, BLOCKS + thread * BLOCK))
            window.Accumulate(ones, after, at(after, SUMS), MPI.SUM)
            window.Fetch_and_op(one, ticket, 0, starts[0] + COUNTER * unit, MPI.SUM)
            window.Flush_all()
            window.Rget(found, after, at(after, BLOCKS + thread * BLOCK)).Wait()
            assert found == written, "a get missed the put before it"
            tickets.append(ticket[0])
        return tickets

    window.Lock_all()
    tickets = WORLD.allreduce(in_threads(work))
    assert sorted(tickets) == list(range(WORLD.size * THREADS * ROUNDS)), "a ticket was lost or drawn twice"
    sums = words(0)
    window.Get(sums, WORLD.rank, at(WORLD.rank, SUMS))
    window.Unlock_all()
    assert sums == words(THREADS * ROUNDS), "an accumulate was lost"


def share_each_flavor() -> None:
    first_words = [0] * WORLD.size
    allocated = MPI.Win.Allocate(WINDOW_BYTES, WORD, comm=WORLD)
    allocated.tomemory()[:] = bytes(WINDOW_BYTES)
    WORLD.Barrier()
    exercise(allocated, first_words, 1)
    allocated.Free()

    created = MPI.Win.Create(bytearray(WINDOW_BYTES), WORD, comm=WORLD)
    exercise(created, first_words, 1)
    created.Free()

    region = bytearray(WINDOW_BYTES)
    dynamic = MPI.Win.Create_dynamic(comm=WORLD)
    dynamic.Attach(region)
    exercise(dynamic, WORLD.allgather(MPI.Get_address(region)), WORD)
    WORLD.Barrier()
    dynamic.Detach(region)
    dynamic.Free()


def make_windows_in_threads() -> None:
    communicators = [WORLD.Dup() for _ in range(THREADS)]

    def sum_ranks(thread: int) -> list[int]:
        total, own = words(0, 1), words(thread + WORLD.rank, 1)
        window = MPI.Win.Create(total, WORD, comm=communicators[thread])
        window.Fence()
        for target in range(WORLD.size):
            window.Accumulate(own, target, op=MPI.SUM)
        window.Fence()
        window.Free()
        return list(total)

    expected = [sum(range(thread, thread + WORLD.size)) for thread in range(THREADS)]
    for _ in range(5):
        assert in_threads(sum_ranks) == expected, "a fence did not complete an accumulate"


assert MPI.Query_thread() == MPI.THREAD_MULTIPLE
# mpi4py's own tests skip themselves if this fails.
MPI.Win.Create(MPI.BOTTOM, comm=MPI.COMM_SELF).Free()
share_each_flavor()
make_windows_in_threads()
if WORLD.rank == 0:
    print("Test passed.")
