/* The lock rules for spin: osc/state/window_lock.hpp, gate_word.hpp and osc/message/gate.hpp. Three ranks run every
 * program that locks in order over two windows: in each, nothing, lock_all, or any locks in the order of the ranks.
 *
 * A compare-and-swap is one step. Patience may end at any time.
 * With MEETINGS, rank 0 keeps its locks until rank 2 is done, and both only read. */
#define RANKS 3
#define WINDOWS 2
#define LOCKS 2 /* Of the first window. One of the second is used, which keeps the search short. */

#define NONE 0
#define EXCLUSIVE 1
#define GATED 2
#define SHARED 3
#define ALL 4

#define AT(window, target) ((window) * LOCKS + (target))

byte writer[WINDOWS * LOCKS], readers[WINDOWS * LOCKS];
bit is_gated[WINDOWS * LOCKS];
chan queue[WINDOWS * LOCKS] = [RANKS] of { byte };
byte holders[WINDOWS], inside[WINDOWS], asking[WINDOWS];
bit is_ready[WINDOWS];
bit is_rank_2_done;
/* Not in the code: what the programs believe that they hold. */
byte reading[WINDOWS * LOCKS], writing[WINDOWS * LOCKS];

#define IS_FIRST(lock) (queue[lock] ? [eval(_pid)] && writer[lock] == NONE && readers[lock] == 0)
#define IS_OPEN_TO(side) (holders[window] == 0 || inside[window] == side)

#ifdef NEVER_PASSES
#define PATIENCE_ENDS false
#else
#define PATIENCE_ENDS true
#endif
#ifdef NEVER_LETS_GO
#define HOLDS_TOO_LONG false
#else
#define HOLDS_TOO_LONG true
#endif

inline note_reading(lock) { assert(writing[lock] == 0); reading[lock]++ }

inline take_shared(lock) {
  if
  :: atomic { writer[lock] == NONE && (len(queue[lock]) == 0 || PATIENCE_ENDS) -> readers[lock]++; note_reading(lock) }
  fi
}

inline pass_gate(side) {
  holders[window]++;
  inside[window] = side;
  if :: asking[window] == side -> asking[window] = NONE :: else fi;
  defers = 0
}

/* One step of a GateClaim, as an option of a loop. */
#define GATE_STEP(side, then) \
  :: atomic { wants_gate && !IS_OPEN_TO(side) && asking[window] != side -> asking[window] = side; defers = 0 } \
  :: atomic { wants_gate && IS_OPEN_TO(side) && (!defers || asking[window] == NONE || asking[window] == side || PATIENCE_ENDS) -> \
              pass_gate(side); wants_gate = 0; then }

inline leave_gate(which) {
  holders[which]--;
  if :: holders[which] == 0 -> inside[which] = NONE :: else fi
}

/* LockAttempt */
inline take_exclusive(lock) {
  queue[lock] ! _pid;
  do
  :: atomic { hold[lock] == NONE && IS_FIRST(lock) ->
       queue[lock] ? _;
       hold[lock] = (is_gated[lock] -> GATED : EXCLUSIVE);
       writer[lock] = hold[lock];
       if
       :: hold[lock] == EXCLUSIVE || has_entry -> break
       :: else -> wants_gate = 1; defers = (target == 0 || hold[AT(window, 0)] == NONE)
       fi }
  GATE_STEP(EXCLUSIVE, if :: hold[lock] == GATED -> break :: else -> has_entry = 1; queue[lock] ! _pid fi)
  :: atomic { hold[lock] == GATED && HOLDS_TOO_LONG -> writer[lock] = NONE; hold[lock] = NONE }
  :: atomic { has_entry && HOLDS_TOO_LONG -> leave_gate(window); has_entry = 0 }
  od;
  atomic { has_entry = 0; assert(writing[lock] == 0 && reading[lock] == 0); writing[lock] = 1 }
}

inline lock_all() {
#ifdef LOCKS_AT_FIRST_USE
  take_shared(AT(window, 1)); hold[AT(window, 1)] = SHARED;
  take_shared(AT(window, 0)); hold[AT(window, 0)] = SHARED
#else
  if
  :: is_ready[window]
  :: else ->
     is_gated[AT(window, 0)] = 1;
     is_gated[AT(window, 1)] = 1;
#ifndef SKIPS_RECALL
     writer[AT(window, 0)] != EXCLUSIVE;
     writer[AT(window, 1)] != EXCLUSIVE;
#endif
     is_ready[window] = 1
  fi;
  atomic { wants_gate = 1; defers = 1 }
  do
  GATE_STEP(ALL, note_reading(AT(window, 0)); note_reading(AT(window, 1)); hold[AT(window, 0)] = ALL; break)
  od
#endif
}

active [RANKS] proctype rank() {
  byte hold[WINDOWS * LOCKS];
  byte window, target, lock;
  bit wants_gate, has_entry, defers;

  do
  :: window == WINDOWS -> break
  :: else ->
     if
     :: skip -> lock_all()
     :: skip ->
        do
        :: target == LOCKS - window -> target = 0; break
        :: else ->
           if
           :: skip
           :: skip -> take_shared(AT(window, target)); hold[AT(window, target)] = SHARED
#ifdef MEETINGS
           /* A writer that goes on to wait while it holds a lock would deadlock with the meeting on any MPI. */
           :: _pid == 1 -> take_exclusive(AT(window, target)); goto release
#else
           :: skip -> take_exclusive(AT(window, target))
#endif
           fi;
           target++
        od
     fi;
     window++
  od;
#ifdef MEETINGS
  _pid != 0 || is_rank_2_done;
#endif

release:
  atomic {
    window = 0; target = 0;
    for (lock : 0 .. WINDOWS * LOCKS - 1) {
      if
      :: hold[lock] == SHARED -> readers[lock]--; reading[lock]--
      :: hold[lock] == ALL -> reading[lock]--; reading[lock + 1]--; leave_gate(lock / LOCKS)
      :: hold[lock] == EXCLUSIVE -> writer[lock] = NONE; writing[lock] = 0
      :: hold[lock] == GATED -> writer[lock] = NONE; writing[lock] = 0; leave_gate(lock / LOCKS)
      :: else
      fi;
      hold[lock] = NONE
    }
    if :: _pid == 2 -> is_rank_2_done = 1 :: else fi
  }
}
