"""A lost machine's store comes back from its bucket, as of one moment."""

import datetime
import errno
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..checkpoints.formats import torch_zip
from ..checkpoints.replay import living_writer, write
from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, fails_with, noise
from ..harness.mount import forget_everything
from ..harness.rotation import Rotation, observe
from ..harness.waiting import DEADLINE, wait_until
from ..store.test_damage import flip_a_byte
from .proxy import FAULTS

OLD, NEW = noise(9 * MIB, "old"), noise(20 * MIB, "new")
FIRST_SEED = int(os.environ.get("CKPTFS_SEED", "0"))
LOSSES = int(os.environ.get("CKPTFS_LOST_MACHINES", "4"))


def fill(mount):
    (mount / "run").mkdir()
    (mount / "run/model").write_bytes(OLD)
    ckptfs("snapshot", "create", mount / "run", "first")
    (mount / "run/model").write_bytes(NEW)
    wait_until(lambda: ckptfs_json("versions", mount / "run")["versions"], "a version")
    mount.run("sync", "--remote")


def test_a_save_that_was_lost_with_its_machine_is_undone_on_the_next(mount, recovered):
    names = ["model.pt", "optimizer.pt"]
    saves = [write(name, torch_zip(step)) for step in (1, 2, 3) for name in names]
    with living_writer(mount.path, saves[:-1]):
        mount.run("sync", "--remote")
        mount.kill()
    mount = recovered(mount)
    assert [(mount / name).read_bytes() for name in names] == [torch_zip(2)] * 2


def test_the_tree_and_its_history_come_back_with_no_pack_downloaded(
    mount, recovered, proxy, bucket
):
    before = datetime.datetime.now(datetime.UTC)
    fill(mount)
    versions = [it["number"] for it in ckptfs_json("versions", mount / "run")["versions"]]
    mount.run("sync", "--remote")
    dry_run = ("--blobs", bucket.url, "--dry-run", "--take-over")
    planned = ckptfs_json("recover", mount.store.parent / "x", *dry_run)
    assert datetime.datetime.fromisoformat(planned["came_back_to"]) > before
    assert not (mount.store.parent / "x").exists()
    (mount / "not-fenced").touch()
    mount.run("sync", "--remote")

    mount = recovered(mount)
    assert (mount / "run/model").stat().st_size == len(NEW)
    listed = (mount / "run/.ckptfs/versions").iterdir()
    now = sorted(int(path.name) for path in listed if path.name != "latest")
    assert now[: len(versions)] == versions
    assert proxy.count("GET", "/packs/") == 0
    assert_holds(mount / "run/.ckptfs/snapshots/first/model", OLD)
    connections = proxy.connections
    assert_holds(mount / "run/model", NEW)
    requests = proxy.count("GET", "/packs/")
    assert requests < 12  # For some 50 chunks.
    mount.remount()
    assert_holds(mount / "run/model", NEW)
    assert proxy.count("GET", "/packs/") == requests
    assert connections < len(proxy.requests) / 2


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + LOSSES))
def test_losing_the_machine_at_a_random_moment(
    new_machine, recovered, proxy, bucket, key_file, seed
):
    dice = random.Random(seed)
    key = ("--key-file", key_file) if seed % 2 else ()
    mount = new_machine("init", *key)
    mount.mount()
    proxy.misbehave(0.15, seed, [fault for fault in FAULTS if fault != "stall"])
    writer = Rotation(mount.path, fsync_every=dice.choice([None, 2]))
    writer.start()
    try:
        wait_until(lambda: len(writer.states) > 20, "the writer")
        acknowledged = 0
        if dice.random() < 0.5:
            acknowledged = len(writer.states) - 2
            # The command exits 1 if it meets the writer in an overwrite, yet uploads all before it.
            assert "unfinished_overwrites" in mount.run("sync", "--remote", code={0, 1})
        more = dice.randrange(1, 25)
        moment = len(proxy.requests) + more
        wait_until(lambda: len(proxy.requests) >= moment, "the uploads")
        assert writer.is_alive(), writer.error
        mount.kill()
    finally:
        writer.stop.set()
        writer.join(DEADLINE)

    mount = recovered(mount, *key)
    proxy.behave()
    tree = observe(mount.path, mount.run("check", "--read-data")["interrupted"])
    assert tree in writer.states, f"the tree never looked like this: {tree}"
    assert tree in writer.states[acknowledged:], "what sync --remote acknowledged is lost"
    print(f"it came back to state {writer.states.index(tree)} of {len(writer.states)}")
    mount.remount()  # An upload of the lost machine may have ended only after the first listing.
    forget_everything(mount)

    def is_empty():
        mount.run("gc", "--drop-kept")  # The lost machine's last uploads are set aside.
        return not bucket.sizes("packs/")

    wait_until(is_empty, "the bucket's packs to go")


