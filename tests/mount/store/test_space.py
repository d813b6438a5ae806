"""Space comes back."""

import os

from ..harness.files import MIB, assert_holds, assert_same, fingerprint, noise
from ..harness.mount import forget_history
from ..harness.waiting import wait_until


def save_files(mount, count):
    """Files of 1 MiB that share packs."""
    files = {mount / f"file-{index}": noise(MIB, index) for index in range(count)}
    for path, data in files.items():
        path.write_bytes(data)
    mount.sync()
    return files


def test_deletes_and_overwrites_free_space_by_themselves(mount):
    (mount / "deleted").write_bytes(noise(20 * MIB, "deleted"))
    (mount / "overwritten").write_bytes(noise(20 * MIB, "overwritten"))
    mount.sync()
    assert mount.pack_bytes() >= 40 * MIB
    (mount / "deleted").unlink()
    (mount / "overwritten").write_bytes(b"small")
    forget_history(mount)
    wait_until(lambda: mount.pack_bytes() < MIB, "the packs to go")


def test_half_dead_packs_are_repacked_by_themselves(mount):
    files = save_files(mount, 24)
    kept = list(files)[::4]
    for path in files.keys() - kept:
        path.unlink()
    forget_history(mount)
    # Packs that are less than half dead may stay.
    wait_until(lambda: mount.pack_bytes() < 2 * len(kept) * MIB, "repacking")
    mount.remount()
    for path in kept:
        assert_holds(path, files[path])


def test_a_reader_follows_its_chunks_to_their_new_pack(mount):
    files = save_files(mount, 8)
    mount.remount()
    kept, *others = files
    with open(kept, "rb") as reader:
        before = mount.packs()
        for path in others:
            path.unlink()
        forget_history(mount)
        mount.run("gc")
        assert mount.packs() != before
        assert_same(reader.read(), files[kept])


def test_shared_chunks_stay_until_their_last_file_goes(mount):
    data = noise(6 * MIB)
    for name in "ab":
        (mount / name).write_bytes(data)
    (mount / "a").unlink()
    forget_history(mount)
    mount.run("gc")
    mount.remount()
    assert_holds(mount / "b", data)
    (mount / "b").unlink()
    forget_history(mount)
    mount.run("gc")
    assert mount.packs() == {}


def test_a_dry_run_changes_nothing_and_foretells_the_real_one(mount):
    data = noise(20 * MIB)
    (mount / "file").write_bytes(data)
    mount.sync()
    # Too little for the collector to repack by itself.
    os.truncate(mount / "file", 15 * MIB)
    forget_history(mount)
    before, size = fingerprint(mount.store / "packs"), mount.pack_bytes()

    planned = mount.run("gc", "--dry-run")
    mount.umount()
    assert mount.run("gc", "--dry-run") == planned
    assert fingerprint(mount.store / "packs") == before
    assert planned["freed_bytes"] >= 2 * MIB

    assert mount.run("gc") == planned | {"dry_run": False}
    assert abs(size - mount.pack_bytes() - planned["freed_bytes"]) < MIB / 10
    mount.mount()
    assert_holds(mount / "file", data[: 15 * MIB])
