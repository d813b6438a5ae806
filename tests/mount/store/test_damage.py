"""Bytes come back exactly, or the read fails."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import pytest

from ..harness.cli import ckptfs
from ..harness.files import KIB, MIB, assert_holds, assert_same, fails_with, noise, opened
from ..harness.mount import forget_history
from ..harness.waiting import wait_until

VICTIM, BYSTANDER = noise(6 * MIB, "victim"), noise(2 * MIB, "bystander")


def flip_a_byte(pack):
    with opened(pack, os.O_RDWR) as file:
        middle = os.fstat(file).st_size // 2
        os.pwrite(file, bytes([os.pread(file, 1, middle)[0] ^ 1]), middle)


def zero_a_run(pack):
    """It is too long for parity to mend."""
    with opened(pack, os.O_RDWR) as file:
        os.pwrite(file, bytes(200 * KIB), os.fstat(file).st_size // 2)


def cut_short(pack):
    os.truncate(pack, pack.stat().st_size // 2)


def damage(mount, harm):
    """Harms a pack that only run/victim uses. Leaves the store unmounted."""
    (mount / "run").mkdir()
    (mount / "run/victim").write_bytes(VICTIM)
    mount.sync()
    packs = mount.packs()
    (mount / "bystander").write_bytes(BYSTANDER)
    mount.umount()
    mount.expect_sound_store = False
    harm(max(packs, key=packs.get))


def damaged_files(mount, *options):
    report = mount.run("check", *options, code=1)
    assert report["ok"] is False
    return [file["path"] for file in report["damaged"]]


@pytest.mark.parametrize("harm", [zero_a_run, cut_short, os.unlink])
def test_damage_is_refused_named_and_mended(mount, harm):
    damage(mount, harm)
    assert damaged_files(mount, "--read-data") == ["run/victim"]
    if harm is not zero_a_run:
        assert damaged_files(mount) == ["run/victim"]

    mount.mount()
    with fails_with(errno.EIO), opened(mount / "run/victim", os.O_RDONLY) as file:
        offset = 0
        while piece := os.read(file, 100_000):
            assert_same(piece, VICTIM[offset : offset + len(piece)])
            offset += len(piece)
    assert_holds(mount / "bystander", BYSTANDER)
    assert mount.status()["errors"] != []
    assert "run/victim" in ckptfs("check", mount.path, "--read-data", code=1).stdout
    ckptfs("check", mount / "bystander", "--read-data")

    (mount / "again").write_bytes(VICTIM)
    mount.remount()
    assert_holds(mount / "again", VICTIM)
    assert_holds(mount / "run/victim", VICTIM)
    mount.run("gc")
    ckptfs("check", mount.path, "--read-data")
    mount.expect_sound_store = True


def test_a_flipped_bit_is_mended_logged_and_counted(mount):
    damage(mount, flip_a_byte)
    packs = set(mount.packs())
    mount.mount()
    assert_holds(mount / "run/victim", VICTIM)
    assert (mount.status()["mended_packs"], mount.status()["errors"]) == (1, [])
    assert "its parity has mended" in (mount.store / "log").read_text()
    wait_until(lambda: packs - set(mount.packs()), "the pack to be rewritten")
    assert mount.run("check", "--read-data")["mended_packs"] == 0


def test_a_repair_rewrites_what_a_check_only_reports(mount):
    damage(mount, flip_a_byte)
    assert "parity has mended 1" in ckptfs("check", mount.store, "--read-data").stdout
    assert mount.run("check", "--repair", "--read-data")["mended_packs"] == 1
    assert mount.run("check", "--read-data")["mended_packs"] == 0


def test_a_pack_that_comes_back_is_no_longer_damaged(mount, tmp_path):
    damage(mount, lambda pack: pack.rename(tmp_path / pack.name))
    assert damaged_files(mount) == ["run/victim"]
    shutil.move(next(tmp_path.glob("*.pack")), mount.store / "packs")
    assert mount.run("check")["ok"]
    mount.mount()
    (mount / "again").write_bytes(VICTIM)
    mount.sync()
    assert mount.status()["duplicate_bytes"] == len(VICTIM)


def test_what_check_found_is_mended_by_saving_over_the_file(mount):
    damage(mount, zero_a_run)
    assert damaged_files(mount, "--read-data") == ["run/victim"]
    mount.mount()
    (mount / "run/victim").write_bytes(VICTIM)
    mount.remount()
    assert_holds(mount / "run/victim", VICTIM)
    mount.expect_sound_store = True


def test_a_reader_that_retries_does_not_flood_the_log(mount):
    damage(mount, os.unlink)
    mount.mount()
    with opened(mount / "run/victim", os.O_RDONLY) as file:
        for _ in range(200):
            with fails_with(errno.EIO):
                os.pread(file, 4096, 0)
    assert 1 <= (mount.store / "log").read_text().count("answering EIO") < 20


def test_a_mapping_of_damaged_bytes_faults(mount):
    damage(mount, zero_a_run)
    mount.mount()
    script = "import mmap; mmap.mmap(0, 0, prot=mmap.PROT_READ)[:]"
    with open(mount / "run/victim", "rb") as file:
        reader = subprocess.run([sys.executable, "-c", script], stdin=file, cwd=mount.path.parent)
    assert reader.returncode == -signal.SIGBUS


def test_deleting_the_damaged_file_leaves_a_sound_store(mount):
    damage(mount, os.unlink)
    mount.mount()
    (mount / "run/victim").unlink()
    forget_history(mount)
    mount.run("gc")
    mount.expect_sound_store = True
