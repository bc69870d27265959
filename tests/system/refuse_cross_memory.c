/* refuse_cross_memory PROGRAM [ARGUMENT...]
 *
 * Runs the program as a container's seccomp profile would: process_vm_readv and process_vm_writev fail with EPERM.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SKIPPED = 77 };

static int is_refused(long call) { return syscall(call, getpid(), NULL, 0L, NULL, 0L, 0L) == -1 && errno == EPERM; }

int main(int argc, char** argv) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    perror("Skipped: cannot install a seccomp filter");
    return SKIPPED;
  }
  if (argc < 2 || !is_refused(SYS_process_vm_readv) || !is_refused(SYS_process_vm_writev)) {
    fputs(argc < 2 ? "no program is given\n" : "the filter has no effect\n", stderr);
    return 1;
  }
  execvp(argv[1], argv + 1);
  perror(argv[1]);
  return 1;
}
