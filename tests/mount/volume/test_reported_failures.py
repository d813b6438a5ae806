"""Failures that users of other mounts report: a test for each."""

import contextlib
import errno
import hashlib
import mmap
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..checkpoints import formats
from ..checkpoints.commands import changes, heal, latest, tree
from ..harness import machine
from ..harness.crashes import frozen, outliving_the_daemon
from ..harness.files import KIB, MIB, assert_holds, assert_same, noise, opened
from ..harness.loop_disk import LoopDisk
from ..harness.mount import forget_history
from ..harness.processes import race
from ..harness.shims import stallable
from ..harness.syscalls import NOREPLACE, renameat2
from ..harness.waiting import DEADLINE, wait_until
from ..history.versions import version

CREATE = os.O_WRONLY | os.O_CREAT
RANKS = 8


@pytest.fixture
def disk(tmp_path, cleanup):
    """With room for more than the daemon can hold in memory."""
    machine.need_loop_devices()
    return cleanup.enter_context(LoopDisk(tmp_path, 512 * MIB))


def fsync(path):
    with opened(path, os.O_RDONLY) as file:
        os.fsync(file)


def lose_the_machine(disk, mount):
    disk.cut_power()
    mount.kill()


def reboot(disk, mount):
    mount.umount()
    disk.reboot()
    mount.mount()


@pytest.mark.parametrize("moment", ["written", "renamed", "closed", "closed, and nothing synced"])
def test_a_presized_file_that_is_renamed_while_open_is_never_zeros(disk, mount_on_disk, moment):
    mount, old, new = mount_on_disk, noise(3 * MIB, "old"), noise(3 * MIB, "new")
    (mount / "model").write_bytes(old)
    mount.sync()
    with contextlib.ExitStack() as still_open:
        file = still_open.enter_context(outliving_the_daemon(mount / "tmp", CREATE))
        os.ftruncate(file, len(new))
        os.write(file, new)
        if moment != "written":
            (mount / "tmp").rename(mount / "model")
        if moment.startswith("closed"):
            still_open.close()
        if "nothing synced" not in moment:
            fsync(mount.path)  # The worst case: the names are durable, and nobody synced the file.
        lose_the_machine(disk, mount)
    reboot(disk, mount)
    allowed = {"written": [old], "renamed": [new], "closed": [new]}.get(moment, [old, new])
    assert any((mount / "model").read_bytes() == data for data in allowed)


@pytest.mark.parametrize("marker_is_synced", [False, True])
def test_a_marker_never_survives_without_its_file(disk, mount_on_disk, marker_is_synced):
    mount, data = mount_on_disk, noise(40 * MIB)
    (mount / "model").write_bytes(data)
    (mount / "done").touch()
    if marker_is_synced:
        fsync(mount / "done")
    lose_the_machine(disk, mount)
    reboot(disk, mount)
    if marker_is_synced or (mount / "done").exists():
        assert (mount / "done").exists()
        assert_holds(mount / "model", data)


def test_a_checkpoint_that_was_deleted_too_early_can_be_restored(disk, mount_on_disk):
    mount, run = mount_on_disk, mount_on_disk / "run"

    def save(step, ranks):
        (run / f"step-{step}").mkdir(parents=True)
        for rank in ranks:
            (run / f"step-{step}/rank-{rank}.pt").write_bytes(formats.torch_zip(10 * step + rank))
        (run / "latest").write_text(f"step-{step}")

    save(1, ranks=[0, 1])
    good = tree(run / "step-1")
    save(2, ranks=[0])
    with outliving_the_daemon(run / "step-2/rank-1.pt", CREATE) as late:
        os.write(late, formats.torch_zip(21)[:999])
        shutil.rmtree(run / "step-1")
        fsync(run)
        lose_the_machine(disk, mount)
    reboot(disk, mount)
    assert sorted(os.listdir(run)) == ["latest", "step-2"]
    assert changes(heal(run)) == [
        ("removed", "step-2"),
        ("restored", "step-1"),
        ("repointed", "latest"),
    ]
    assert (run / "latest").read_text() == latest(run) == "step-1"
    assert tree(run / "step-1") == good


