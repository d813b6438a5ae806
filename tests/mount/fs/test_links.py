"""Hard and symbolic links, special files, inode numbers, and files without a name."""

import errno
import os
import socket
import stat

from ..harness.files import MIB, assert_holds, assert_same, fails_with, noise, opened
from ..harness.mount import forget_history


def test_hard_links_are_one_file(mount):
    (mount / "d").mkdir()
    (mount / "a").write_bytes(b"first")
    os.link(mount / "a", mount / "d/b")
    os.link(mount / "d/b", mount / "c")
    (mount / "d/b").write_bytes(b"second")
    assert (mount / "a").read_bytes() == b"second"
    assert (mount / "a").stat().st_nlink == 3
    with fails_with(errno.EEXIST):
        os.link(mount / "a", mount / "c")
    with fails_with(errno.EPERM):
        os.link(mount / "d", mount / "e")
    (mount / "a").unlink()
    mount.remount()
    assert (mount / "c").samefile(mount / "d/b")
    assert (mount / "c").stat().st_nlink == 2
    assert (mount / "c").read_bytes() == b"second"


def test_symbolic_links(mount):
    targets = {
        "relative": b"file",
        "dangling": b"/no/\xff\n",
        "long": b"x/" * 2047,
        "loop": b"loop",
    }
    (mount / "file").write_bytes(b"data")
    for name, target in targets.items():
        os.symlink(target, mount / name)
    mount.remount()
    for name, target in targets.items():
        assert os.readlink(bytes(mount / name)) == target
        assert (mount / name).lstat().st_size == len(target)
    assert (mount / "relative").read_bytes() == b"data"
    with fails_with(errno.ELOOP):
        (mount / "loop").stat()


def test_fifos_and_sockets(mount, monkeypatch):
    os.mkfifo(mount / "fifo")
    with opened(mount / "fifo", os.O_RDWR) as fifo:
        os.write(fifo, b"through")
        assert os.read(fifo, 100) == b"through"
    with monkeypatch.context() as patch, socket.socket(socket.AF_UNIX) as server:
        patch.chdir(mount.path)  # An address has room for only 108 bytes.
        server.bind("socket")
    mount.remount()
    assert (mount / "fifo").is_fifo()
    assert (mount / "socket").is_socket()


def test_device_nodes(root, mount):
    nodes = {
        "char": (stat.S_IFCHR, os.makedev(240, 3)),
        "block": (stat.S_IFBLK, os.makedev(241, 999)),
    }
    for name, (kind, device) in nodes.items():
        os.mknod(mount / name, kind | 0o600, device)
    mount.remount()
    for name, node in nodes.items():
        status = (mount / name).stat()
        assert (stat.S_IFMT(status.st_mode), status.st_rdev) == node


def test_inode_numbers_are_stable_and_never_reused(mount):
    def numbers():
        with os.scandir(mount.path) as entries:
            listed = {entry.name: entry.inode() for entry in entries}
        assert listed == {name: (mount / name).lstat().st_ino for name in listed}
        return listed

    (mount / "file").write_bytes(b"old")
    (mount / "directory").mkdir()
    (mount / "link").symlink_to("file")
    (mount / "removed").touch()
    before = numbers()
    assert len(set(before.values())) == 4
    removed = before.pop("removed")
    (mount / "removed").unlink()
    (mount / "file").write_bytes(b"new")
    mount.remount()
    assert numbers() == before
    (mount / "later").touch()
    assert numbers()["later"] not in [removed, *before.values()]


def test_a_reader_keeps_the_file_that_a_rename_replaced(mount):
    old, new = noise(3 * MIB, "old"), noise(3 * MIB, "new")
    (mount / "last").write_bytes(old)
    mount.remount()
    with open(mount / "last", "rb") as reader:
        (mount / "tmp").write_bytes(new)
        (mount / "tmp").rename(mount / "last")
        forget_history(mount)
        mount.run("gc")
        assert_same(reader.read(), old)
    assert_holds(mount / "last", new)
