/* Loading the library starts no thread or process, and opens and prints
 * nothing. This program links it, and has the kernel punish any such call from
 * after the loader has mapped the libraries but before their constructors run.
 * Given an argument, it opens that file, to show that the trap works. */

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <shapejit/shapejit.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define FORBID(call)                                     \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static void SetTrap(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      FORBID(clone),
      FORBID(clone3),
      FORBID(execve),
      FORBID(mkdirat),
      FORBID(openat),
      FORBID(rt_sigaction),
      FORBID(socket),
      FORBID(write),
      FORBID(writev),
#ifdef SYS_vfork
      FORBID(mkdir),
      FORBID(vfork),
#endif
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    abort();
  }
}

static void (*const kBeforeConstructors)(void)
    __attribute__((used, section(".preinit_array"))) = SetTrap;

int main(int argc, char** argv) {
  if (argc > 1) (void)open(argv[1], O_RDONLY);
  return *sj_version() != '\0' ? EXIT_SUCCESS : EXIT_FAILURE;
}
