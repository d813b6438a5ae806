"""A mount that is killed, paused or cut off, and a database that restarts, each in mid-save."""

import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ..fs.test_locks import flock, is_free
from ..harness.cli import ckptfs
from ..harness.files import MIB, assert_holds, fails_with, noise
from ..harness.waiting import DEADLINE, wait_until

OLD, NEW = noise(3 * MIB, "old"), noise(48 * MIB, "new")


class Save:
    """Of NEW, under a lock, by a process that stops short of the end until it is told."""

    def __init__(self, cluster, path):
        (cluster.folder / "source").write_bytes(NEW)
        before = len(cluster.packs())
        script = Path(__file__).with_name("jobs") / "halting_save.py"
        self.process = subprocess.Popen(
            [sys.executable, script, cluster.folder / "source", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        cluster.stack.callback(self.process.kill)
        assert self.process.stdout.readline() == b"halted\n"
        wait_until(lambda: len(cluster.packs()) > before, "a pack")

    def go_on(self):
        self.process.stdin.close()

    def errno(self):
        self.go_on()
        return self.process.wait(DEADLINE)


def leads(mount):
    return any(it["leads"] and it["is_this_one"] for it in mount.status()["mounts"])


def wait_for_a_new_daemon(mount, cause):
    wait_until(
        lambda: cause in ckptfs("status", mount.path, code={0, 1}).stdout.split("\nbuffered")[0],
        "a new daemon",
    )
    mount.adopt_daemon()
    assert mount.status()["errors"] == []


HARMS = {
    "killed": lambda cluster, mount: mount.kill(),
    "paused": lambda cluster, mount: mount.signal(signal.SIGSTOP),
    "cut off": lambda cluster, mount: cluster.network.cut(mount.host),
}


@pytest.mark.parametrize("harm", HARMS)
def test_the_others_clear_up_after_a_silent_mount_and_it_commits_nothing(s3_cluster, harm):
    cluster = s3_cluster
    checker, victim, other = cluster.join(), cluster.join(), cluster.join()
    checker.umount()
    (victim / "model").write_bytes(OLD)
    wait_until(lambda: leads(victim), "the victim to do the background work")
    packs = cluster.packs()
    save = Save(cluster, victim / "model")
    assert not is_free(other / "model", flock)
    HARMS[harm](cluster, victim)

    wait_until(lambda: leads(other), "the background work to move")
    wait_until(lambda: other.status()["set_aside"]["packs"], "the half-done save to be set aside")
    other.run("gc", "--drop-kept")
    assert cluster.packs() == packs
    wait_until(lambda: cluster.count_records("w") + cluster.count_records("f") == 0, "its records")
    assert is_free(other / "model", flock)
    assert_holds(other / "model", OLD)
    (other / "model").write_bytes(OLD[::-1])

    cluster.revive(victim)
    assert save.errno() == (errno.ENOTCONN if harm == "killed" else errno.EIO)
    assert_holds(other / "model", OLD[::-1])
    assert other.run("check", "--read-data")["ok"]
    if harm == "killed":
        victim.umount()
        victim.mount()
    else:
        wait_for_a_new_daemon(victim, "longer than its lease")
    assert_holds(victim / "model", OLD[::-1])


def test_an_evicted_mount_rejoins_and_its_idle_reader_goes_on(cluster, pair):
    other, victim = pair
    (other / "file").write_text("1")
    script = ["sh", "-c", 'exec 3<"$0"; echo; read _; cat <&3', victim / "file"]
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        victim.signal(signal.SIGSTOP)
        wait_until(lambda: len(other.status()["mounts"]) == 1, "the eviction")
        cluster.revive(victim)
        wait_for_a_new_daemon(victim, "longer than its lease")
        (victim / "new").write_text("2")
        assert (other / "new").read_text() == "2"
        assert reader.communicate(b"\n")[0] == b"1"


def test_a_save_waits_out_a_short_partition(s3_cluster):
    other, mount = s3_cluster.join(), s3_cluster.join(lease="60s")
    save = Save(s3_cluster, mount / "model")
    s3_cluster.network.cut(mount.host)
    save.go_on()
    with pytest.raises(subprocess.TimeoutExpired):
        save.process.wait(2)
    s3_cluster.revive(mount)
    assert save.errno() == 0
    assert_holds(other / "model", NEW)


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_save_waits_for_a_database_that_is_down_for_longer_than_a_lease(
    s3_cluster, postgres, mode
):
    other, mount = s3_cluster.join(), s3_cluster.join()
    save = Save(s3_cluster, mount / "model")
    postgres.stop(mode)
    try:
        save.go_on()
        with pytest.raises(subprocess.TimeoutExpired):
            save.process.wait(5)
    finally:
        postgres.start()
    assert save.errno() == 0
    assert_holds(other / "model", NEW)
    assert other.run("check", "--read-data")["ok"]


def test_each_change_happens_once_while_connections_keep_breaking(pair, postgres):
    script = 'for i in $(seq 150); do mkdir "$0/$1$i" && echo $1$i >>"$0/log" || exit; done'
    jobs = [
        subprocess.Popen(["sh", "-c", script, m.path, n]) for m, n in zip(pair, "ab", strict=True)
    ]
    while any(job.poll() is None for job in jobs):
        postgres.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = 'ckptfs' AND query LIKE '%commit%'"
        )
    assert [job.returncode for job in jobs] == [0, 0]
    names = sorted(f"{name}{number}" for name in "ab" for number in range(1, 151))
    assert sorted((pair[0] / "log").read_text().split()) == names


def test_a_save_that_an_outage_fails_holds_up_no_later_one(cluster, postgres):
    other, mount = cluster.join(), cluster.join(lease="2s")
    save = Save(cluster, mount / "model")
    postgres.stop()
    try:
        assert save.errno() == errno.EIO
    finally:
        postgres.start()
    wait_for_a_new_daemon(mount, "cannot reach")
    wait_until(lambda: cluster.count_records("w") == 0, "the file to count as closed")
    (mount / "model").write_bytes(OLD)
    assert_holds(other / "model", OLD)


def test_a_long_outage_gives_eio_and_then_passes(pair, postgres):
    here, there = pair
    postgres.stop()
    try:
        with fails_with(errno.EIO):
            (here / "file").write_text("lost")
    finally:
        postgres.start()
    (here / "file").write_text("kept")
    assert (there / "file").read_text() == "kept"
