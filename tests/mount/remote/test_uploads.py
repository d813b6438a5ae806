"""Saves land on the local disk, and reach the bucket whatever the network does."""

import errno
import os
import select
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from ..harness.cli import BINARY, ckptfs
from ..harness.files import MIB, assert_holds, fails_with, noise, opened
from ..harness.mount import forget_everything, forget_history
from ..harness.waiting import DEADLINE, wait_until
from ..store.test_damage import flip_a_byte, zero_a_run
from .proxy import FAULTS


def save(path, size):
    with opened(path, os.O_WRONLY | os.O_CREAT) as file:
        os.write(file, noise(size, path.name))
        os.fsync(file)


def assert_saved(path, size):
    assert_holds(path, noise(size, path.name))


def test_status_shows_the_backlog_and_sync_waits_it_out(mount, proxy, bucket):
    proxy.go_down()
    save(mount / "model", 20 * MIB)
    wait_until(lambda: mount.status()["bucket"]["backlog_seconds"] > 1, "the backlog to age")
    status = mount.status()
    wait_until(lambda: mount.status()["durable"], "an empty commit queue")
    assert 20 * MIB < status["bucket"]["backlog_bytes"] < 21 * MIB
    assert "uploads are held up" in status["errors"][0]
    assert "20.2 MiB, the oldest from" in ckptfs("status", mount.path).stdout

    with subprocess.Popen([BINARY, "sync", mount.path, "--remote"]) as sync:
        refused = len(proxy.requests)
        wait_until(lambda: len(proxy.requests) > refused, "another try")
        assert sync.poll() is None
        proxy.behave()
        assert sync.wait(DEADLINE) == 0
    assert sum(bucket.sizes("packs/").values()) > 20 * MIB
    wait_until(lambda: not mount.status()["errors"], "the error to go")


@pytest.mark.parametrize("fault", FAULTS)
def test_each_request_meets_a_fault_once(new_machine, recovered, proxy, fault):
    os.environ["CKPTFS_S3_TIMEOUT"] = "1s" if fault == "stall" else "20s"
    mount = new_machine("init")
    mount.mount()
    met = set()

    def once(request):
        key = (request.command, request.path, request.headers["Range"])
        return None if key in met or met.add(key) else fault

    proxy.fault = once
    save(mount / "model", 18 * MIB)
    mount.run("sync", "--remote")
    if fault == "stall":  # Each takes seconds.
        proxy.fault = lambda request: once(request) if "/packs/" in request.path else None
    else:
        met.clear()
    mount = recovered(mount)
    assert_saved(mount / "model", 18 * MIB)
    assert {method for method, _, befell in proxy.requests if befell} >= {"PUT", "GET"}
    assert not any("damaged" in error for error in mount.status()["errors"])


def test_saves_go_on_in_an_outage_until_the_cache_is_full(new_machine, recovered, proxy):
    mount = new_machine("init")
    mount.mount("--cache-size", "256M")
    proxy.go_down()
    saved = []

    def train():
        for step in range(10):
            save(mount / f"step-{step}", 40 * MIB)
            saved.append(step)

    writer = threading.Thread(target=train, daemon=True)
    writer.start()
    wait_until(lambda: len(saved) == 6, "the saves that fit")
    writer.join(2)
    assert len(saved) == 6
    assert mount.pack_bytes() <= 256 * MIB
    assert_saved(mount / "step-0", 40 * MIB)
    (mount / "still-works").mkdir()

    proxy.behave()
    writer.join(DEADLINE)
    assert len(saved) == 10
    mount.umount()
    mount.mount()
    for step in range(10):
        assert_saved(mount / f"step-{step}", 40 * MIB)
        assert mount.pack_bytes() <= 256 * MIB
    assert mount.status()["bucket"]["downloaded_bytes"] > 100 * MIB


def test_the_filesystem_exceeds_its_disk(disk, new_mount, bucket):
    mount = new_mount(disk.path / "store")
    ckptfs("init", mount.store, "--blobs", bucket.url)
    mount.mount()
    for step in range(8):
        save(mount / f"step-{step}", 40 * MIB)
    mount.remount()
    assert_saved(mount / "step-0", 40 * MIB)
    assert os.statvfs(mount.path).f_bavail * os.statvfs(mount.path).f_frsize > 1 << 40


def test_umount_waits_for_uploads(mount, recovered):
    (mount / "model").write_bytes(noise(20 * MIB, "model"))
    mount.umount()
    assert_saved(recovered(mount) / "model", 20 * MIB)


def test_so_does_a_daemon_that_is_told_to_stop(mount, recovered):
    (mount / "model").write_bytes(noise(20 * MIB, "model"))
    mount.signal(signal.SIGTERM)
    mount.wait_for_exit()
    assert_saved(recovered(mount) / "model", 20 * MIB)


@pytest.mark.parametrize("end", ["umount --no-wait", "kill"])
def test_what_is_left_goes_up_at_the_next_mount(mount, recovered, proxy, end):
    proxy.go_down()
    save(mount / "model", 20 * MIB)
    if end == "kill":
        mount.kill()
    else:
        assert "only on this machine" in ckptfs("umount", mount.path, "--no-wait").stderr
    mount.mount()
    assert_saved(mount / "model", 20 * MIB)
    proxy.behave()
    wait_until(lambda: mount.status()["bucket"]["backlog_bytes"] == 0, "the uploads")
    assert_saved(recovered(mount) / "model", 20 * MIB)


def test_a_pack_that_went_up_before_a_crash_is_not_sent_again(mount, proxy, bucket):
    proxy.fault = lambda request: "outage" if "/log/" in request.path else None
    save(mount / "model", 8 * MIB)
    wait_until(lambda: bucket.sizes("packs/"), "the pack")
    mount.kill()
    proxy.behave()
    mount.mount()
    mount.run("sync", "--remote")
    assert proxy.count("PUT", "/packs/") == 1


