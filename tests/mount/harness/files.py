"""Test data, and ways to write and compare it."""

import contextlib
import hashlib
import os
import secrets
import string
import zlib

import numpy as np
import pytest

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30


def noise(size, seed=0):
    """Bytes that neither compress nor repeat. The seed is anything with a stable str()."""
    words = np.random.PCG64(zlib.crc32(str(seed).encode())).random_raw(size // 8 + 1)
    return words.view(np.uint8)[:size].tobytes()


def assert_same(actual, expected):
    """pytest's own diff of megabytes takes minutes."""
    __tracebackhide__ = True
    if actual == expected:
        return
    common = min(len(actual), len(expected))
    wrong = np.flatnonzero(
        np.frombuffer(actual, np.uint8, common) != np.frombuffer(expected, np.uint8, common)
    )
    where = f"; {len(wrong)} differ, from {wrong[0]} to {wrong[-1]}" if len(wrong) else ""
    raise AssertionError(f"got {len(actual)} bytes, expected {len(expected)}{where}")


def assert_holds(path, expected):
    __tracebackhide__ = True
    assert_same(path.read_bytes(), expected)


@contextlib.contextmanager
def opened(path, flags, mode=0o644):
    descriptor = os.open(path, flags, mode)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def fails_with(*numbers):
    with pytest.raises(OSError) as caught:
        yield
    if caught.value.errno not in numbers:
        raise caught.value


def fingerprint(folder):
    """Changes when anything in the folder does: a name, a mode, a time or a byte."""

    def describe(path):
        status = path.lstat()
        digest = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
        return status.st_mode, status.st_mtime_ns, digest

    return {path: describe(path) for path in [folder, *folder.rglob("*")]}


def new_directory(parent):
    """Its name has no digits, which could make it one of a numbered series of checkpoints."""
    path = parent / "".join(secrets.choice(string.ascii_lowercase) for _ in range(12))
    path.mkdir()
    return path