def test_directory_mtimes_keep_their_order_across_a_remount(mount):
    # The Hugging Face Trainer deletes the checkpoint whose directory is the oldest.
    saves = [mount / f"checkpoint-{step}" for step in (9, 10, 11, 100)]
    for save in saves:
        save.mkdir()
        (save / "weights").write_bytes(noise(5000, save.name))
    times = [save.stat().st_mtime_ns for save in saves]
    assert times == sorted(set(times))
    mount.remount()
    assert [save.stat().st_mtime_ns for save in saves] == times


def test_an_unlinked_file_lives_until_it_is_closed(mount):
    data = noise(6 * MIB)
    (mount / "d").mkdir()
    (mount / "d/f").write_bytes(data)
    mount.remount()
    with opened(mount / "d/f", os.O_RDWR) as file:
        (mount / "d/f").unlink()
        assert os.listdir(mount / "d") == []
        (mount / "d").rmdir()
        forget_history(mount)
        mount.run("gc")
        assert os.fstat(file).st_nlink == 0
        os.pwrite(file, b"more", len(data))
        os.fsync(file)
        assert_same(os.pread(file, 7 * MIB, 0), data + b"more")
    assert os.listdir(mount.path) == []
    forget_history(mount)
    wait_until(lambda: mount.packs() == {}, "the file's packs to go")


def test_a_link_keeps_its_bytes_when_its_other_name_is_replaced(mount):
    for epoch in range(3):
        (mount / "tmp").write_bytes(noise(MIB, epoch))
        (mount / "tmp").rename(mount / "last")
        os.link(mount / "last", mount / f"epoch-{epoch}")
    mount.remount()
    assert sorted(os.listdir(mount.path)) == ["epoch-0", "epoch-1", "epoch-2", "last"]
    for epoch in range(3):
        assert_holds(mount / f"epoch-{epoch}", noise(MIB, epoch))
    assert (mount / "epoch-0").stat().st_nlink == 1
    assert (mount / "last").samefile(mount / "epoch-2")


RACES = {
    "mkdir": (lambda at, _: os.mkdir(at / "new"), errno.EEXIST),
    "create": (lambda at, _: os.open(at / "new", os.O_CREAT | os.O_EXCL), errno.EEXIST),
    "link": (lambda at, rank: os.link(at / f"{rank}/file", at / "new"), errno.EEXIST),
    "noreplace": (lambda at, rank: renameat2(at / f"{rank}", at / "new", NOREPLACE), errno.EEXIST),
    "rename-onto": (lambda at, rank: os.rename(at / f"{rank}", at / "new"), errno.ENOTEMPTY),
    "rename-away": (lambda at, rank: os.rename(at / "0", at / f"new-{rank}"), errno.ENOENT),
    "rmdir": (lambda at, _: os.rmdir(at / "empty"), errno.ENOENT),
    "unlink": (lambda at, _: os.unlink(at / "0/file"), errno.ENOENT),
}


@pytest.mark.parametrize("name", RACES)
def test_a_race_has_one_winner(folder, name):
    action, losers_errno = RACES[name]
    (folder / "empty").mkdir()
    for rank in range(RANKS):
        (folder / str(rank)).mkdir()
        (folder / str(rank) / "file").touch()
    outcomes = race(RANKS, lambda rank: action(folder, rank))
    assert sorted(outcomes) == [0] + [losers_errno] * (RANKS - 1)


