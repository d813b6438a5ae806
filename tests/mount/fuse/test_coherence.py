"""A write-only handle goes past the page cache, which older kernels then leave stale."""

import contextlib
import mmap
import os
import subprocess
import sys
import threading

import pytest

from ..harness.cli import ckptfs
from ..harness.files import KIB, assert_holds, assert_same, noise, opened
from ..harness.syscalls import KEEP_SIZE, PUNCH_HOLE, copy_file_range, fallocate
from ..harness.waiting import wait_until

SIZE = 256 * KIB
OLD = noise(SIZE, "old")
PATCH = noise(9000, "patch")


@pytest.fixture
def path(folder):
    (folder / "file").write_bytes(OLD)
    return folder / "file"


@pytest.fixture
def writer(path):
    """Opened first, which is what makes it direct."""
    with opened(path, os.O_WRONLY) as descriptor:
        yield descriptor


@contextlib.contextmanager
def cached_and_mapped(path):
    with opened(path, os.O_RDONLY) as reader, mmap.mmap(reader, 0, prot=mmap.PROT_READ) as mapping:
        assert_same(mapping[:], OLD)
        yield reader, mapping


def patched(offset, patch):
    return OLD[:offset].ljust(offset, b"\0") + patch + OLD[offset + len(patch) :]


def write(writer, offset, _folder):
    os.pwrite(writer, PATCH, offset)
    return patched(offset, PATCH)


def copy_range(writer, offset, folder):
    (folder / "source").write_bytes(PATCH)
    with opened(folder / "source", os.O_RDONLY) as source:
        assert copy_file_range(source, writer, len(PATCH), 0, offset) == len(PATCH)
    return patched(offset, PATCH)


def punch(writer, offset, _folder):
    fallocate(writer, PUNCH_HOLE | KEEP_SIZE, offset, len(PATCH))
    return patched(offset, bytes(len(PATCH)))[:SIZE]


def shrink_and_grow(writer, offset, _folder):
    os.ftruncate(writer, offset)
    os.ftruncate(writer, SIZE)
    return OLD[:offset].ljust(SIZE, b"\0")


@pytest.mark.parametrize("offset", [4090, SIZE - 100], ids=["inside", "past the end"])
@pytest.mark.parametrize("change", [write, copy_range, punch, shrink_and_grow])
def test_readers_see_each_kind_of_change(folder, path, writer, change, offset):
    with cached_and_mapped(path) as (reader, mapping):
        expected = change(writer, offset, folder)
        assert_same(mapping[:], expected[:SIZE])
        assert_same(os.pread(reader, 2 * SIZE, 0), expected)
    assert_holds(path, expected)


def test_pages_that_outlast_their_reader(path, writer):
    assert_holds(path, OLD)
    os.pwrite(writer, PATCH, 5)
    assert_holds(path, patched(5, PATCH))


def test_a_private_mapping_follows_until_it_writes(path, writer):
    with (
        opened(path, os.O_RDONLY) as reader,
        mmap.mmap(reader, 0, flags=mmap.MAP_PRIVATE) as mapping,
    ):
        assert_same(mapping[:], OLD)
        mapping[:4] = b"mine"
        os.pwrite(writer, PATCH, 0)
        assert_same(mapping[:], b"mine" + OLD[4:4096] + patched(0, PATCH)[4096:])


def test_a_reader_follows_appends_within_one_page(folder):
    path = folder / "train.log"
    with (
        opened(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND) as writer,
        opened(path, os.O_RDONLY) as reader,
    ):
        for line in (b"first\n", b"second\n", b"third\n"):
            os.write(writer, line)
            assert os.read(reader, 100) == line


def test_a_shared_mapping_and_the_writer_both_change_one_page(path, writer):
    with opened(path, os.O_RDWR) as file, mmap.mmap(file, 0) as mapping:
        mapping[:6] = b"mapped"
        os.pwrite(writer, b"written", 6)
        mapping[13:18] = b"again"
    assert_holds(path, patched(0, b"mappedwrittenagain"))


@pytest.mark.parametrize("between", [None, "read", "write"])
def test_a_mapping_changes_bytes_that_were_written_directly(path, writer, between):
    with opened(path, os.O_RDWR) as file, mmap.mmap(file, 0) as mapping:
        os.pwrite(writer, PATCH, 0)
        if between == "read":
            os.pread(file, 10, 0)
        if between == "write":
            os.pwrite(file, PATCH[:8192], 0)
        mapping[:6] = b"mapped"
    with opened(path, os.O_RDONLY | os.O_DIRECT) as file:
        assert_same(os.read(file, 9000), b"mapped" + PATCH[6:])


def test_a_mapping_that_races_with_the_writer_loses_neither_ones_bytes(path, writer):
    script = "import mmap, os, select, sys; m = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)\n"
    script += "while not select.select([0], [], [], 0)[0]: m[0] = 7"
    with subprocess.Popen([sys.executable, "-I", "-S", "-c", script, path], stdin=subprocess.PIPE):
        wait_until(lambda: path.read_bytes()[0] == 7, "the mapping")
        for offset in range(1, 200):
            os.pwrite(writer, b"x", offset)
    assert_same(path.read_bytes()[:200], b"\7" + b"x" * 199)


def test_a_reader_that_races_with_the_writer_leaves_no_stale_page(path, writer):
    done = threading.Event()
    with cached_and_mapped(path) as (reader, mapping):

        def keep_reading():
            while not done.is_set():
                os.pread(reader, SIZE, 0)

        thread = threading.Thread(target=keep_reading)
        thread.start()
        try:
            for step in range(100):
                patch, offset = noise(5000, step), step * 2500
                os.pwrite(writer, patch, offset)
                assert_same(mapping[offset : offset + len(patch)], patch)
        finally:
            done.set()
            thread.join()


def test_a_restore_changes_the_name_but_not_what_is_mapped(folder, path):
    path.write_bytes(PATCH)
    ckptfs("snapshot", "create", folder, "kept")
    path.write_bytes(OLD)
    with cached_and_mapped(path) as (_, mapping):
        ckptfs("restore", folder, "kept")
        assert_holds(path, PATCH)
        assert_same(mapping[:], OLD)
