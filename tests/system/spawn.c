/* Starts two more of itself, and uses windows in each job and across both. Ranks in the two jobs have the same numbers,
 * so anything that is keyed by world rank goes wrong. */
#include "ring.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm other_job = MPI_COMM_NULL;
  MPI_Comm_get_parent(&other_job);
  const int is_child = other_job != MPI_COMM_NULL;
  check_every_kind(MPI_COMM_WORLD);
  if (!is_child)
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other_job, MPI_ERRCODES_IGNORE);

  for (int children_first = 0; children_first < 2; ++children_first) {
    MPI_Comm merged = MPI_COMM_NULL;
    MPI_Intercomm_merge(other_job, is_child != children_first, &merged);
    check_every_kind(merged);
    MPI_Comm_free(&merged);
  }
  MPI_Comm_disconnect(&other_job);
  check_every_kind(MPI_COMM_WORLD);
  return MPI_Finalize();
}
