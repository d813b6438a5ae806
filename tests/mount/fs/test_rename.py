"""rename, in all its forms."""

import errno
import os

from ..harness.files import fails_with, noise, opened
from ..harness.processes import race
from ..harness.syscalls import EXCHANGE, NOREPLACE, renameat2


def test_noreplace(folder):
    (folder / "a").write_text("a")
    (folder / "b").write_text("b")
    with fails_with(errno.EEXIST):
        renameat2(folder / "a", folder / "b", NOREPLACE)
    renameat2(folder / "a", folder / "c", NOREPLACE)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"b": "b", "c": "a"}


def test_exchange_of_a_file_and_a_directory(mount):
    (mount / "left/x").mkdir(parents=True)
    (mount / "left/x/inner").write_text("inner")
    (mount / "right").mkdir()
    (mount / "right/y").write_text("file")
    with fails_with(errno.ENOENT):
        renameat2(mount / "left/x", mount / "right/missing", EXCHANGE)
    renameat2(mount / "left/x", mount / "right/y", EXCHANGE)
    mount.remount()
    assert (mount / "left/x").read_text() == "file"
    assert (mount / "right/y/inner").read_text() == "inner"
    assert [(mount / name).stat().st_nlink for name in ("left", "right")] == [2, 3]


def test_a_directory_moves_with_its_open_files(mount):
    (mount / "7.tmp/deep").mkdir(parents=True)
    (mount / "run/7").mkdir(parents=True)
    with opened(mount / "7.tmp/deep/file", os.O_WRONLY | os.O_CREAT) as file:
        os.write(file, b"before ")
        (mount / "7.tmp").rename(mount / "run/7")
        os.write(file, b"after")
    mount.remount()
    assert os.listdir(mount.path) == ["run"]
    assert (mount / "run/7/deep/file").read_bytes() == b"before after"
    assert [(mount / name).stat().st_nlink for name in (".", "run")] == [3, 3]


def test_renames_that_change_nothing(folder):
    (folder / "full/sub").mkdir(parents=True)
    (folder / "empty").mkdir()
    (folder / "file").touch()
    os.link(folder / "file", folder / "link")
    before = sorted(folder.rglob("*"))
    for source, target, number in [
        ("empty", "full", errno.ENOTEMPTY),
        ("file", "empty", errno.EISDIR),
        ("empty", "file", errno.ENOTDIR),
        ("full", "full/sub/inside", errno.EINVAL),
        ("missing", "file", errno.ENOENT),
    ]:
        with fails_with(number):
            os.rename(folder / source, folder / target)
    os.rename(folder / "file", folder / "link")
    assert sorted(folder.rglob("*")) == before


def test_readers_always_find_a_whole_target(folder):
    versions = [noise(100_000 + index, index) for index in range(60)]
    (folder / "last").write_bytes(versions[0])

    def replace_or_read(rank):
        for data in versions:
            if rank == 0:
                (folder / "tmp").write_bytes(data)
                (folder / "tmp").rename(folder / "last")
            else:
                assert all((folder / "last").read_bytes() in versions for _ in range(5))

    assert race(4, replace_or_read) == [0] * 4
