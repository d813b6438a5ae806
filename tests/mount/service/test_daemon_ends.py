"""What a job sees when the daemon is killed or restarted."""

import contextlib
import errno
import fcntl
import io
import mmap
import os
import signal
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.numpy
import torch

from ..harness.chaos import end_daemon
from ..harness.cli import ckptfs, ckptfs_json
from ..harness.crashes import outliving_the_daemon
from ..harness.files import KIB, MIB, assert_holds, assert_same, fails_with, noise, opened
from ..harness.mount import forget_history
from ..harness.processes import errno_in_another_process
from ..harness.shims import stallable
from ..harness.syscalls import copy_file_range
from ..harness.waiting import wait_until
from ..history.writers import assert_old, paused_writer, save_old
from .surviving import (
    assert_a_busy_job_notices_nothing,
    assert_a_restart_in_mid_save_loses_nothing,
)

CREATE = os.O_WRONLY | os.O_CREAT
DATA = noise(3 * MIB)
each_way = pytest.mark.parametrize("how", ["kill", "restart"])


def uncached(file, size):
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    return os.pread(file, size, 0)


@each_way
def test_a_busy_job_notices_nothing(mount, how):
    assert_a_busy_job_notices_nothing(mount, how)


def test_a_restart_in_mid_save_loses_nothing(mount):
    assert_a_restart_in_mid_save_loses_nothing(mount)


def test_a_save_across_a_restart_is_still_cut_at_its_tensors(mount):
    tensors = {str(n): np.frombuffer(noise(2 * MIB, n), np.uint8) for n in range(8)}
    data = safetensors.numpy.save(tensors)
    (mount / "first.safetensors").write_bytes(data)
    mount.sync()
    with opened(mount / "second.safetensors", CREATE) as file:
        os.write(file, data[: 3 * MIB])
        mount.restart()
        os.write(file, data[3 * MIB :])
    mount.sync()
    assert mount.pack_bytes() < len(data) + 2 * MIB


@each_way
def test_readers_mappings_and_working_directories_go_on(mount, how):
    (mount / "run").mkdir()
    for name in "kept", "removed", "only in a snapshot":
        (mount / "run" / name).write_bytes(noise(3 * MIB, name))
    ckptfs("snapshot", "create", mount / "run", "s")
    snapshot = mount / "run/.ckptfs/snapshots/s"
    with (
        opened(mount / "run", os.O_RDONLY) as directory,
        opened(snapshot, os.O_RDONLY) as in_history,
        opened(snapshot / "only in a snapshot", os.O_RDONLY) as recorded,
        opened(mount / "run/removed", os.O_RDONLY) as removed,
        opened(mount / "run/kept", os.O_RDWR) as kept,
        mmap.mmap(kept, 0) as mapping,
    ):
        mapping[:6] = b"before"
        for name in "removed", "only in a snapshot":
            (mount / "run" / name).unlink()
        end_daemon(mount, how)
        assert os.listdir(directory) == ["kept"]
        assert len(os.listdir(in_history)) == 3
        ckptfs("snapshot", "delete", mount / "run", "s")
        forget_history(mount)
        mount.run("gc")
        end_daemon(mount, how)
        mount.run("gc")
        assert_same(uncached(removed, 4 * MIB), noise(3 * MIB, "removed"))
        assert_same(uncached(recorded, 4 * MIB), noise(3 * MIB, "only in a snapshot"))
        mapping[-5:] = b"after"
    mount.remount()
    assert_holds(mount / "run/kept", b"before" + noise(3 * MIB, "kept")[6:-5] + b"after")
    forget_history(mount)
    mount.run("gc", "--drop-kept")
    assert mount.pack_bytes() < 4 * MIB


