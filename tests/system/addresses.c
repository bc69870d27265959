/* addresses DIRECTORY GROUP...
 *
 * Makes and uses a window of each kind on each group, which is a string of world ranks in their order there. Each rank
 * writes its standard error to DIRECTORY/RANK, and follows what Farside traces for a window with the base that it
 * holds.
 */
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "ring.h"

static int may_read_rank_zero(void) {
  static char byte;
  struct {
    pid_t pid;
    struct iovec place;
  } first = {getpid(), {&byte, 1}};
  const struct iovec own = first.place;
  MPI_Bcast(&first, sizeof first, MPI_BYTE, 0, MPI_COMM_WORLD);
  return process_vm_readv(first.pid, &own, 1, &first.place, 1, 0) == 1;
}

static int spans_hosts(MPI_Comm comm) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int likeness = MPI_UNEQUAL;
  MPI_Comm_compare(comm, host, &likeness);
  MPI_Comm_free(&host);
  return likeness == MPI_UNEQUAL;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD);
  const char digit[] = {(char)('0' + rank), '\0'};
  require(chdir(argv[1]) == 0 && freopen(digit, "w", stderr), "the log can be opened");
  if (!may_read_rank_zero()) puts("cross-memory calls are refused");

  for (int i = 2; i < argc; ++i) {
    const char* place = strchr(argv[i], digit[0]);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, place ? 0 : MPI_UNDEFINED, place ? (int)(place - argv[i]) : 0, &comm);
    if (!place) continue;
    for (enum kind kind = 0; kind < KINDS; ++kind) {
      if (kind == ALLOCATE_SHARED && spans_hosts(comm)) continue;
      struct window window = open_window(kind, comm, 2 + 1000 * rank);
      dprintf(fileno(stderr), "group %s kind %d base %#lx\n", argv[i], kind, (unsigned long)window.words);
      check_ring(&window);
      close_window(&window);
    }
    MPI_Comm_free(&comm);
  }
  return MPI_Finalize();
}
