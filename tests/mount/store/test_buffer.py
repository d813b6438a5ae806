"""A full buffer makes writers wait. It never fails them."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..harness.files import KIB, MIB, assert_holds, assert_same, noise, opened


@pytest.fixture
def mount(new_mount):
    mount = new_mount()
    mount.mount("--buffer", "8M")
    return mount


def test_a_file_many_times_the_buffer(mount):
    piece, pieces = 5 * MIB + 11, 32
    with open(mount / "big", "wb") as file:
        for index in range(pieces):
            file.write(noise(piece, index))
    mount.remount()
    with open(mount / "big", "rb") as file:
        for index in range(pieces):
            assert_same(file.read(piece), noise(piece, index))
        assert file.read() == b""


def test_many_writers_at_once(mount):
    ranks, size, step = range(24), 4 * MIB, 700 * KIB

    def save(rank):
        data = noise(size, rank)
        with open(mount / f"rank-{rank}", "wb") as file:
            for offset in range(0, size, step):
                file.write(data[offset : offset + step])

    with ThreadPoolExecutor(len(ranks)) as threads:
        list(threads.map(save, ranks))
    mount.remount()
    for rank in ranks:
        assert_holds(mount / f"rank-{rank}", noise(size, rank))


def test_idle_open_files_do_not_hold_the_buffer(mount):
    # One thread writes them all, so nobody would ever close one to make room.
    names, size = [f"shard-{index}" for index in range(100)], 150 * KIB
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(opened(mount / n, os.O_WRONLY | os.O_CREAT)) for n in names]
        for half in range(2):
            for name, file in zip(names, files, strict=True):
                assert os.write(file, noise(size, (name, half))) == size
    mount.remount()
    for name in names:
        assert_holds(mount / name, noise(size, (name, 0)) + noise(size, (name, 1)))
