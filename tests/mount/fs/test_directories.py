"""Names, listings and statfs."""

import errno
import os

import pytest

from ..harness.cli import ckptfs
from ..harness.files import MIB, fails_with, noise, opened
from ..harness.syscalls import NOREPLACE, renameat2

ODD_NAMES = [b"\xff\xfe", b"new\nline", b'"quo\\ted"', b"\x1b[31m", b" ", b"-", b"...", b"A", b"a"]
ODD_NAMES += ["\u00e9".encode(), "e\u0301".encode()]


def test_a_name_may_hold_any_bytes(mount):
    names = [*ODD_NAMES, bytes(byte for byte in range(1, 256) if byte != ord("/"))]
    for name in names:
        (mount / os.fsdecode(name)).write_bytes(name)
    mount.remount()
    assert sorted(os.listdir(bytes(mount.path))) == sorted(names)
    for name in names:
        assert (mount / os.fsdecode(name)).read_bytes() == name


def test_reports_stay_valid_whatever_the_names(mount):
    mount.expect_sound_store = False
    for name in ODD_NAMES:
        (mount / os.fsdecode(name)).write_bytes(noise(MIB))
    mount.umount()
    for pack in mount.packs():
        pack.unlink()

    paths = {file["path"] for file in mount.run("check", code=1)["damaged"]}
    assert len(paths) == len(ODD_NAMES)
    assert paths > {name.decode() for name in ODD_NAMES if name != b"\xff\xfe"}
    text = ckptfs("check", mount.store, code=1).stdout
    assert len(text.splitlines()) >= len(ODD_NAMES)
    assert "\x1b" not in text
    assert "new\nline" not in text


def test_a_name_has_at_most_255_bytes(folder):
    longest, too_long = folder / ("n" * 255), folder / ("n" * 256)
    longest.touch()
    for call in (os.stat, os.mkdir, os.mkfifo, os.unlink, longest.rename):
        with fails_with(errno.ENAMETOOLONG):
            call(too_long)
    with fails_with(errno.ENAMETOOLONG):
        too_long.touch()
    assert os.listdir(folder) == [longest.name]
    assert os.statvfs(folder).f_namemax == 255


MAKERS = {
    "create": lambda _, path: os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)),
    "mkdir": lambda _, path: os.mkdir(path),
    "mkfifo": lambda _, path: os.mkfifo(path),
    "symlink": os.symlink,
    "link": os.link,
    "rename": os.rename,
    "rename-noreplace": lambda file, path: renameat2(file, path, NOREPLACE),
}


@pytest.mark.parametrize("how", MAKERS)
def test_the_reserved_name_cannot_be_made(folder, how):
    (folder / "file").touch()
    with pytest.raises(OSError):
        MAKERS[how](folder / "file", folder / ".ckptfs")
    assert os.listdir(folder) == ["file"]
    MAKERS[how](folder / "file", folder / ".ckptfs2")


def test_mkdir_and_rmdir(folder):
    (folder / "a/b").mkdir(parents=True)
    (folder / "a/file").touch()
    assert (folder / "a").stat().st_nlink == 3
    for call, name, number in [
        (os.mkdir, "a", errno.EEXIST),
        (os.mkdir, "missing/b", errno.ENOENT),
        (os.rmdir, "a", errno.ENOTEMPTY),
        (os.rmdir, "a/file", errno.ENOTDIR),
        (os.unlink, "a/b", errno.EISDIR),
    ]:
        with fails_with(number):
            call(folder / name)
    with opened(folder / "a/b", os.O_RDONLY) as removed:
        (folder / "a/b").rmdir()
        assert os.listdir(removed) == []
        with fails_with(errno.ENOENT):
            os.mkdir("c", dir_fd=removed)
    assert (folder / "a").stat().st_nlink == 2


def test_a_listing_survives_changes(folder):
    # Long names, so that the listing takes many requests.
    names = [f"{index:04}".ljust(100, "x") for index in range(1500)]
    for name in names:
        os.mknod(folder / name)
    staying, leaving = names[::2], names[1::2]
    seen = []
    with os.scandir(folder) as entries:
        for entry in entries:
            seen.append(entry.name)
            if leaving:
                (folder / leaving.pop(len(leaving) // 2)).unlink()
                os.mknod(folder / f"new-{len(leaving)}")
    assert len(seen) == len(set(seen))
    assert set(seen) >= set(staying)


def test_removing_each_entry_as_it_is_listed_empties_the_directory(folder):
    for index in range(1000):
        os.mknod(folder / f"{index:04}".ljust(100, "x"))
    with os.scandir(folder) as entries:
        for entry in entries:
            os.unlink(entry)
    folder.rmdir()


def test_statfs_tells_of_the_stores_disk(disk, mount_on_disk):
    def available(path):
        status = os.statvfs(path)
        return status.f_bavail * status.f_frsize

    mount = mount_on_disk
    ours, theirs = os.statvfs(mount.path), os.statvfs(disk.path)
    assert ours.f_blocks * ours.f_frsize == theirs.f_blocks * theirs.f_frsize
    assert ours.f_favail > 0
    before = available(mount.path)
    assert 0 < before <= available(disk.path)
    (mount / "file").write_bytes(noise(20 * MIB))
    mount.sync()
    assert before - available(mount.path) == pytest.approx(20 * MIB, abs=2 * MIB)
