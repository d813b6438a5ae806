"""The table of limits in docs/semantics.md. Depth has a file of its own."""

import errno
import json
import os
import struct
import subprocess

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import KIB, MIB, assert_holds, assert_same, fails_with, noise, opened

NEW = os.O_RDWR | os.O_CREAT
TIB = 1 << 40
LARGEST_FILE = 2**63 - 1


def test_a_name(folder):
    (folder / ("n" * 255)).touch()
    with fails_with(errno.ENAMETOOLONG):
        (folder / ("n" * 255)).rename(folder / ("n" * 256))
    refused = ckptfs("clone", folder / ("n" * 255), folder / ("n" * 256), code=1)
    assert "255 bytes" in refused.stderr
    assert os.listdir(folder) == ["n" * 255]


def test_a_links_target(folder):
    (folder / "longest").symlink_to("t" * 4095)
    assert os.readlink(folder / "longest") == "t" * 4095
    with fails_with(errno.ENAMETOOLONG):
        (folder / "longer").symlink_to("t" * 4096)


def test_one_extended_attribute(folder):
    name = "user.".ljust(255, "n")
    os.setxattr(folder, name, noise(64 * KIB))
    assert_same(os.getxattr(folder, name), noise(64 * KIB))
    with fails_with(errno.ERANGE):
        os.setxattr(folder, name + "n", b"")
    with fails_with(errno.E2BIG):
        os.setxattr(folder, name, noise(64 * KIB + 1))


def test_all_of_an_inodes_extended_attributes(folder):
    half = bytes(64 * KIB - len("user.a"))
    os.setxattr(folder, "user.a", half)
    os.setxattr(folder, "user.b", half)
    for name, value in (("user.c", b""), ("user.a", half + b"!")):
        with fails_with(errno.ENOSPC):
            os.setxattr(folder, name, value)
    os.removexattr(folder, "user.b")
    os.setxattr(folder, "user.c", half)
    assert sorted(os.listxattr(folder)) == ["user.a", "user.c"]


def test_the_largest_file(mount):
    with opened(mount / "file", os.O_WRONLY | os.O_CREAT) as file:
        os.pwrite(file, b"end", LARGEST_FILE - 3)
        # The kernel gives EINVAL for an offset that overflows, before ckptfs is asked.
        with fails_with(errno.EFBIG, errno.EINVAL):
            os.pwrite(file, b"!", LARGEST_FILE)
    with opened(mount / "file", os.O_WRONLY | os.O_APPEND) as file, fails_with(errno.EFBIG):
        os.write(file, b"!")
    mount.remount()
    with opened(mount / "file", os.O_RDONLY) as file:
        assert os.fstat(file).st_size == LARGEST_FILE
        assert os.pread(file, 4, LARGEST_FILE - 4) == b"\0end"


@pytest.mark.parametrize(("size", "known"), [(8 * MIB, True), (8 * MIB + 8, False)])
def test_a_header_past_its_bound_is_stored_as_plain_bytes(folder, size, known):
    header = json.dumps({"weight": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}})
    start = struct.pack("<Q", size) + header.encode().ljust(size)
    (folder / "model.safetensors").write_bytes(start + b"1234")
    ckptfs("snapshot", "create", folder, "kept")
    (folder / "model.safetensors").write_bytes(start + b"5678")
    [change] = ckptfs_json("diff", folder, "kept")["changes"]
    assert ("tensors" in change) == known
    assert_holds(folder / "model.safetensors", start + b"5678")


def test_a_sparse_file_of_10_tib_costs_what_its_data_does(mount, tmp_path):
    size, first, last = 10 * TIB, noise(MIB, "first"), noise(MIB, "last")

    def assert_whole(path):
        with opened(path, os.O_RDONLY) as file:
            assert os.fstat(file).st_size == size
            assert os.fstat(file).st_blocks * 512 < 3 * MIB
            assert_same(os.pread(file, MIB + 9, 0), first + bytes(9))
            assert_same(os.pread(file, 9, size // 2), bytes(9))
            assert_same(os.pread(file, 2 * MIB, size - MIB - 9), bytes(9) + last)

    (mount / "run").mkdir()
    with opened(mount / "run/sparse", NEW) as file:
        os.pwrite(file, first, 0)
        os.pwrite(file, last, size - MIB)
    mount.remount()
    subprocess.run(["cp", mount / "run/sparse", mount / "run/copy"], check=True)
    ckptfs("snapshot", "create", mount / "run", "kept")
    for name in ("sparse", "copy", ".ckptfs/snapshots/kept/sparse"):
        assert_whole(mount / "run" / name)

    with opened(mount / "run/copy", NEW) as file:
        os.pwrite(file, b"middle", size // 3)
    assert ckptfs_json("diff", mount / "run", "kept")["change_count"] == 1
    usage = mount.run("du")
    assert usage["written_bytes"] == 2 * size
    assert 2 * MIB <= usage["stored_bytes"] <= mount.pack_bytes() < 2.1 * MIB
    assert mount.run("check", "--read-data")["ok"]

    mount.umount()
    ckptfs("export", mount.store, "run/sparse", tmp_path / "exported")
    assert_whole(tmp_path / "exported")
    (tmp_path / "exported").unlink()
