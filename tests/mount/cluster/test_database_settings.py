"""What the database holds of an encrypted store, a pooler before it, and its own defaults."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from ..harness import machine
from ..harness.cli import ckptfs
from .loopback import join, running_pgbouncer

SECRET = b"token: made-up-0123456789"


def test_small_files_are_not_in_the_clear(own_postgres, new_mount, key_file):
    source = new_mount("source", "source-mnt")
    source.mount()
    (source / "copied").write_bytes(SECRET)
    source.umount()
    init = ("--key-file", key_file, "--from", source.store)
    mount = join(new_mount, "a", own_postgres.url(), init=init)
    (mount / "written").write_bytes(b"another " + SECRET)
    mount.remount()
    assert (mount / "copied").read_bytes() == SECRET
    assert (mount / "written").read_bytes() == b"another " + SECRET
    dump = own_postgres.client("pg_dump")
    assert b"written".hex() in dump
    assert SECRET.hex() not in dump


def test_behind_pgbouncer_all_join_and_no_setting_leaks(own_postgres, new_mount, cleanup, tmp_path):
    machine.need_program("pgbouncer")
    meta = cleanup.enter_context(running_pgbouncer(own_postgres, pool_size=3))
    mounts = [new_mount(f"store-{name}", f"mnt-{name}") for name in "abc"]

    def init_and_append(mount):
        ckptfs("init", mount.store, "--meta", meta, "--blobs", tmp_path / "blobs")
        mount.mount()
        for number in range(20):
            with open(mount / "log", "a") as log:
                log.write(f"{mount.path.name}-{number}\n")

    with ThreadPoolExecutor() as pool:
        list(pool.map(init_and_append, mounts))
    assert len(set((mounts[0] / "log").read_text().split())) == 60
    changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'"
    for _ in range(6):  # The pooler's connections take turns.
        assert (
            subprocess.check_output([own_postgres.programs / "psql", "-XAt", meta, "-c", changed])
            == b""
        )
    assert own_postgres.sql("SELECT count(*) FROM pg_locks WHERE objid = 1886676595") == "0"


def test_commits_are_synchronous_whatever_the_default(own_postgres, new_mount):
    mount = join(new_mount, "a", own_postgres.url())
    own_postgres.sql(
        "CREATE TABLE seen (setting text);"
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "INSERT INTO seen VALUES (current_setting('synchronous_commit') || ' ' || "
        "current_setting('transaction_isolation')); RETURN NULL; END $$;"
        "CREATE TRIGGER note AFTER INSERT ON ckptfs_records EXECUTE FUNCTION note();"
        "ALTER DATABASE postgres SET synchronous_commit = local;"
        "ALTER DATABASE postgres SET default_transaction_isolation = serializable"
    )
    mount.remount()
    (mount / "file").write_text("1")
    assert own_postgres.sql("SELECT DISTINCT setting FROM seen") == "on read committed"
