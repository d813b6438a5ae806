"""Modes, owners, times and extended attributes."""

import errno
import os
import stat
import subprocess
import time

import pytest

from ..harness.files import fails_with, noise, opened
from ..harness.processes import OTHER_GROUP, OTHER_USER, succeeds_as_other_user


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def owner_of(path):
    return path.lstat().st_uid, path.lstat().st_gid


def test_block_size_is_large_for_a_file_about_to_be_written_and_small_for_one_to_be_read(mount):
    (mount / "file").write_bytes(bytes(2**21))
    assert (mount / "file").stat().st_blksize == 2**16
    with opened(mount / "file", os.O_WRONLY | os.O_TRUNC) as descriptor:
        assert os.fstat(descriptor).st_blksize == 2**20


def test_asking_for_the_birth_time_gives_the_other_attributes(mount):
    (mount / "file").write_bytes(bytes(5))
    command = ["stat", "--format=%s %W", mount / "file"]
    assert subprocess.check_output(command) == b"5 0\n"


def test_modes_and_owners_survive_a_remount(root, mount):
    (mount / "file").touch()
    (mount / "directory").mkdir()
    (mount / "link").symlink_to("file")
    owners = {"file": (1, 2), "directory": (4_000_000_000, 4), "link": (5, 6), ".": (7, 8)}
    modes = {"file": 0o6751, "directory": 0o1700, ".": 0o750}
    for name, owner in owners.items():
        os.lchown(mount / name, *owner)
    for name, mode in modes.items():
        (mount / name).chmod(mode)
    mount.remount()
    assert {name: owner_of(mount / name) for name in owners} == owners
    assert {name: mode_of(mount / name) for name in modes} == modes


def test_new_files_follow_their_maker_and_umask(root, folder):
    folder.chmod(0o777)
    assert succeeds_as_other_user("umask 027 && touch file && mkdir directory", folder)
    assert (mode_of(folder / "file"), mode_of(folder / "directory")) == (0o640, 0o750)
    assert owner_of(folder / "file") == owner_of(folder / "directory") == (OTHER_USER, OTHER_GROUP)


def test_permissions_bind_other_users(root, folder):
    for name, mode in {"public": 0o644, "private": 0o600}.items():
        (folder / name).write_text("data")
        (folder / name).chmod(mode)
    assert succeeds_as_other_user("cat public", folder)
    for script in (
        "cat private",
        "echo >> public",
        "chmod 666 public",
        "touch new",
        "rm -f public",
    ):
        assert not succeeds_as_other_user(script, folder), script
    folder.chmod(0o1777)
    assert succeeds_as_other_user("touch new && rm new", folder)
    assert not succeeds_as_other_user("rm -f public", folder)


def test_a_setgid_directory_hands_down_its_group(root, folder):
    os.chown(folder, 0, 777)
    folder.chmod(0o2777)
    assert succeeds_as_other_user("mkdir sub && touch sub/file && ln -s file sub/link", folder)
    for name in ("sub", "sub/file", "sub/link"):
        assert owner_of(folder / name) == (OTHER_USER, 777)
    assert mode_of(folder / "sub") & stat.S_ISGID
    assert not mode_of(folder / "sub/file") & stat.S_ISGID


@pytest.mark.parametrize(
    "script",
    ["echo >> file", "echo 1<> file", ": > file", "truncate -s 1 file", "fallocate -l 99 file"],
)
def test_another_users_change_clears_set_id_bits(root, folder, script):
    (folder / "file").write_text("data")
    (folder / "file").chmod(0o6777)
    assert succeeds_as_other_user(script, folder)
    # The mode alone, as the kernel caches it: asking for the size too would refresh it.
    assert succeeds_as_other_user('test "$(stat -c %a file)" = 777', folder)
    assert mode_of(folder / "file") == 0o777


