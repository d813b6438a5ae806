"""A process on each mount, all at once."""

import errno
import os

import pytest

from ..fs.test_locks import every_kind, is_free, posix_lock
from ..harness.files import KIB, MIB, assert_holds, noise, opened
from ..harness.processes import race

ROUNDS = range(8)


@pytest.mark.parametrize("make", [os.mkdir, lambda path: os.open(path, os.O_CREAT | os.O_EXCL)])
def test_a_name_has_one_maker(folders, make):
    for name in map(str, ROUNDS):
        outcomes = race(4, lambda rank, name=name: make(folders[rank] / name))
        assert sorted(outcomes) == [0] + [errno.EEXIST] * 3


def test_a_file_is_renamed_once(folders):
    for name in map(str, ROUNDS):
        (folders[0] / name).write_text(name)
        outcomes = race(4, lambda r, n=name: (folders[r] / n).rename(folders[r] / f"{n}-{r}"))
        assert sorted(outcomes) == [0] + [errno.ENOENT] * 3
        assert [path.name for path in folders[0].glob(f"{name}*")] == [
            f"{name}-{outcomes.index(0)}"
        ]


def test_create_against_rmdir(folders):
    for name in map(str, ROUNDS):
        (folders[0] / name).mkdir()
        moves = (folders[0] / name).rmdir, (folders[1] / name / "file").touch
        outcomes = race(2, lambda rank, moves=moves: moves[rank]())
        assert outcomes in ([0, errno.ENOENT], [errno.ENOTEMPTY, 0])
        assert (folders[2] / name / "file").exists() == (outcomes[1] == 0)


def test_two_renames_never_make_a_loop(folders):
    for number in ROUNDS:
        names = f"a{number}", f"b{number}"
        for name in names:
            (folders[0] / name).mkdir()

        def move(rank, names=names):
            (folders[rank] / names[rank]).rename(folders[rank] / names[1 - rank] / "inner")

        outcomes = race(2, move)
        assert sorted(outcomes) in ([0, errno.ENOENT], [0, errno.EINVAL])
        assert (folders[2] / names[1 - outcomes.index(0)] / "inner").is_dir()


def test_a_file_that_is_replaced_by_rename_is_always_there_and_whole(folders):
    (folders[0] / "latest").write_bytes(bytes(1000))

    def work(rank):
        for step in range(60):
            if rank < 2:
                (folders[rank] / f"tmp{rank}").write_bytes(bytes([step]) * (1000 + step))
                (folders[rank] / f"tmp{rank}").rename(folders[rank] / "latest")
            else:
                data = (folders[rank] / "latest").read_bytes()
                assert data == data[:1] * (1000 + data[0])

    assert race(4, work) == [0] * 4


@pytest.mark.parametrize("size", [100, 300 * KIB + 1, 3 * MIB + 3])
def test_all_create_one_file_and_write_their_own_ranges(folders, size):
    data = noise(12 * size, size)

    def write(rank):
        with opened(folders[rank] / "file", os.O_WRONLY | os.O_CREAT) as file:
            for start in range(rank * size, len(data), 4 * size):
                os.pwrite(file, data[start : start + size], start)

    assert race(4, write) == [0] * 4
    for folder in folders:
        assert_holds(folder / "file", data)


def test_no_line_of_a_common_log_is_lost(folders):
    def log(rank):
        for number in range(15):
            with (folders[rank] / "log").open("a") as file:
                file.write(f"{rank} {number}\n")

    assert race(4, log) == [0] * 4
    lines = (folders[0] / "log").read_text().splitlines()
    for rank in range(4):
        assert [line for line in lines if line[0] == str(rank)] == [
            f"{rank} {n}" for n in range(15)
        ]


@every_kind
def test_locks_hold_across_mounts(folders, lock):
    with opened(folders[0] / "file", os.O_RDWR | os.O_CREAT) as file:
        lock(file, exclusive=False)
        assert is_free(folders[1] / "file", lock, exclusive=False)
        assert not is_free(folders[1] / "file", lock)
    assert is_free(folders[2] / "file", lock)


@every_kind
def test_a_counter_under_a_lock_loses_no_update(folders, lock):
    (folders[0] / "counter").write_text("10")

    def count(rank):
        for _ in range(10):
            with opened(folders[rank] / "counter", os.O_RDWR) as file:
                os.pread(file, 20, 0)  # What this caches is out of date once the lock is had.
                lock(file, wait=True)
                os.pwrite(file, b"%d" % (int(os.pread(file, 20, 0)) + 1), 0)

    assert race(4, count) == [0] * 4
    assert (folders[0] / "counter").read_text() == "50"


def test_unlocking_the_middle_of_a_range_keeps_its_ends(folders):
    with opened(folders[0] / "file", os.O_RDWR | os.O_CREAT) as file:
        posix_lock(file, start=0, length=30)
        os.lseek(file, 10, os.SEEK_SET)
        os.lockf(file, os.F_ULOCK, 10)
        free = [
            is_free(folders[1] / "file", posix_lock, start=at, length=1) for at in (9, 10, 19, 20)
        ]
        assert free == [False, True, True, False]