@pytest.mark.parametrize("count", [2000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_large_directory_is_renamed_in_one_small_step(disk, mount_on_disk, count):
    mount, names = mount_on_disk, {f"file-{index}" for index in range(count)}

    def journal_bytes():
        return sum(log.stat().st_size for log in mount.store.glob("*/*.log"))

    (mount / "a").mkdir()
    for name in names:
        os.mknod(mount / "a" / name)
    mount.remount()
    before = journal_bytes()
    (mount / "a").rename(mount / "b")
    fsync(mount.path)
    assert 0 < journal_bytes() - before < 8 * KIB, "its cost must not grow with the entries"

    (mount / "b").rename(mount / "c")
    lose_the_machine(disk, mount)
    reboot(disk, mount)
    assert os.listdir(mount.path) in (["b"], ["c"])
    assert set(os.listdir(next(mount.path.iterdir()))) == names


def test_an_open_log_is_visible_and_holds_nothing_up(mount):
    text = b""
    with outliving_the_daemon(mount / "train.log", CREATE | os.O_APPEND) as log:
        with opened(mount / "train.log", os.O_RDONLY) as tail:
            for step in range(5):
                line = b"step %d, loss 0.5\n" % step
                os.write(log, line)
                assert os.read(tail, 100) == line
                text += line
        (mount / "model.pt").write_bytes(formats.torch_zip(1))
        wait_until((version(mount.path) / "model.pt").exists, "a version")
        wait_until(lambda: mount.status()["durable"], "the log's timer")
        mount.kill()
    mount.remount()
    assert_holds(mount / "train.log", text)
    assert_holds(mount / "model.pt", formats.torch_zip(1))
    assert mount.run("check")["interrupted"] == []


def test_many_threads_fault_one_cold_mapping(mount):
    data, share = noise(48 * MIB), 3 * MIB
    (mount / "file").write_bytes(data)
    mount.remount()

    def digests(buffer):
        # hashlib lets go of the interpreter's lock, so the faults do overlap.
        with memoryview(buffer) as view, ThreadPoolExecutor(16) as threads:
            starts = range(0, len(data), share)
            return list(threads.map(lambda at: hashlib.sha1(view[at:][:share]).digest(), starts))

    with (
        opened(mount / "file", os.O_RDONLY) as file,
        mmap.mmap(file, 0, flags=mmap.MAP_PRIVATE) as mapping,
    ):
        assert digests(mapping) == digests(data)


def test_a_frozen_disk_makes_a_save_wait(disk, mount_on_disk):
    mount, data = mount_on_disk, noise(4 * MIB)
    (mount / "step-0").write_bytes(data)
    with ThreadPoolExecutor(1) as background, frozen(disk) as is_frozen:
        waiting = background.submit((mount / "step-1").write_bytes, data)
        with pytest.raises(TimeoutError):
            waiting.result(timeout=1)
        assert mount.status()["errors"] == [] and is_frozen()
    assert waiting.result(DEADLINE) == len(data)
    mount.remount()
    assert_holds(mount / "step-1", data)


def test_a_stalled_disk_fails_no_save(mount):
    fitting, larger = noise(4 * MIB), noise(140 * MIB, "larger")
    stalled = stallable(mount)
    mount.remount("--buffer", "8M")
    (mount / "step-0").write_bytes(noise(MIB, 0))  # A mount's first waits, to reserve its ids.
    with ThreadPoolExecutor(1) as background, stalled():
        (mount / "step-1.tmp").mkdir()
        (mount / "step-1.tmp/model").write_bytes(fitting)
        (mount / "step-1.tmp").rename(mount / "step-1")
        assert_holds(mount / "step-1/model", fitting)

        # More than the buffer and all the packs that may be in memory.
        waiting = background.submit((mount / "step-2").write_bytes, larger)
        with pytest.raises(TimeoutError):
            waiting.result(timeout=2)
        status = mount.status()
        assert not status["durable"] and status["errors"] == []
    assert waiting.result(DEADLINE) == len(larger)
    mount.remount()
    assert_holds(mount / "step-1/model", fitting)
    assert_holds(mount / "step-2", larger)
