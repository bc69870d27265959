/* Preloaded, it makes a process as closed to others as a set-uid program or one that holds secrets. */
#include <sys/prctl.h>

__attribute__((constructor)) static void make_undumpable(void) { prctl(PR_SET_DUMPABLE, 0); }