def test_roots_write_keeps_set_id_bits_and_chown_clears_them(root, folder):
    (folder / "file").touch()
    (folder / "file").chmod(0o6755)
    (folder / "file").write_text("data")
    assert mode_of(folder / "file") == 0o6755
    os.chown(folder / "file", OTHER_USER, -1)
    assert mode_of(folder / "file") == 0o755


def test_times_keep_their_nanoseconds(mount):
    times = {
        "file": (1_600_000_000_123_456_789, 1_700_000_000_987_654_321),
        "directory": (-1_000_000_001, 5_000_000_000_000_000_001),
        "link": (0, 1),
        "set-before-close": (3, 4),
    }
    (mount / "file").write_bytes(b"data")
    (mount / "directory").mkdir()
    (mount / "link").symlink_to("file")
    with opened(mount / "set-before-close", os.O_WRONLY | os.O_CREAT) as file:
        os.write(file, b"data")
        for name, pair in times.items():
            os.utime(mount / name, ns=pair, follow_symlinks=False)
    changed = {name: (mount / name).lstat().st_ctime_ns for name in times}
    mount.remount()
    for name, pair in times.items():
        status = (mount / name).lstat()
        assert (status.st_atime_ns, status.st_mtime_ns) == pair
        assert status.st_ctime_ns == changed[name]


def test_mtime_is_that_of_the_write_not_of_the_close(folder):
    with opened(folder / "file", os.O_WRONLY | os.O_CREAT) as file:
        os.utime(file, ns=(0, 0))
        os.write(file, b"data")
        written = os.fstat(file).st_mtime_ns
    assert 0 < written <= time.time_ns()
    before = (folder / "file").stat()
    (folder / "file").chmod(0o600)
    (folder / "file").read_bytes()
    after = (folder / "file").stat()
    assert before.st_mtime_ns == after.st_mtime_ns == written
    assert after.st_ctime_ns > before.st_ctime_ns


def test_directory_mtimes_follow_their_entries(folder):
    for change in (
        lambda: (folder / "a").touch(),
        lambda: (folder / "a").rename(folder / "b"),
        lambda: os.link(folder / "b", folder / "c"),
        lambda: (folder / "b").unlink(),
        lambda: (folder / "d").mkdir(),
        lambda: (folder / "d").rmdir(),
    ):
        os.utime(folder, ns=(0, 0))
        change()
        assert folder.stat().st_mtime_ns > 0
    os.utime(folder, ns=(0, 0))
    (folder / "c").write_bytes(b"only the file changes")
    assert folder.stat().st_mtime_ns == 0


def test_xattrs_survive_a_rewrite_a_rename_and_a_remount(mount):
    values = {"user.empty": b"", "user.binary": noise(3000), "user." + "n" * 250: b"long name"}
    (mount / "tmp").touch()
    (mount / "directory").mkdir()
    for name, value in values.items():
        os.setxattr(mount / "tmp", name, value)
        os.setxattr(mount / "directory", name, value)
    (mount / "tmp").write_bytes(b"data")
    (mount / "tmp").rename(mount / "file")
    mount.remount()
    for path in (mount / "file", mount / "directory"):
        assert {name: os.getxattr(path, name) for name in os.listxattr(path)} == values


def test_xattr_flags_and_errors(folder):
    with fails_with(errno.ENODATA):
        os.setxattr(folder, "user.a", b"1", os.XATTR_REPLACE)
    os.setxattr(folder, "user.a", b"1", os.XATTR_CREATE)
    with fails_with(errno.EEXIST):
        os.setxattr(folder, "user.a", b"2", os.XATTR_CREATE)
    os.setxattr(folder, "user.a", b"3", os.XATTR_REPLACE)
    assert os.getxattr(folder, "user.a") == b"3"
    os.removexattr(folder, "user.a")
    assert os.listxattr(folder) == []
    for call in (os.getxattr, os.removexattr):
        with fails_with(errno.ENODATA):
            call(folder, "user.a")
    with fails_with(errno.EOPNOTSUPP):
        os.setxattr(folder, "unknown.a", b"1")
