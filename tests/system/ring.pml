/* btl/shm/ring.hpp for spin, one load or store at a time. A cell stands for a cache line's first word. Loads and stores
 * keep their order here; the code has acquire loads and release stores for that.
 * Each cell of a frame's body holds the word that would pass for a frame on the next lap. */
#define CELLS 8
#define LONGEST 2 /* A quarter of the ring. */
#define LAPS 3
#define SKIP 9

#define WORD(position, length) (((position) + 1) * 10 + (length))
#define IS_STAMPED(word, position) ((word) / 10 == (position) + 1)
#define IMITATION(position) WORD((position) + CELLS, 1)
#define TO_END(position) (CELLS - (position) % CELLS)

short cell[CELLS];
byte progress;
/* Not in the code: the frames that are written and not read yet, as their words. */
chan expected = [CELLS] of { short };

active proctype writer() {
  byte position, seen, length, skipped, start, next, i;
  do
  :: position >= LAPS * CELLS -> break
  :: else ->
    select (length : 1 .. LONGEST);
    skipped = (length > TO_END(position) -> TO_END(position) : 0);
    start = position + skipped;
    next = start + length;
#ifndef IGNORES_READER
    if
    :: next + 1 - seen / 2 > CELLS -> atomic { next + 1 - progress / 2 <= CELLS -> seen = progress }
    :: else
    fi;
#endif
#ifndef KEEPS_OLD_DATA
    if
    :: IS_STAMPED(cell[next % CELLS], next) -> cell[next % CELLS] = 0
    :: else
    fi;
#endif
    for (i : start + 1 .. next - 1) { cell[i % CELLS] = IMITATION(i) }
    atomic { expected ! WORD(start, length); cell[start % CELLS] = WORD(start, length) }
    if
    :: skipped > 0 -> cell[position % CELLS] = WORD(position, SKIP)
    :: else
    fi;
    position = next
  od;
  empty(expected) /* A frame that is never read leaves the writer stuck here, which spin reports. */
}

active proctype reader() {
  byte position, i;
  short found, written;
end:
  do
  :: atomic { IS_STAMPED(cell[position % CELLS], position) -> found = cell[position % CELLS] };
    if
    :: found % 10 == SKIP -> position = position + TO_END(position)
    :: else ->
      assert(nempty(expected));
      expected ? written;
      assert(found == written);
      progress = 2 * position + 1;
      for (i : position + 1 .. position + found % 10 - 1) { assert(cell[i % CELLS] == IMITATION(i)) }
      assert(cell[position % CELLS] == found);
      position = position + found % 10;
      progress = 2 * position
    fi
  od
}