def test_the_old_writer_is_fenced(mount, new_mount, recovered, bucket, proxy, line, tmp_path):
    fill(mount)
    proxy.go_down()
    new = new_mount("new", "new-mnt")
    elsewhere = ("env", f"AWS_ENDPOINT_URL={line.endpoint}")
    ckptfs("recover", new.store, "--blobs", bucket.url, "--take-over", launcher=elsewhere)
    (mount / "only-here").write_bytes(OLD[::-1])
    (mount / "run/model").unlink()
    mount.sync()
    proxy.behave()
    assert "another writer has taken over" in ckptfs("sync", mount.path, "--remote", code=1).stderr
    with fails_with(errno.EIO):
        (mount / "more").touch()
    assert "fenced" in mount.status()["errors"][0]
    ckptfs("umount", mount.path, code=1)
    assert "fenced" in ckptfs("mount", mount.store, mount.path, code=1).stderr
    ckptfs("export", mount.store, "only-here", tmp_path / "saved")
    assert_holds(tmp_path / "saved", OLD[::-1])

    new.mount()
    assert not (new / "only-here").exists()
    (new / "later").write_bytes(NEW[::-1])
    new.umount()
    third = recovered(new)
    assert_holds(third / "run/model", NEW)
    assert_holds(third / "later", NEW[::-1])


def test_check_and_export_need_only_the_bucket_and_change_nothing(mount, bucket, proxy, tmp_path):
    fill(mount)
    mount.umount()
    proxy.requests.clear()
    assert ckptfs_json("check", bucket.url, "--read-data")["files"] == 1
    ckptfs("export", bucket.url, "run/.ckptfs/snapshots/first", tmp_path / "out")
    assert_holds(tmp_path / "out/model", OLD)
    assert {method for method, _, _ in proxy.requests} == {"GET"}


@pytest.mark.parametrize("harm", ["remove", "zero_a_run"])
def test_check_sees_past_a_sound_cache_and_saving_again_mends(mount, recovered, bucket, harm):
    (mount / "model").write_bytes(OLD)
    mount.run("sync", "--remote")
    getattr(bucket, harm)(bucket.largest_pack())
    report = mount.run("check", "--read-data", code=1)
    assert [file["path"] for file in report["damaged"]] == ["model"]
    (mount / "copy").write_bytes((mount / "model").read_bytes())
    mount.umount()
    assert_holds(recovered(mount) / "model", OLD)


def test_a_flipped_bit_in_the_bucket_is_mended_and_its_pack_replaced(mount, recovered, bucket):
    (mount / "model").write_bytes(OLD)
    mount.umount()
    pack = bucket.largest_pack()
    bucket.flip_a_byte(pack)
    mount = recovered(mount)
    assert_holds(mount / "model", OLD)
    wait_until(lambda: mount.run("du")["store"]["kept_freed"]["packs"], "the pack to be replaced")
    mount.run("gc", "--drop-kept")
    wait_until(lambda: pack not in bucket.sizes("packs/"), "the pack to go")
    assert mount.run("check", "--read-data")["mended_packs"] == 0


def test_a_lost_database_costs_no_save_that_awaits_its_upload(mount, recovered, proxy):
    proxy.go_down()
    (mount / "model").write_bytes(OLD)
    ckptfs("umount", mount.path, "--no-wait")
    shutil.rmtree(mount.store / "metadata")
    proxy.behave()
    assert mount.run("check", "--repair")["ok"]
    mount.mount()
    mount.run("sync", "--remote")
    assert_holds(recovered(mount) / "model", OLD)


def test_rot_in_the_cache_is_no_damage(mount):
    (mount / "model").write_bytes(OLD)
    for _ in ("a whole pack", "a downloaded piece"):
        mount.umount()
        packs = mount.packs()
        flip_a_byte(max(packs, key=packs.get))
        mount.mount()
        assert_holds(mount / "model", OLD)
        assert mount.status()["errors"] == []


@pytest.mark.parametrize("harm", ["remove", "flip_a_byte"])
def test_a_damaged_log_is_refused_by_name(mount, bucket, tmp_path, harm):
    fill(mount)
    mount.umount()
    victim = sorted(bucket.sizes("log/"))[1]
    getattr(bucket, harm)(victim)
    assert victim in ckptfs("recover", tmp_path / "new", "--blobs", bucket.url, code=1).stderr
    (tmp_path / "mnt").mkdir()
    assert "did not finish" in ckptfs("mount", tmp_path / "new", tmp_path / "mnt", code=1).stderr


def test_strays_are_found_on_every_page_of_a_listing(mount, bucket, proxy):
    mount.umount()
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(bucket.write, (f"packs/{n:016x}.pack" for n in range(1003)), [b"x"] * 1003)
        )
    bucket.write("packs/notes.txt", b"not ours")
    mount.mount()
    wait_until(lambda: mount.status()["set_aside"]["packs"] == 1003, "the strays to be set aside")
    assert len(bucket.sizes("packs/")) == 1004
    mount.run("gc", "--drop-kept")
    wait_until(lambda: list(bucket.sizes("packs/")) == ["packs/notes.txt"], "the strays to go")
    assert proxy.count("GET", "continuation-token") == 1
