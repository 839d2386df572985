/* Preloaded, this is a disk that has room for ROOM bytes of positioned writes. With LATE set it
 * says so only when a file is synced, as network file systems do. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic long written;

static int is_full(int is_late) {
  if (written <= atol(getenv("ROOM")) || is_late != (getenv("LATE") != NULL)) return 0;
  errno = ENOSPC;
  return 1;
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  written += count;
  return is_full(0) ? -1 : syscall(SYS_pwrite64, file, bytes, count, offset);
}

int fdatasync(int file) { return is_full(1) ? -1 : syscall(SYS_fdatasync, file); }
