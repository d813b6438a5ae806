"""Reading, writing, resizing and holes."""

import errno
import mmap
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..harness.files import GIB, KIB, MIB, assert_holds, assert_same, fails_with, noise, opened
from ..harness.processes import race
from ..harness.syscalls import (
    COLLAPSE_RANGE,
    INSERT_RANGE,
    KEEP_SIZE,
    PUNCH_HOLE,
    ZERO_RANGE,
    fallocate,
)

NEW = os.O_RDWR | os.O_CREAT | os.O_EXCL


def test_files_of_every_size_come_back(mount):
    sizes = [0, 1, 100, 4095, 4096, 4097, 65537, MIB - 1, MIB, MIB + 1, 9 * MIB + 13]
    for size in sizes:
        (mount / str(size)).write_bytes(noise(size, size))
        assert_holds(mount / str(size), noise(size, size))
    mount.remount()
    for size in sizes:
        assert (mount / str(size)).stat().st_size == size
        assert_holds(mount / str(size), noise(size, size))


@pytest.mark.parametrize("access", [os.O_RDWR, os.O_WRONLY], ids=["read-write", "write-only"])
def test_random_edits_agree_with_a_plain_file(mount, tmp_path, access):
    choose = random.Random(access)
    path, plain = mount / "file", tmp_path / "plain"
    for _ in range(3):
        with (
            opened(path, access | os.O_CREAT) as writer,
            opened(path, os.O_RDONLY) as reader,
            opened(plain, os.O_RDWR | os.O_CREAT) as model,
        ):
            for _ in range(100):
                offset = choose.randrange(6 * MIB)
                length = choose.randrange(1, choose.choice([100, 20 * KIB, 2 * MIB]))
                action = choose.choice(["write"] * 5 + ["read"] * 3 + ["resize", "punch", "sync"])
                if action == "read":
                    assert_same(os.pread(reader, length, offset), os.pread(model, length, offset))
                elif action == "sync":
                    os.fsync(writer)
                for target in (writer, model):
                    if action == "write":
                        assert os.pwrite(target, noise(length, offset), offset) == length
                    elif action == "resize":
                        os.ftruncate(target, offset)
                    elif action == "punch":
                        fallocate(target, PUNCH_HOLE | KEEP_SIZE, offset, length)
                assert os.fstat(reader).st_size == os.fstat(model).st_size
        mount.remount()
        assert_holds(path, plain.read_bytes())


def test_threads_fill_a_presized_file_out_of_order(mount):
    data, step = noise(16 * MIB), 300 * KIB
    offsets = list(range(0, len(data), step))
    random.Random(0).shuffle(offsets)
    with opened(mount / "file", NEW) as file, ThreadPoolExecutor(8) as threads:
        os.ftruncate(file, len(data))
        list(threads.map(lambda at: os.pwrite(file, data[at : at + step], at), offsets))
    mount.remount()
    assert_holds(mount / "file", data)


def test_holes_are_found_and_take_no_space(mount):
    data, size, far = noise(MIB), 1024 * GIB, 5 * GIB

    def examine(file):
        assert os.lseek(file, 0, os.SEEK_DATA) == 0
        assert os.lseek(file, 0, os.SEEK_HOLE) == MIB
        assert os.lseek(file, MIB, os.SEEK_DATA) == far
        assert os.lseek(file, far, os.SEEK_HOLE) == far + MIB
        assert os.lseek(file, GIB, os.SEEK_HOLE) == GIB
        for offset, whence in [(far + MIB, os.SEEK_DATA), (size, os.SEEK_HOLE)]:
            with fails_with(errno.ENXIO):
                os.lseek(file, offset, whence)
        assert_same(os.pread(file, 3 * MIB, far - MIB), bytes(MIB) + data + bytes(MIB))
        assert os.pread(file, 100, size - 3) == bytes(3)
        assert os.fstat(file).st_size == size
        assert os.fstat(file).st_blocks * 512 == 2 * MIB

    with opened(mount / "sparse", NEW) as file:
        os.pwrite(file, data, 0)
        os.pwrite(file, data, far)
        os.ftruncate(file, size)
        examine(file)
    mount.remount()
    with opened(mount / "sparse", os.O_RDONLY) as file:
        examine(file)
    assert mount.pack_bytes() < 3 * MIB


def test_any_data_takes_blocks(folder):
    # tar and cp take a file without blocks for one big hole.
    for name, data in {"tiny": b"x", "compressible": b"a" * 3 * MIB}.items():
        with opened(folder / name, NEW) as file:
            os.write(file, data)
            assert os.fstat(file).st_blocks * 512 >= len(data)
        assert (folder / name).stat().st_blocks * 512 >= len(data)


