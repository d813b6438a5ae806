"""The database fails over to a copy that lags, or is restored from a dump."""

import contextlib
import errno
import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..harness import machine
from ..harness.cli import ckptfs
from ..harness.files import KIB, MIB, assert_holds, assert_same, fails_with, noise
from ..harness.mount import forget_history
from ..harness.waiting import wait_until
from .loopback import join, running_pgbouncer

FAILOVERS = int(os.environ.get("CKPTFS_FAILOVERS", 3))


def bytes_of(name):
    """Half of the larger ones is the same in all, so that lost chunks are met again."""
    size = random.Random(name).choice([100, 20 * KIB, 300 * KIB])
    return (noise(MIB, "shared") if size > 100 * KIB else b"") + noise(size, name)


class Writer:
    """Saves by a rename, reads what the others have saved, and removes its older files."""

    def __init__(self, mount, name):
        self.mount, self.name = mount, name
        self.saved = []
        self.reads = 0

    def run(self, stop):
        for number in itertools.count():
            if stop.is_set():
                return
            try:
                self.step(f"{self.name}-{number}")
            except OSError:
                time.sleep(0.1)

    def step(self, name):
        (self.mount / f".{name}").write_bytes(bytes_of(name))
        (self.mount / f".{name}").rename(self.mount / name)
        self.saved.append(name)
        others = [it for it in os.listdir(self.mount.path) if not it.startswith(".")]
        for other in random.sample(others, min(2, len(others))):
            with contextlib.suppress(FileNotFoundError):
                assert_same((self.mount / other).read_bytes(), bytes_of(other))
                self.reads += 1
        if len(self.saved) > 5:
            (self.mount / self.saved[-6]).unlink(missing_ok=True)


def wait_for_saves(writers, jobs, count):
    wanted = [len(writer.saved) + count for writer in writers]
    wait_until(
        lambda: (
            any(job.done() for job in jobs)
            or all(len(it.saved) >= n for it, n in zip(writers, wanted, strict=True))
        ),
        "every mount to save again",
    )
    for job in jobs:
        assert not job.done(), job.exception()


@pytest.mark.parametrize("way", ["directly", "through PgBouncer"])
def test_no_byte_is_wrong_after_failovers_under_three_writers(
    own_postgres, new_mount, cleanup, way
):
    meta = own_postgres.url()
    if way != "directly":
        machine.need_program("pgbouncer")
        meta = cleanup.enter_context(running_pgbouncer(own_postgres, pool_size=8))
    writers = [Writer(join(new_mount, name, meta), name) for name in "abc"]
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(writer.run, stop) for writer in writers]
        try:
            for _ in range(FAILOVERS):
                own_postgres.copy()
                wait_for_saves(writers, jobs, 2)
                own_postgres.fail_over()
                wait_for_saves(writers, jobs, 2)
            wait_for_saves(writers, jobs, 3)
        finally:
            stop.set()
    for job in jobs:
        job.result()

    for writer in writers:
        status = writer.mount.status()
        assert status["restarts"] >= FAILOVERS
        assert status["errors"] == []
        for name in (name for other in writers for name in other.saved[-3:]):
            assert_holds(writer.mount / name, bytes_of(name))
    assert writers[0].mount.run("check", "--read-data")["ok"]
    print(sum(len(it.saved) for it in writers), "saves,", sum(it.reads for it in writers), "reads")
    for temporary in writers[0].mount.path.glob(".[abc]-*"):  # Of the saves that failed.
        temporary.unlink()
    for writer in writers:
        writer.mount.umount()


def test_a_file_does_not_go_back_under_its_reader(own_postgres, new_mount):
    writer, reader = (join(new_mount, name, own_postgres.url(), "--lease", "1m") for name in "ab")
    old, new = noise(20 * MIB, "old"), noise(20 * MIB, "new")
    (writer / "model").write_bytes(old)
    own_postgres.copy()
    (writer / "model").write_bytes(new)
    with fails_with(errno.EIO), open(reader / "model", "rb") as file:
        head = file.read(MIB)
        own_postgres.fail_over()
        with contextlib.suppress(OSError):
            (reader / "model").stat()
        assert_same(head + file.read(), new)
    wait_until(
        lambda: (
            ckptfs("ls", reader.path, code={0, 1}).returncode == 0 and reader.status()["restarts"]
        ),
        "it to rejoin",
    )
    assert_holds(reader / "model", old)


def restore(server):
    server.client("psql", "-Xq", "--set=ON_ERROR_STOP=1", "--file=dump")


def test_a_restored_dump_finds_its_packs_and_destroys_no_newer_one(
    own_postgres, new_mount, tmp_path
):
    mount = join(new_mount, "a", own_postgres.url())
    (mount / "old").write_bytes(noise(2 * MIB, "old"))
    mount.umount()
    own_postgres.client("pg_dump", "--clean", "--file=dump")
    mount.mount()
    (mount / "old").unlink()
    (mount / "new").write_bytes(noise(MIB, "new"))
    forget_history(mount)
    assert mount.run("gc")["kept_bytes"] > 2 * MIB
    assert mount.run("du")["store"]["kept_freed"]["packs"] == 1
    assert "freed, and kept until" in ckptfs("du", mount.path).stdout
    mount.umount()
    packs = set((tmp_path / "blobs/packs").iterdir())

    restore(own_postgres)
    assert (
        "would set aside 1 whole pack"
        in ckptfs("check", mount.store, "--repair", "--dry-run").stdout
    )
    mount.mount()
    assert_holds(mount / "old", noise(2 * MIB, "old"))
    wait_until(lambda: mount.status()["set_aside"]["packs"] == 1, "the newer pack to be set aside")
    assert "that the database does not know" in ckptfs("status", mount.path).stdout
    (mount / "later").write_bytes(noise(MIB, "later"))
    assert packs < set((tmp_path / "blobs/packs").iterdir())
    assert mount.run("gc", "--drop-kept")["dropped_bytes"] > MIB
    assert len(list((tmp_path / "blobs/packs").iterdir())) == 2


def test_a_repair_finds_chunks_that_moved_after_the_dump(own_postgres, new_mount):
    mount = join(new_mount, "a", own_postgres.url(), "--keep-freed", "0")
    kept = noise(MIB, "kept")
    (mount / "both").write_bytes(kept + noise(3 * MIB, "gone"))
    (mount / "kept").write_bytes(kept)
    own_postgres.client("pg_dump", "--clean", "--file=dump")
    (mount / "both").unlink()
    forget_history(mount)
    assert mount.run("gc")["rewritten_bytes"] > 0
    other = join(new_mount, "b", own_postgres.url())
    mount.umount()
    assert "to itself" in ckptfs("check", mount.store, "--repair", code=1).stderr
    other.umount()

    restore(own_postgres)
    mount.expect_sound_store = other.expect_sound_store = False
    report = mount.run("check", "--repair", "--read-data", code=1)
    assert [file["path"] for file in report["damaged"]] == ["both"]
    assert report["problems"] == []
    mount.mount()
    assert_holds(mount / "kept", kept)
