"""Trees at the limit of depth, and those that renames have carried far past it."""

import contextlib
import errno
import os
import shutil
import subprocess

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, fails_with, noise, opened
from ..harness.syscalls import EXCHANGE, renameat2

LIMIT = 512
LEVELS = int(os.environ.get("CKPTFS_LEVELS", 1100))


def make_chain(top, levels):
    """Returns the deepest directory."""
    directory = os.open(top, os.O_RDONLY)
    for _ in range(levels):
        os.mkdir("d", dir_fd=directory)
        directory = step_down(directory, "d")
    os.close(directory)
    return top.joinpath(*["d"] * levels)


def step_down(directory, name):
    inner = os.open(name, os.O_RDONLY, dir_fd=directory)
    os.close(directory)
    return inner


@contextlib.contextmanager
def bottom_of(top):
    directory = os.open(top, os.O_RDONLY)
    with contextlib.suppress(FileNotFoundError):
        while True:
            directory = step_down(directory, "d")
    try:
        yield directory
    finally:
        os.close(directory)


def sink(mount, name, levels):
    """Puts that many levels above a directory, without ever touching a deep one."""
    for _ in range(levels):
        (mount / "wrapper").mkdir()
        (mount / name).rename(mount / "wrapper/d")
        (mount / "wrapper").rename(mount / name)


def test_no_directory_is_put_past_the_limit(mount):
    last = make_chain(mount.path, LIMIT)
    (mount / "other/inner").mkdir(parents=True)
    (last / "file").write_text("files may lie in the last level")
    for attempt in (
        (last / "new").mkdir,
        lambda: (mount / "other").rename(last / "new"),
        lambda: renameat2(last / "file", mount / "other", EXCHANGE),
    ):
        with fails_with(errno.ENAMETOOLONG):
            attempt()
    assert "512" in ckptfs("clone", mount / "other", last.parent / "new", code=1).stderr
    assert os.listdir(last) == ["file"]
    assert os.listdir(last.parent) == ["d"]
    ckptfs("clone", mount / "other/inner", last.parent / "new")
    (last.parent / "new").rename(last.parent / "renamed")


def test_every_command_reaches_the_limit(new_mount, tmp_path):
    # Clusters often lift this limit, and threads then get a smaller stack than by default.
    unlimited = ["prlimit", "--stack=unlimited", "--"]
    if subprocess.run([*unlimited, "true"]).returncode != 0:
        pytest.skip("needs the right to lift the limit on stacks")
    mount = new_mount()
    ckptfs("mount", mount.store, mount.path, "--buffer", "64M", launcher=unlimited)
    mount.adopt_daemon()
    file = make_chain(mount.path, LIMIT) / "file"
    inner = file.relative_to(mount.path)
    file.write_text("old")
    ckptfs("snapshot", "create", mount.path, "kept")
    file.write_text("new")
    assert [one["path"] for one in mount.run("diff", "kept")["changes"]] == [str(inner)]
    mount.run("restore", "kept")
    assert file.read_text() == "old"
    ckptfs("clone", mount / "d", mount / "copy")
    assert mount.run("check")["files"] == 2
    mount.run("restore", "kept")
    assert os.listdir(mount.path) == ["d"]
    mount.umount()
    try:
        ckptfs("export", mount.store, "/", tmp_path / "out", launcher=unlimited)
        assert (tmp_path / "out" / inner).read_text() == "old"
    finally:
        shutil.rmtree(tmp_path / "out", ignore_errors=True)


def test_a_tree_that_renames_made_far_deeper(mount, tmp_path):
    data = noise(2 * MIB)
    (mount / "deep").mkdir()
    (mount / "deep/model.bin").write_bytes(data)
    (mount / "beside").write_bytes(data)
    ckptfs("policy", mount / "deep", "--max-age", "0", "--force")
    sink(mount, "deep", LEVELS)
    ckptfs("snapshot", "create", mount.path, "kept")
    with bottom_of(mount / ".ckptfs/snapshots/kept/deep") as bottom:
        assert os.listdir(bottom) == ["model.bin"]
    with bottom_of(mount / "deep") as bottom:
        with fails_with(errno.ENAMETOOLONG):
            os.mkdir("deeper", dir_fd=bottom)
        with opened(f"/proc/self/fd/{bottom}/model.bin", os.O_WRONLY) as file:
            os.write(file, b"changed")

    for command in (
        ["diff", mount.path, "kept"],
        ["restore", mount.path, "kept"],
        ["clone", mount / "deep", mount / "copy"],
    ):
        assert "512 directories deep" in ckptfs(*command, code=1).stderr
    assert mount.run("du")["files"] == 2
    assert mount.run("check", "--read-data")["files"] == 2
    assert mount.run("heal")["actions"] == []
    mount.run("policy", "--keep-last", "2", "--force")
    mount.run("prune")

    mount.umount()
    try:
        exported = ckptfs_json("export", mount.store, "/", tmp_path / "out", code=1)
        assert ["too deep" in one["cause"] for one in exported["damaged"]] == [True]
        assert_holds(tmp_path / "out/beside", data)
    finally:
        shutil.rmtree(tmp_path / "out", ignore_errors=True)

    mount.mount()
    subprocess.run(["rm", "-r", mount / "deep", mount / "beside"], check=True)
    ckptfs("snapshot", "delete", mount.path, "kept")
    mount.run("prune", "--all")
    mount.run("gc")
    assert mount.pack_bytes() == 0