def test_a_lock_is_still_held(mount):
    def try_to_lock():
        fcntl.flock(os.open(mount / "lock", os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)

    with opened(mount / "lock", os.O_RDWR | os.O_CREAT) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        mount.kill_daemon()
        assert errno_in_another_process(try_to_lock) == errno.EAGAIN
    assert errno_in_another_process(try_to_lock) == 0


def test_a_log_with_large_records_goes_on(mount):
    pieces = [noise(size, size) for size in (100, 3 * MIB, 50 * KIB, 2 * MIB)]
    with opened(mount / "events.out.tfevents.1.host", CREATE) as file:
        for piece in pieces:
            os.write(file, piece)
            mount.kill_daemon()
    mount.remount()
    assert_holds(mount / "events.out.tfevents.1.host", b"".join(pieces))


def test_a_file_of_any_name_goes_on_once_it_has_slowed_down(mount):
    with opened(mount / "records", CREATE) as file:
        os.write(file, DATA)
        wait_until(lambda: mount.status()["ingested_bytes"] == len(DATA), "a restart point")
        time.sleep(0.3)
        os.write(file, b"more")
        mount.kill_daemon()
    assert_holds(mount / "records", DATA + b"more")


def test_a_time_that_was_set_before_the_close_is_kept(mount):
    with opened(mount / "copy", CREATE) as file:
        os.write(file, b"text")
        os.utime(file, ns=(5, 7))
        mount.kill_daemon()
    mount.remount()
    assert (mount / "copy").stat().st_mtime_ns == 7


@pytest.mark.parametrize("synced", [0, MIB])
def test_a_save_that_is_lost_fails_and_counts_as_failed(mount, synced):
    path = mount / "step-1.safetensors"
    data = safetensors.numpy.save({"w": np.frombuffer(DATA, np.uint8)})
    (mount / "step-0.safetensors").write_bytes(data)
    file = os.open(path, CREATE)
    os.write(file, data[:synced])
    if synced:
        os.fsync(file)
    os.write(file, data[synced : 2 * MIB])
    for _ in range(2):
        mount.kill_daemon()
        for call in (lambda: os.write(file, data[2 * MIB :]), lambda: os.fsync(file)):
            with fails_with(errno.EIO):
                call()
    with fails_with(errno.EIO):
        os.close(file)
    assert path.stat().st_size == synced
    assert mount.run("check")["interrupted"] == [path.name]
    assert ckptfs_json("latest", mount.path)["path"] == str(mount / "step-0.safetensors")
    path.write_bytes(data)
    assert ckptfs_json("latest", mount.path)["path"] == str(path)


@pytest.mark.parametrize("truncation_committed", [False, True])
def test_a_lost_overwrite_leaves_the_old_file(mount, truncation_committed):
    path = save_old(mount / "model.bin")
    with outliving_the_daemon(path, os.O_WRONLY | os.O_TRUNC) as file:
        if truncation_committed:  # As after a shell's redirection.
            os.close(os.dup(file))
            (mount / "other").mkdir()
        os.write(file, DATA)
        mount.kill_daemon()
        with fails_with(errno.EIO):
            os.write(file, b"more")
    wait_until(lambda: path.stat().st_size != len(DATA), "the kernel to be told")
    assert_old(path)
    assert mount.run("check")["interrupted"] == []


def test_a_writer_that_is_killed_after_a_restart_is_still_undone(mount):
    path = save_old(mount / "model.bin")
    with paused_writer(
        "f = overwrite(); os.write(f, TORN[9:]); pause(); os.write(f, b'x'); die()", path
    ) as writer:
        mount.restart()
        writer.stdin.write(b".")
        writer.wait()
    assert_old(path)


def test_a_job_that_dies_after_a_restart_is_still_healed(mount):
    script = """
import os, sys, numpy, safetensors.numpy
for step, names in (1, ["model", "optimizer"]), (2, ["model"]):
    os.mkdir(f"{sys.argv[1]}/step-{step}")
    for name in names:
        with open(f"{sys.argv[1]}/step-{step}/{name}.safetensors", "wb") as file:
            file.write(safetensors.numpy.save({"w": numpy.full(99999, step)}))
print(flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, mount.path], **pipes) as job:
        job.stdout.readline()
        mount.kill_daemon()
        assert sorted(os.listdir(mount.path)) == ["step-1", "step-2"]
        job.kill()
    wait_until(lambda: os.listdir(mount.path) == ["step-1"], "the healing")


def test_a_daemon_that_is_killed_in_a_notice_is_still_replaced(mount):
    (mount / "events").write_bytes(b"start\n")
    writer = (
        "f = os.open(p, os.O_WRONLY)\nwhile True: os.pwrite(f, bytes(65536), 0); time.sleep(.002)"
    )
    reader = "f = os.open(p, 0)\nwhile True: os.posix_fadvise(f, 0, 0, 4); os.pread(f, 65536, 0)"

    def start(code):
        prelude = "import os, sys, time; p = sys.argv[1]\n"
        return subprocess.Popen([sys.executable, "-c", prelude + code, mount / "events"])

    def is_in_a_notice(pid):
        threads = f"/proc/{pid}/task"
        for thread in os.listdir(threads):
            with open(f"{threads}/{thread}/stat") as stat:
                if "(ckptfs-notice) D" in stat.read():
                    return True
        return False

    jobs = [start(writer)]
    try:
        wait_until(lambda: mount.status()["written_bytes"] > 6, "the writer")
        jobs += [start(reader) for _ in range(3)]
        pid = mount.status()["pid"]

        def stop_in_a_notice():
            mount.signal(signal.SIGCONT)
            time.sleep(0.005)
            mount.signal(signal.SIGSTOP)
            time.sleep(0.02)
            return is_in_a_notice(pid)

        wait_until(stop_in_a_notice, "a notice that waits")
        mount.kill_daemon()
        assert mount.status()["restarts"] == 1
    finally:
        mount.signal(signal.SIGCONT)
        for job in jobs:
            job.kill()
            job.wait()


@pytest.mark.parametrize("form", ["safetensors", "torch"])
def test_a_save_is_safe_once_its_last_write_has_returned(mount, form):
    saved = io.BytesIO()
    torch.save(torch.randn(MIB), saved)
    data = saved.getvalue() if form == "torch" else safetensors.numpy.save({"w": np.ones(MIB)})
    with opened(mount / "model", CREATE) as file:
        os.write(file, data)
        mount.kill_daemon()
    assert_holds(mount / "model", data)


def test_a_writer_that_ignores_its_failed_close_cannot_publish_the_file(mount):
    path = save_old(mount / "model.bin")
    with outliving_the_daemon(mount / "temporary", CREATE) as file:
        os.write(file, DATA)
        mount.kill_daemon()
    with fails_with(errno.EIO):
        (mount / "temporary").rename(path)
    assert_old(path)
    subprocess.run(["mv", mount / "temporary", mount / "torn"], check=True)
    (mount / "torn").unlink()


def test_a_lost_file_that_is_still_open_gets_no_other_name(mount):
    path = save_old(mount / "model.bin")
    (mount / "temporary").write_bytes(b"stale")
    with outliving_the_daemon(mount / "temporary", os.O_WRONLY | os.O_TRUNC) as file:
        os.write(file, DATA)
        mount.kill_daemon()
        with fails_with(errno.EIO):
            (mount / "temporary").rename(path)
        with fails_with(errno.EIO):
            os.link(mount / "temporary", mount / "link")
    assert_old(path)


def test_a_kill_in_the_fsync_of_an_overwrite_leaves_the_old_file_good(mount):
    path = save_old(mount / "model.bin")
    stalled = stallable(mount)
    mount.remount()
    (mount / "other").write_bytes(noise(MIB))  # A mount's first waits, to reserve its ids.
    mount.sync()
    script = "file = overwrite(); os.write(file, TORN); pause(); os.fsync(file)"
    with paused_writer(script, path) as writer:
        with stalled():
            wait_until(lambda: mount.status()["uncommitted_files"] == 1, "the writer")
            writer.stdin.write(b".")
            wait_until(lambda: mount.status()["uncommitted_files"] == 0, "the commit")
            mount.signal(signal.SIGKILL)
        mount.adopt_daemon()
        assert writer.wait() == 1
    assert_old(path)
    assert mount.run("check")["interrupted"] == []


def test_nobody_who_had_a_lost_file_open_reads_its_older_bytes(mount):
    path = mount / "table"
    path.write_bytes(bytes(len(DATA)))
    with (
        opened(path, os.O_RDONLY) as reader,
        opened(path, os.O_RDWR) as bystander,
        opened(mount / "copy", CREATE) as copy,
    ):
        with outliving_the_daemon(path, os.O_RDWR) as writer:
            os.write(writer, DATA)
            mount.kill_daemon()
            with opened(path, os.O_RDONLY) as newcomer:
                mount.kill_daemon()
                assert uncached(newcomer, 4) == bytes(4)
            for file in reader, bystander, writer:
                with fails_with(errno.EIO):
                    uncached(file, 4)
        for call in (
            lambda: os.fsync(bystander),
            lambda: os.write(bystander, b"more"),
            lambda: copy_file_range(reader, copy, MIB),
            lambda: os.open(path, os.O_RDWR),
        ):
            with fails_with(errno.EIO):
                call()
    os.close(os.open(path, os.O_RDWR))


def test_a_database_keeps_its_synced_rows_when_its_journal_is_lost(mount):
    script = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("pragma journal_mode=wal; pragma synchronous=normal; create table t (x)")
for _ in range(1300):
    database.execute("insert into t values (?)", [os.urandom(300)])
print(flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, mount / "db"], **pipes) as writer:
        writer.stdout.readline()
        with contextlib.closing(sqlite3.connect(mount / "db")) as other:
            assert other.execute("select count(*) from t").fetchall() == [(1300,)]
            mount.kill_daemon()
            writer.communicate(b"\n")
            with contextlib.suppress(sqlite3.OperationalError):
                other.execute("pragma wal_checkpoint").fetchall()
    mount.remount()
    with contextlib.closing(sqlite3.connect(mount / "db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert database.execute("select count(*) from t").fetchone()[0] > 500
