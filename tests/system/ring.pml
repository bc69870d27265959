/* btl/shm/ring.hpp for spin, one load or store at a time. A cell stands for a cache line's first word. Loads and stores
 * keep their order here; the code has acquire loads and release stores for that.
 * Each cell of a frame's body holds the word that would pass for a frame on the next lap. */
#define CELLS 8
#define LONGEST 2 /* A quarter of the ring. */
#define ROOM (2 * LONGEST + 1)
#define LAPS 2
#define SKIP 9

#define WORD(position, length) (((position) + 1) * 10 + (length))
#define IS_STAMPED(word, position) ((word) / 10 == (position) + 1)
#define IMITATION(position) WORD((position) + CELLS, 1)
#define TO_END(position) (CELLS - (position) % CELLS)

short cell[CELLS];
byte progress, written;
bool is_locked;
/* Not in the code: the frames that are written and not read yet, as their words. */
chan expected = [CELLS] of { short };

active [2] proctype writer() {
  byte position, length, skipped, start, next, i;
  do
  :: written >= LAPS * CELLS -> break
  :: else ->
#ifndef SHARES_NO_LOCK
    atomic { !is_locked -> is_locked = true };
#endif
    position = written;
#ifndef IGNORES_READER
    position + ROOM <= progress / 2 + CELLS;
#endif
    select (length : 1 .. LONGEST);
    skipped = (length > TO_END(position) -> TO_END(position) : 0);
    start = position + skipped;
    next = start + length;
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
    written = next;
    atomic { is_locked = false; position = 0; length = 0; skipped = 0; start = 0; next = 0; i = 0 }
  od;
  empty(expected) /* A frame that is never read leaves the writer stuck here, which spin reports. */
}

active proctype reader() {
  byte position, i;
  short found, wanted;
end:
  do
  :: atomic { IS_STAMPED(cell[position % CELLS], position) -> found = cell[position % CELLS] };
    if
    :: found % 10 == SKIP -> position = position + TO_END(position)
    :: else ->
      assert(nempty(expected));
      expected ? wanted;
      assert(found == wanted);
      progress = 2 * position + 1;
      for (i : position + 1 .. position + found % 10 - 1) { assert(cell[i % CELLS] == IMITATION(i)) }
      assert(cell[position % CELLS] == found);
      position = position + found % 10;
      atomic { progress = 2 * position; found = 0; wanted = 0; i = 0 }
    fi
  od
}
