"""System calls that the os module lacks, at least in a Python built for old systems."""

import ctypes
import os

KEEP_SIZE, PUNCH_HOLE, COLLAPSE_RANGE, ZERO_RANGE, INSERT_RANGE = 0x1, 0x2, 0x8, 0x10, 0x20
NOREPLACE, EXCHANGE = 1, 2
AT_FDCWD = -100
PIDFD_SEND_SIGNAL, PIDFD_OPEN = 424, 434

libc = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def fallocate(descriptor, mode, offset, length):
    _check(libc.fallocate64(descriptor, mode, ctypes.c_int64(offset), ctypes.c_int64(length)))


def renameat2(source, target, flags):
    _check(libc.renameat2(AT_FDCWD, os.fsencode(source), AT_FDCWD, os.fsencode(target), flags))


def copy_file_range(source, target, length, start=None, to=None):
    start, to = (None if at is None else ctypes.pointer(ctypes.c_int64(at)) for at in (start, to))
    return _check(libc.copy_file_range(source, start, target, to, ctypes.c_size_t(length), 0))


def pidfd_open(process):
    return _check(libc.syscall(PIDFD_OPEN, process, 0))


def pidfd_send_signal(pidfd, number):
    _check(libc.syscall(PIDFD_SEND_SIGNAL, pidfd, int(number), None, 0))
