/* Preloaded, this kills the process with SIGKILL within the KILL_AT_CALL-th call that changes a file under the working
 * directory. A write is torn in half. Any other call is made first if its number is even. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic long calls;

static int is_fatal(const char *path) {
  char here[4096];
  if (path[0] == '/' && (!getcwd(here, sizeof here) || strncmp(path, here, strlen(here)) != 0)) return 0;
  return ++calls == atol(getenv("KILL_AT_CALL"));
}

static int is_fatal_for(int file) {
  char link[64], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && path[0] == '/' && is_fatal(path);
}

static long or_die(int dies, long result) {
  if (dies) raise(SIGKILL);
  return result;
}

#define CALL(fatal, ...)                          \
  int dies = fatal;                               \
  if (dies && calls % 2 == 1) raise(SIGKILL);     \
  return or_die(dies, syscall(__VA_ARGS__))

ssize_t write(int file, const void *bytes, size_t count) {
  int dies = is_fatal_for(file);
  return or_die(dies, syscall(SYS_write, file, bytes, dies ? count / 2 : count));
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  int dies = is_fatal_for(file);
  return or_die(dies, syscall(SYS_pwrite64, file, bytes, dies ? count / 2 : count, offset));
}

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  CALL((flags & O_CREAT) && is_fatal(path), SYS_openat, AT_FDCWD, path, flags, mode);
}

int rename(const char *from, const char *to) { CALL(is_fatal(from), SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0); }

int unlink(const char *path) { CALL(is_fatal(path), SYS_unlinkat, AT_FDCWD, path, 0); }

int ftruncate64(int file, off64_t length) { CALL(is_fatal_for(file), SYS_ftruncate, file, length); }
