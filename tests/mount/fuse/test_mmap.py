"""Mappings, and the coherence of the page cache with writers that go past it."""

import ctypes
import mmap
import os

import pytest

from ..harness.files import MIB, assert_holds, assert_same, noise, opened
from ..harness.syscalls import libc


def test_a_private_mapping_changes_nothing(mount):
    data = noise(3 * MIB + 7)
    (mount / "file").write_bytes(data)
    mount.remount()
    with (
        opened(mount / "file", os.O_RDWR) as file,
        mmap.mmap(file, 0, flags=mmap.MAP_PRIVATE) as mapping,
    ):
        assert_same(mapping[:], data)
        mapping[MIB : MIB + 7] = b"private"
        assert_holds(mount / "file", data)
    mount.remount()
    assert_holds(mount / "file", data)


def test_shared_mappings_of_a_new_and_an_existing_file(mount):
    data = bytearray(noise(3 * MIB + 7))
    with opened(mount / "file", os.O_RDWR | os.O_CREAT) as file:
        os.ftruncate(file, len(data))
        with mmap.mmap(file, 0) as mapping:
            mapping[:] = data
            assert_same(os.pread(file, len(data), 0), data)
    mount.remount()
    with opened(mount / "file", os.O_RDWR) as file, mmap.mmap(file, 0) as mapping:
        assert_same(mapping[:], data)
        mapping[MIB - 3 : MIB + 3] = data[MIB - 3 : MIB + 3] = b"shared"
        assert_holds(mount / "file", data)
    mount.remount()
    assert_holds(mount / "file", data)


@pytest.mark.parametrize("existing", [False, True], ids=["new", "existing"])
def test_a_mapping_is_written_after_its_file_is_closed(mount, existing):
    data = noise(2 * MIB)
    if existing:
        (mount / "file").write_bytes(noise(len(data), "old"))
    # Through libc, because Python's mmap keeps a descriptor open.
    libc.mmap.restype = ctypes.c_ssize_t
    length = ctypes.c_size_t(len(data))
    with opened(mount / "file", os.O_RDWR | os.O_CREAT) as file:
        os.ftruncate(file, len(data))
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        address = libc.mmap(None, length, protection, mmap.MAP_SHARED, file, ctypes.c_long(0))
    assert address != -1
    ctypes.memmove(address, data, len(data))
    assert libc.munmap(ctypes.c_void_p(address), length) == 0
    mount.remount()
    assert_holds(mount / "file", data)


@pytest.mark.parametrize("existing", [False, True], ids=["new", "existing"])
def test_write_and_a_mapping_of_the_same_handle_see_each_other(folder, existing):
    if existing:
        (folder / "file").write_bytes(b"old")
    with opened(folder / "file", os.O_RDWR | os.O_CREAT) as file:
        os.pwrite(file, bytes(8192), 0)
        with mmap.mmap(file, 0) as mapping:
            mapping[:6] = b"mapped"
            os.pwrite(file, b"written", 6)
            assert mapping[:13] == b"mappedwritten"
            mapping[13:18] = b"again"
            assert os.pread(file, 18, 0) == b"mappedwrittenagain"
    assert_holds(folder / "file", b"mappedwrittenagain".ljust(8192, b"\0"))


@pytest.mark.parametrize("order", [(os.O_WRONLY, os.O_RDONLY), (os.O_RDONLY, os.O_WRONLY)])
def test_cached_and_mapped_readers_follow_a_write_only_writer(folder, order):
    data = bytearray(noise(2 * MIB))
    (folder / "file").write_bytes(data)
    with opened(folder / "file", order[0]) as first, opened(folder / "file", order[1]) as second:
        writer, reader = (first, second) if order[0] == os.O_WRONLY else (second, first)
        with mmap.mmap(reader, 0, prot=mmap.PROT_READ) as mapping:
            for offset in (0, 4090, MIB - 1, 4090):
                assert_same(mapping[:], data)
                data[offset : offset + 5000] = patch = noise(5000, data[offset])
                os.pwrite(writer, patch, offset)
                assert_same(mapping[:], data)
                assert_same(os.pread(reader, len(data), 0), data)
        os.pwrite(writer, b"tail", len(data))
        assert os.pread(reader, 100, len(data)) == b"tail"


def test_a_later_reader_finds_no_stale_pages(folder):
    for generation in range(3):
        data = noise(MIB, generation)
        with opened(folder / "file", os.O_WRONLY | os.O_CREAT) as writer:
            for offset in (0, MIB // 2):
                os.pwrite(writer, data[offset : offset + MIB // 2], offset)
                assert_same((folder / "file").read_bytes()[: offset + 9], data[: offset + 9])
        assert_holds(folder / "file", data)
