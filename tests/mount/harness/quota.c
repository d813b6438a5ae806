// Makes a small filesystem look like a quota: statvfs() shows room, and writes get EDQUOT.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/statvfs.h>

typedef long (*Call)(long, long, long, long);

static long over_quota(const char* name, long a, long b, long c, long d) {
  const long result = ((Call)dlsym(RTLD_NEXT, name))(a, b, c, d);
  if ((int)result < 0 && errno == ENOSPC) errno = EDQUOT;
  return result;
}

long write(long a, long b, long c) { return over_quota("write", a, b, c, 0); }
long pwrite64(long a, long b, long c, long d) { return over_quota("pwrite64", a, b, c, d); }

long fallocate64(long a, long b, long c, long d) {
  if (b != 0 || getenv("NO_FALLOCATE") == NULL) return over_quota("fallocate64", a, b, c, d);
  errno = EOPNOTSUPP;
  return -1;
}

int statvfs64(const char* path, struct statvfs64* figures) {
  const long result = ((Call)dlsym(RTLD_NEXT, "statvfs64"))((long)path, (long)figures, 0, 0);
  figures->f_blocks += 1L << 30;
  figures->f_bavail += 1L << 30;
  return (int)result;
}
