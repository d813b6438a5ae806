"""SQLite in WAL mode, which needs locks and a shared mapping, as experiment trackers use it."""

import contextlib
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from ..checkpoints.commands import heal
from ..harness.waiting import DEADLINE

WRITER = Path(__file__).parent / "jobs/sqlite_writer.py"
ROWS = 60


def connect(mount):
    return contextlib.closing(sqlite3.connect(mount / "runs.db", DEADLINE, isolation_level=None))


def create(mount):
    with connect(mount) as database:
        assert database.execute("PRAGMA journal_mode = WAL").fetchall() == [("wal",)]
        database.executescript(
            "CREATE TABLE metrics (writer, data); CREATE TABLE total AS SELECT 0 AS rows"
        )


def write(mount, synchronous, **endings):
    """Runs a writer for each name, all at once."""
    command = [sys.executable, "-IS", WRITER, mount / "runs.db"]
    writers = [
        subprocess.Popen([*command, name, str(ROWS), synchronous, ending])
        for name, ending in endings.items()
    ]
    codes = [writer.wait(DEADLINE) for writer in writers]
    assert codes == [-signal.SIGKILL if ending == "die" else 0 for ending in endings.values()]


def assert_has_all_of(database, writers):
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    counts = database.execute("SELECT writer, count(*) FROM metrics GROUP BY writer")
    assert dict(counts) == dict.fromkeys(writers, ROWS)
    assert database.execute("SELECT rows FROM total").fetchall() == [(ROWS * len(writers),)]


def test_several_writers_of_which_one_is_killed(mount):
    create(mount)
    with connect(mount) as reader:
        assert_has_all_of(reader, "")
        write(mount, "NORMAL", a="close", b="die", c="close", d="close")
        assert_has_all_of(reader, "abcd")
    mount.remount()
    with connect(mount) as database:
        assert_has_all_of(database, "abcd")


@pytest.mark.parametrize("synchronous", ["OFF", "NORMAL"])
def test_a_killed_writers_commits_are_recovered_from_the_wal(mount, synchronous):
    create(mount)
    for name in "ab":  # The second finds a WAL, and truncates the shared mapping's file.
        write(mount, synchronous, **{name: "die"})
        assert (mount / "runs.db-wal").stat().st_size > 1_000_000
    assert heal(mount.path)["actions"] == []
    mount.remount()
    with connect(mount) as database:
        assert_has_all_of(database, "ab")


def test_synced_commits_survive_a_killed_daemon(mount):
    create(mount)
    write(mount, "FULL", a="die")
    mount.kill()
    mount.remount()
    with connect(mount) as database:
        assert_has_all_of(database, "a")
