"""A local store is given a bucket."""

import os

import pytest

from ..fixtures.make_store import assert_whole_and_working, unpack
from ..harness.cli import ckptfs
from ..harness.files import MIB, assert_holds, noise


@pytest.mark.parametrize("sealed", [False, True])
def test_it_keeps_its_history_and_a_copy_that_failed_goes_on(
    new_mount, new_machine, recovered, bucket, proxy, key_file, sealed
):
    key = ("--key-file", key_file) if sealed else ()
    old = new_mount("old", "old-mnt")
    old.mount()
    (old / "model").write_bytes(noise(40 * MIB, 1))
    ckptfs("snapshot", "create", old.path, "first")
    (old / "model").write_bytes(noise(MIB, 2))
    arguments = ("init", old.store.parent / "store-0", "--blobs", bucket.url, *key)
    assert "in use" in ckptfs(*arguments, "--from", old.store, code=1).stderr
    old.umount()
    inside = ("init", old.store / "new", "--blobs", bucket.url, "--from", old.store)
    assert "outside" in ckptfs(*inside, code=1).stderr

    proxy.fault = lambda ask: "denied" if ask.command == "PUT" and "/parts/" in ask.path else None
    ckptfs(*arguments, "--from", old.store, code=1)
    proxy.behave()
    assert "run it again" in ckptfs("ls", bucket.url, *key, code=1).stderr
    uploads = proxy.count("PUT", "/packs/")
    new = new_machine("init", "--from", old.store, *key)
    assert proxy.count("PUT", "/packs/") == uploads
    new.mount()
    (new / "later").write_bytes(noise(MIB, 3))
    new.run("sync", "--remote")

    other = recovered(new, *key)
    assert sorted(os.listdir(other.path)) == ["later", "model"]
    assert_holds(other / "model", noise(MIB, 2))
    assert_holds(other / ".ckptfs/snapshots/first/model", noise(40 * MIB, 1))


def test_a_store_of_format_1(new_machine, tmp_path):
    manifest = unpack("format-1", tmp_path / "old")
    assert_whole_and_working(new_machine("init", "--from", tmp_path / "old"), manifest)
