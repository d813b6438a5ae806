"""copy_file_range shares chunks."""

import os
import subprocess

from ..harness.files import KIB, MIB, assert_holds, noise, opened
from ..harness.syscalls import copy_file_range


def test_cp_moves_no_data(mount):
    data = noise(12 * MIB + 5)
    (mount / "original").write_bytes(data)
    mount.sync()
    ingested, packs = mount.status()["ingested_bytes"], mount.packs()

    subprocess.run(["cp", mount / "original", mount / "by-cp"], check=True)
    with open(mount / "original", "rb") as source, open(mount / "by-call", "wb") as target:
        assert copy_file_range(source.fileno(), target.fileno(), 2 * len(data)) == len(data)
        assert copy_file_range(source.fileno(), target.fileno(), len(data)) == 0
    mount.sync()
    assert mount.status()["ingested_bytes"] == ingested
    assert mount.packs() == packs

    (mount / "original").unlink()
    mount.run("gc")
    mount.remount()
    assert_holds(mount / "by-cp", data)
    assert_holds(mount / "by-call", data)


def test_a_copy_and_its_source_change_independently(mount):
    data = noise(3 * MIB)
    (mount / "a").write_bytes(data)
    subprocess.run(["cp", mount / "a", mount / "b"], check=True)
    for name in "ab":
        with opened(mount / name, os.O_WRONLY) as file:
            os.pwrite(file, name.encode(), MIB)
    mount.remount()
    for name in "ab":
        assert_holds(mount / name, data[:MIB] + name.encode() + data[MIB + 1 :])


def test_unaligned_ranges_of_a_file_that_is_still_open(mount):
    data, expected = noise(5 * MIB), bytearray(noise(4 * MIB, "target"))
    (mount / "target").write_bytes(expected)
    assert_holds(mount / "target", expected)
    with (
        opened(mount / "source", os.O_RDWR | os.O_CREAT) as source,
        opened(mount / "target", os.O_RDWR) as target,
    ):
        os.write(source, data)
        for start, to, length in [(7, 100 * KIB + 1, 2 * MIB + 3), (MIB, 4 * MIB - 9, 4 * MIB)]:
            assert copy_file_range(source, target, length, start, to) == length
            expected[to : to + length] = data[start : start + length]
        assert copy_file_range(target, target, MIB, 5, 6 * MIB) == MIB
        expected[6 * MIB : 7 * MIB] = expected[5 : MIB + 5]
        os.ftruncate(source, 0)
        assert_holds(mount / "target", expected)
    mount.remount()
    assert_holds(mount / "target", expected)


def test_cp_keeps_holes_and_attributes(folder):
    with opened(folder / "a", os.O_WRONLY | os.O_CREAT, 0o640) as file:
        os.pwrite(file, noise(MIB), 20 * MIB)
    os.setxattr(folder / "a", "user.step", b"7")
    os.utime(folder / "a", ns=(1, 2))
    subprocess.run(["cp", "-a", folder / "a", folder / "b"], check=True)
    copy = (folder / "b").stat()
    assert (copy.st_mode & 0o777, copy.st_mtime_ns, copy.st_blocks * 512) == (0o640, 2, MIB)
    assert os.getxattr(folder / "b", "user.step") == b"7"
    assert_holds(folder / "b", bytes(20 * MIB) + noise(MIB))