def test_a_pack_leaves_the_bucket_only_after_the_commit_that_freed_it(mount, proxy, bucket):
    save(mount / "model", 8 * MIB)
    mount.run("sync", "--remote")
    proxy.fault = lambda request: "500" if "/log/" in request.path else None
    (mount / "model").unlink()
    forget_history(mount)
    assert mount.run("gc", "--drop-kept")["removed_packs"] == 1
    refused = proxy.count("PUT", "/log/")
    wait_until(lambda: proxy.count("PUT", "/log/") > refused + 2, "more tries")
    assert bucket.sizes("packs/")
    proxy.behave()
    wait_until(lambda: not bucket.sizes("packs/"), "the pack to go")


def test_an_outage_is_not_taken_for_damage(mount, recovered, proxy):
    save(mount / "model.pt", 8 * MIB)
    mount.umount()
    os.environ["CKPTFS_S3_TIMEOUT"] = "1s"
    mount = recovered(mount)
    proxy.go_down()
    with fails_with(errno.EIO), opened(mount / "model.pt", os.O_RDONLY | os.O_DIRECT) as file:
        os.read(file, 4096)
    assert "cannot download" in ckptfs("check", mount.path, code=1).stderr
    assert "cannot download" in ckptfs("heal", mount.path, code=1).stderr
    proxy.behave()
    assert_saved(mount / "model.pt", 8 * MIB)
    assert mount.run("check")["ok"]


def test_a_store_without_a_bucket_says_so(new_mount, key_file):
    mount = new_mount()
    assert "--blobs" in ckptfs("init", mount.store, "--key-file", key_file, code=1).stderr
    mount.mount()
    assert mount.status()["bucket"] is None
    assert "has no bucket" in ckptfs("sync", mount.path, "--remote", code=1).stderr


def test_a_writer_that_waits_for_the_cache_can_be_killed_but_not_disturbed(
    disk, new_mount, bucket, proxy
):
    mount = new_mount(disk.path / "store")
    ckptfs("init", mount.store, "--blobs", bucket.url)
    mount.mount()
    proxy.go_down()
    with subprocess.Popen(["dd", "if=/dev/urandom", f"of={mount / 'big'}", "bs=1M"]) as writer:
        try:
            sizes = [0]

            def is_stuck():
                time.sleep(0.5)
                sizes.append((mount / "big").stat().st_size)
                return sizes[-1] == sizes[-2] > 32 * MIB

            wait_until(lambda: (mount / "big").exists() and is_stuck(), "the cache to fill")
            writer.send_signal(signal.SIGUSR1)  # dd has a handler for it.
            wait_until(is_stuck, "the writer to go on waiting")
            assert writer.poll() is None
            writer.kill()
            assert writer.wait(DEADLINE) == -signal.SIGKILL
        finally:
            proxy.behave()
            writer.kill()
    (mount / "big").unlink()


@pytest.mark.parametrize("harm", [flip_a_byte, zero_a_run, Path.unlink])
def test_a_pack_that_is_damaged_before_its_upload_costs_only_its_files(
    mount, recovered, proxy, harm
):
    save(mount / "first", MIB)
    mount.run("sync", "--remote")
    proxy.go_down()
    save(mount / "second", MIB)
    ckptfs("umount", mount.path, "--no-wait")
    harm(max(mount.packs()))
    proxy.behave()
    mount.mount()
    save(mount / "third", MIB)
    mount.run("sync", "--remote")
    is_mended = harm is flip_a_byte
    assert mount.status()["mended_packs"] == is_mended
    assert mount.run("check", code=0 if is_mended else 1)["damaged_count"] == (not is_mended)
    mount = recovered(mount)
    for name in ["first", "third", *["second"] * is_mended]:
        assert_saved(mount / name, MIB)
    mount.expect_sound_store = is_mended
    report = mount.run("check", "--read-data", code=0 if is_mended else 1)
    assert [file["path"] for file in report["damaged"]] == ([] if is_mended else ["second"])


def test_check_fails_while_uploads_are_stuck(mount, proxy):
    proxy.fault = lambda request: "denied" if request.command == "PUT" else None
    save(mount / "first", MIB)
    wait_until(lambda: mount.status()["errors"], "the refusal")
    assert "uploads are held up" in mount.run("check", code=1)["problems"][0]


def test_a_refusal_to_delete_holds_up_no_save(mount, proxy):
    proxy.fault = lambda request: "denied" if request.command == "DELETE" else None
    save(mount / "first", MIB)
    forget_everything(mount)
    wait_until(lambda: "tidying" in str(mount.status()["errors"]), "the refusal")
    save(mount / "second", 20 * MIB)
    mount.run("sync", "--remote")


def test_a_backlog_goes_up_oldest_first_under_a_progress_bar(mount, proxy):
    proxy.go_down()
    for step in range(20):
        save(mount / f"step-{step}", MIB)
    ours, terminal = os.openpty()
    with subprocess.Popen([BINARY, "sync", mount.path, "--remote"], stderr=terminal) as sync:
        try:
            assert select.select([ours], [], [], DEADLINE)[0]
            assert b"uploading" in os.read(ours, 1000)
            assert len({path for _, path, _ in proxy.requests if "/packs/" in path}) <= 8
        finally:
            proxy.behave()
        assert sync.wait(DEADLINE) == 0
    os.close(ours)
    os.close(terminal)
    sent = [path for method, path, _ in proxy.requests if method == "PUT" and "/packs/" in path]
    begun = list(dict.fromkeys(sent))
    assert len(begun) == 20
    assert all(sorted(begun).index(path) < place + 8 for place, path in enumerate(begun))
