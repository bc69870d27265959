/* Windows of every kind, and a checked exchange round the ring of their ranks. */
#pragma once

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kind { ALLOCATE, ALLOCATE_SHARED, CREATE_PRIVATE, CREATE_SHAREABLE, DYNAMIC, KINDS };

struct window {
  enum kind kind;
  MPI_Comm comm;
  MPI_Win win;
  long* words;
  MPI_Aint length;
};

int rank_in(MPI_Comm comm);
/* Ends the job unless the condition holds. */
void require(int condition, const char* what);

/* `length` is in words, and at least two. All of them are written. */
struct window open_window(enum kind kind, MPI_Comm comm, MPI_Aint length);
void close_window(struct window* window);
/* Every rank locks every rank and adds to its last word, and puts into the first word of the next. */
void check_ring(const struct window* window);
/* That, and a post-start exchange, on a window of each kind. The ranks must be able to share memory. */
void check_every_kind(MPI_Comm comm);

struct program {
  const char* name;
  void (*run)(void);
};
/* The second word of the command line, or empty. */
extern const char* argument;
/* A main() that runs the program that the first word names, inside MPI. A null name ends the list. */
int run_named(const struct program* programs, int argc, char** argv);
void run_named_without_init(const struct program* programs, int argc, char** argv);

#ifdef __cplusplus
}
#endif
