"""Commits COUNT rows to DATABASE, one at a time. With `die`, it is then killed in a transaction."""

import signal
import sqlite3
import sys

path, name, count, synchronous, ending = sys.argv[1:]
database = sqlite3.connect(path, timeout=60, isolation_level=None)
database.execute(f"PRAGMA synchronous = {synchronous}")
database.execute("PRAGMA wal_autocheckpoint = 50")
database.execute("PRAGMA cache_size = 5")  # So that a transaction spills into the WAL.


def add_row(size):
    database.execute("BEGIN IMMEDIATE")
    [(total,)] = database.execute("SELECT rows FROM total")
    database.execute("INSERT INTO metrics VALUES (?, randomblob(?))", [name, size])
    database.execute("UPDATE total SET rows = ?", [total + 1])


for _ in range(int(count)):
    add_row(3000)
    database.execute("COMMIT")
if ending == "die":
    add_row(2_000_000)
    signal.raise_signal(signal.SIGKILL)
database.close()
