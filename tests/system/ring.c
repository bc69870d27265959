#include "ring.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char* argument = "";

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

void require(int condition, const char* what) {
  if (condition) return;
  /* Under MPI Sessions there may be no MPI_COMM_WORLD. */
  printf("rank %s expected that %s\n", getenv("OMPI_COMM_WORLD_RANK"), what);
  fflush(stdout);
  _Exit(1);
}

void run_named_without_init(const struct program* programs, int argc, char** argv) {
  while (argc > 1 && programs->name && strcmp(argv[1], programs->name) != 0) ++programs;
  require(argc > 1 && programs->name, "the program is known");
  if (argc > 2) argument = argv[2];
  programs->run();
}

int run_named(const struct program* programs, int argc, char** argv) {
  MPI_Init(&argc, &argv);
  run_named_without_init(programs, argc, argv);
  return MPI_Finalize();
}

struct window open_window(enum kind kind, MPI_Comm comm, MPI_Aint length) {
  struct window window = {.kind = kind, .comm = comm, .length = length};
  const MPI_Aint bytes = length * (MPI_Aint)sizeof(long);
  if (kind == ALLOCATE) {
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, comm, &window.words, &window.win);
  } else if (kind == ALLOCATE_SHARED) {
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, comm, &window.words, &window.win);
  } else if (kind == DYNAMIC) {
    window.words = malloc(bytes);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window.win);
    MPI_Win_attach(window.win, window.words, bytes);
  } else {
    if (kind == CREATE_PRIVATE) window.words = malloc(bytes);
    if (kind == CREATE_SHAREABLE) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &window.words);
    MPI_Win_create(window.words, bytes, 1, MPI_INFO_NULL, comm, &window.win);
  }
  for (MPI_Aint i = 0; i < length; ++i) window.words[i] = 0;
  return window;
}

void close_window(struct window* window) {
  MPI_Win_free(&window->win);
  if (window->kind == CREATE_SHAREABLE) MPI_Free_mem(window->words);
  if (window->kind == CREATE_PRIVATE || window->kind == DYNAMIC) free(window->words);
}

void check_ring(const struct window* window) {
  const int rank = rank_in(window->comm);
  int size = 0;
  MPI_Comm_size(window->comm, &size);
  const long value = rank + 1;
  for (int target = 0; target < size; ++target) {
    MPI_Aint first = 0;
    if (window->kind == DYNAMIC) MPI_Get_address(window->words, &first);
    MPI_Aint ends[2] = {first, first + (window->length - 1) * (MPI_Aint)sizeof(long)};
    MPI_Bcast(ends, 2, MPI_AINT, target, window->comm);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window->win);
    if (target == (rank + 1) % size) MPI_Put(&value, 1, MPI_LONG, target, ends[0], 1, MPI_LONG, window->win);
    MPI_Accumulate(&value, 1, MPI_LONG, target, ends[1], 1, MPI_LONG, MPI_SUM, window->win);
    MPI_Win_unlock(target, window->win);
  }
  MPI_Barrier(window->comm);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window->win);
  require(window->words[0] == (rank + size - 1) % size + 1, "the put has landed");
  require(window->words[window->length - 1] == size * (size + 1) / 2, "the accumulates have landed");
  MPI_Win_unlock(rank, window->win);
}

/* Groups name processes, not ranks. The type has several blocks, so that it is compiled and cached. */
static void check_ring_by_groups(const struct window* window) {
  const int rank = rank_in(window->comm);
  int size = 0;
  MPI_Comm_size(window->comm, &size);
  const int neighbours[2] = {(rank + size - 1) % size, (rank + 1) % size};
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group groups[2];
  MPI_Win_get_group(window->win, &all);
  for (int i = 0; i < 2; ++i) MPI_Group_incl(all, 1, &neighbours[i], &groups[i]);
  MPI_Datatype scattered = MPI_DATATYPE_NULL;
  MPI_Type_indexed(2, (int[]){1, 2}, (int[]){1, 3}, MPI_LONG, &scattered);
  MPI_Type_commit(&scattered);

  const long values[3] = {rank, rank, rank};
  MPI_Win_post(groups[0], 0, window->win);
  MPI_Win_start(groups[1], 0, window->win);
  MPI_Put(values, 3, MPI_LONG, neighbours[1], 0, 1, scattered, window->win);
  MPI_Win_complete(window->win);
  MPI_Win_wait(window->win);
  require(window->words[4] == neighbours[0] && window->words[2] == 0, "the scattered put has landed");

  MPI_Type_free(&scattered);
  for (int i = 0; i < 2; ++i) MPI_Group_free(&groups[i]);
  MPI_Group_free(&all);
}

void check_every_kind(MPI_Comm comm) {
  for (enum kind kind = 0; kind < KINDS; ++kind) {
    struct window window = open_window(kind, comm, 8);
    check_ring(&window);
    MPI_Barrier(comm);
    if (kind != DYNAMIC) check_ring_by_groups(&window);
    close_window(&window);
  }
}