def test_truncated_bytes_do_not_return(mount):
    data, kept = noise(4 * MIB), MIB + 123
    for name in ("by-path", "by-descriptor", "on-open"):
        (mount / name).write_bytes(data)
    os.truncate(mount / "by-path", kept)
    os.truncate(mount / "by-path", len(data))
    with opened(mount / "by-descriptor", os.O_WRONLY) as file:
        os.ftruncate(file, kept)
        os.ftruncate(file, len(data))
    with opened(mount / "on-open", os.O_WRONLY | os.O_TRUNC):
        assert (mount / "on-open").stat().st_size == 0
    for _ in ("cached", "remounted"):
        assert_holds(mount / "by-path", data[:kept].ljust(len(data), b"\0"))
        assert_holds(mount / "by-descriptor", data[:kept].ljust(len(data), b"\0"))
        assert_holds(mount / "on-open", b"")
        mount.remount()


def test_fallocate_modes(mount):
    data, start = noise(3 * MIB), 2 * MIB + 5
    zeroed = data[:start].ljust(len(data), b"\0")
    outcomes = {
        0: data + bytes(MIB + 5),
        KEEP_SIZE: data,
        PUNCH_HOLE | KEEP_SIZE: zeroed,
        ZERO_RANGE | KEEP_SIZE: zeroed,
        ZERO_RANGE: zeroed + bytes(MIB + 5),
    }
    for mode, expected in outcomes.items():
        (mount / str(mode)).write_bytes(data)
        assert_holds(mount / str(mode), data)
        with opened(mount / str(mode), os.O_RDWR) as file:
            fallocate(file, mode, start, 2 * MIB)
        assert_holds(mount / str(mode), expected)
    mount.remount()
    for mode, expected in outcomes.items():
        assert_holds(mount / str(mode), expected)


def test_a_punched_hole_is_a_hole(folder):
    (folder / "file").write_bytes(noise(4 * MIB))
    with opened(folder / "file", os.O_RDWR) as file:
        fallocate(file, PUNCH_HOLE | KEEP_SIZE, MIB, 2 * MIB)
        assert os.lseek(file, 0, os.SEEK_HOLE) == MIB
        assert os.lseek(file, MIB, os.SEEK_DATA) == 3 * MIB
        assert os.fstat(file).st_blocks * 512 == 2 * MIB


def test_fallocate_refuses_what_it_cannot_do(folder):
    data = noise(MIB)
    (folder / "file").write_bytes(data)
    with opened(folder / "file", os.O_RDWR) as file:
        for mode in (COLLAPSE_RANGE, INSERT_RANGE):
            with fails_with(errno.EOPNOTSUPP):
                fallocate(file, mode, 0, 4096)
        with fails_with(errno.ENOSPC):
            fallocate(file, 0, 0, 1 << 60)
    assert_holds(folder / "file", data)


def test_appends_of_many_processes_all_arrive_whole(mount):
    def lines_of(rank):
        return [f"{rank} {number} {'x' * number}\n" for number in range(100)]

    def append(rank):
        for line in lines_of(rank):
            with opened(mount / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT) as file:
                os.write(file, line.encode())

    assert race(4, append) == [0] * 4
    mount.remount()
    lines = (mount / "log").read_text().splitlines(keepends=True)
    assert len(lines) == 400
    for rank in range(4):
        assert [line for line in lines if line.startswith(f"{rank} ")] == lines_of(rank)


def test_o_direct_with_a_tail_appended_later(mount):
    # As DeepSpeed's fast writer does it.
    data, tail = noise(4 * MIB), b"an unaligned tail"
    with mmap.mmap(-1, MIB) as aligned:
        with opened(mount / "file", os.O_WRONLY | os.O_CREAT | os.O_DIRECT) as file:
            for offset in (2 * MIB, 0, 3 * MIB, MIB):
                aligned[:] = data[offset : offset + MIB]
                assert os.pwrite(file, aligned, offset) == MIB
        with open(mount / "file", "ab") as file:
            file.write(tail)
        mount.remount()
        with opened(mount / "file", os.O_RDONLY | os.O_DIRECT) as file:
            assert os.preadv(file, [aligned], MIB) == MIB
            assert_same(aligned[:], data[MIB : 2 * MIB])
            assert os.preadv(file, [aligned], 4 * MIB) == len(tail)
    assert_holds(mount / "file", data + tail)


def test_sendfile_over_an_old_file(mount, tmp_path):
    # As Lightning does it, from a temporary file on another filesystem.
    data = noise(5 * MIB + 1)
    (tmp_path / "staged").write_bytes(data)
    (mount / "last.ckpt").write_bytes(noise(7 * MIB, "old"))
    with open(tmp_path / "staged", "rb") as source, open(mount / "last.ckpt", "wb") as target:
        while os.sendfile(target.fileno(), source.fileno(), None, GIB):
            pass
    mount.remount()
    assert_holds(mount / "last.ckpt", data)
