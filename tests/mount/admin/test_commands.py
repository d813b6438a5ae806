"""What each command prints, and how it exits."""

import errno
import os
import re
import signal
import stat
import subprocess

import pytest

from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.files import MIB, fails_with, noise, opened
from ..harness.mount import is_mounted
from ..harness.waiting import DEADLINE, wait_until

COMMANDS = ["init", "mount", "umount", "sync", "status", "du", "gc", "check"]


def test_help_and_version():
    overview = ckptfs("--help").stdout
    for command in COMMANDS:
        assert re.search(rf"^ +{command} ", overview, re.MULTILINE)
        assert f"Usage: ckptfs {command}" in ckptfs(command, "--help").stdout
    assert re.fullmatch(r"ckptfs \d+\.\d+\S*\n", ckptfs("--version").stdout)


def test_a_tilde_that_the_shell_left_means_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ckptfs("init", "~/store", cwd=tmp_path)
    assert os.listdir(tmp_path) == ["store"]
    (tmp_path / "~").mkdir()
    ckptfs("init", "~/other", cwd=tmp_path)
    assert os.listdir(tmp_path / "~") == ["other"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "Usage"),
        (["frobnicate"], "frobnicate"),
        *(([command], "required") for command in COMMANDS),
        (["init", ""], "STORE"),
        (["init", "store", "extra"], "extra"),
        (["gc", "store", "--force"], "--force"),
        (["mount", "store"], "MOUNTPOINT"),
        (["mount", "store", "mnt", "--buffer", "lots"], "--buffer"),
        (["mount", "store", "mnt", "--buffer", "1M"], "at least"),
        (["mount", "store", "mnt", "--durability", "never"], "never"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_misuse(tmp_path, arguments, named):
    done = ckptfs(*arguments, code=2, cwd=tmp_path)
    assert named in done.stderr
    assert done.stdout == ""
    assert os.listdir(tmp_path) == []


def test_init(tmp_path):
    store = tmp_path / "new/store"
    done = ckptfs("init", store)
    assert (done.stdout, str(store) in done.stderr) == ("", True)
    assert stat.S_IMODE(store.stat().st_mode) == 0o700
    assert ckptfs_json("du", store)["files"] == 0
    assert ckptfs_json("check", store)["ok"] is True


def test_status_and_sync(mount):
    data = noise(3 * MIB)
    with opened(mount / "a", os.O_WRONLY | os.O_CREAT) as file:
        os.write(file, data)
        status = mount.status()
        assert (status["durable"], status["uncommitted_files"]) == (False, 1)
    assert ckptfs("sync", mount / "a").stdout == ""
    (mount / "b").write_bytes(data)
    assert mount.run("sync") == {"durable": True, "unfinished_overwrites": 0}
    expected = {
        "store": str(mount.store),
        "buffer_bytes": 64 * MIB,
        "buffered_bytes": 0,
        "queued_changes": 0,
        "durable": True,
        "ingested_bytes": 6 * MIB,
        "duplicate_bytes": 3 * MIB,
        "errors": [],
    }
    # Even just after a sync, a commit of the mount's own upkeep may be on its way.
    status = wait_until(lambda: (now := mount.status())["durable"] and now, "an idle moment")
    assert {key: status[key] for key in expected} == expected
    idle = re.compile(r"not yet durable +nothing")
    shown = wait_until(
        lambda: idle.search(ckptfs("status", mount / "a").stdout), "the same in text"
    )
    assert str(status["pid"]) in shown.string


def test_du_says_what_saved_how_much(mount):
    (mount / "run").mkdir()
    for name in ("run/a", "run/b"):
        (mount / name).write_bytes(noise(4 * MIB))
    os.link(mount / "run/a", mount / "run/link")
    (mount / "text").write_bytes(noise(MIB).hex().encode())
    os.truncate(mount / "text", 10 * MIB)
    mount.sync()

    usage = mount.run("du")
    saved = usage["saved_bytes"]
    assert (usage["files"], usage["written_bytes"]) == (3, 18 * MIB)
    assert (saved["holes"], saved["deduplication"]) == (8 * MIB, 4 * MIB)
    assert saved["compression"] > MIB / 2
    assert usage["stored_bytes"] == usage["written_bytes"] - sum(saved.values())
    assert usage["store"]["pack_bytes"] == mount.pack_bytes()
    assert ckptfs_json("du", mount / "run")["written_bytes"] == 8 * MIB
    assert ckptfs_json("du", mount / "run/a")["written_bytes"] == 4 * MIB
    assert re.search(r"deduplication +4\.0 MiB", ckptfs("du", mount.path).stdout)
    mount.umount()
    assert mount.run("du")["saved_bytes"] == saved


def test_check_counts_the_bytes_of_tiny_files(mount):
    (mount / "latest").write_text("step-100")
    assert ckptfs_json("check", mount.path)["bytes"] == 8


def test_check_and_gc_on_a_mount_and_on_a_store(mount):
    (mount / "file").write_bytes(noise(2 * MIB))
    for target in (mount.path, mount.store):
        report = ckptfs_json("check", target, "--read-data")
        assert (report["ok"], report["files"], report["bytes"]) == (True, 1, 2 * MIB)
        assert "no damage" in ckptfs("check", target).stdout
        assert ckptfs("gc", target, "--dry-run").stdout.startswith("would free 0 B")
        assert ckptfs("gc", target).stdout.startswith("freed 0 B")
        if target == mount.path:
            assert mount.umount().stdout == ""


def test_foreground(new_mount):
    mount = new_mount()
    command = [BINARY, "mount", mount.store, mount.path, "--foreground", "--buffer", "64M"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            wait_until(lambda: is_mounted(mount.path), "the mount")
            assert mount.status()["supervisor_pid"] == daemon.pid
            daemon.send_signal(signal.SIGTERM)
            _, log = daemon.communicate(timeout=DEADLINE)
        finally:
            daemon.kill()
    assert daemon.returncode == 0
    assert "mounted" in log
    assert not is_mounted(mount.path)


def test_a_read_only_mount(mount):
    (mount / "file").write_text("data")
    mount.remount("-o", "ro")
    assert (mount / "file").read_text() == "data"
    with fails_with(errno.EROFS):
        (mount / "file").unlink()
    for change in [
        ("restore", mount.path, "1"),
        ("clone", mount / "file", mount / "copy"),
        ("snapshot", "create", mount.path, "now"),
        ("policy", mount.path, "--keep-last", "0"),
        ("prune", mount.path, "--all"),
        ("heal", mount.path),
        ("gc", mount.path),
    ]:
        assert "read-only" in ckptfs(*change, code=1).stderr
    ckptfs("policy", mount.path)
    assert (mount / ".ckptfs/versions/1/file").read_text() == "data"


def test_umount_of_a_busy_mount_leaves_it_working(mount):
    with open(mount / "file", "w") as file:
        assert "busy" in ckptfs("umount", mount.path, code=1).stderr
        file.write("still here")
    mount.remount()
    assert (mount / "file").read_text() == "still here"


def test_a_dead_mount_is_explained_and_mounted_over(mount):
    (mount / "file").write_text("data")
    mount.sync()
    mount.kill()
    for command in ("status", "sync", "du", "gc", "check"):
        assert "died" in ckptfs(command, mount.path, code=1).stderr
    assert "dead" in mount.mount().stderr
    assert (mount / "file").read_text() == "data"
    mount.kill()
    told = ckptfs("umount", mount.path, code=1).stderr
    assert "died" in told and "may have been lost" in told
    assert not is_mounted(mount.path)


def test_sync_fails_until_an_overwrite_is_closed(mount):
    (mount / "file").write_bytes(noise(MIB))
    with open(mount / "file", "wb", buffering=0) as file:
        file.write(b"new")
        assert "1 file still being overwritten" in ckptfs("sync", mount.path, code=1).stderr
        assert mount.run("sync", code=1) == {"durable": False, "unfinished_overwrites": 1}
    assert mount.run("sync")["durable"]


def test_paths_with_spaces_commas_and_backslashes(new_mount):
    mount = new_mount("my store,ro,\\1", "my mount, too")
    mount.mount()
    (mount / "file").write_text("data")
    assert mount.status()["store"] == str(mount.store)
    mount.remount()
    assert (mount / "file").read_text() == "data"


def test_relative_paths_and_links(new_mount, tmp_path):
    mount = new_mount()
    ckptfs("mount", "store", "./mnt/", "--buffer", "64M", cwd=tmp_path)
    mount.adopt_daemon()
    (mount / "run").mkdir()
    (mount / "run/file").write_text("data")
    (tmp_path / "shortcut").symlink_to("mnt")
    assert ckptfs_json("status", ".", cwd=mount / "run")["store"] == str(mount.store)
    assert ckptfs_json("du", "file", cwd=mount / "run")["written_bytes"] == 4
    ckptfs("umount", "shortcut/", cwd=tmp_path)
    assert not is_mounted(mount.path)
    assert ckptfs_json("du", "../store", cwd=mount.path)["files"] == 1


def test_a_name_cannot_drive_a_terminal_and_logs_are_private(new_mount, tmp_path):
    mount, log = new_mount(), tmp_path / "messages"
    log.touch(0o644)
    mount.mount("--log", log)
    assert log.stat().st_mode & 0o077 == 0
    for step in 1, 2:
        (mount / f"m\x1b]0;title\x07-{step}.pt").write_bytes(noise(2 * MIB, step))
    ckptfs("snapshot", "create", mount.path, "both")
    (mount / "m\x1b]0;title\x07-1.pt").unlink()
    for words in ["latest"], ["ls"], ["trash"], ["du", "--children"], ["diff", "both"]:
        ours, theirs = os.openpty()
        command = [BINARY, words[0], mount.path, *words[1:]]
        subprocess.run(command, stdout=theirs, stderr=theirs, timeout=DEADLINE)
        shown = os.read(ours, 1 << 16)
        os.close(ours)
        os.close(theirs)
        assert b"title" in shown and b"\x1b]" not in shown, shown
