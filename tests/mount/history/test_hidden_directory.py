"""Every directory answers to `.ckptfs`, which can only be read."""

import errno
import os
import shutil

import pytest
import safetensors.torch
import torch

from ..harness.cli import ckptfs
from ..harness.files import assert_holds, fails_with
from .versions import cut, numbers, plant, snapshot, tree, version, versions

CHANGES = {
    "write": lambda kept: os.open(kept / "file", os.O_WRONLY),
    "open to truncate": lambda kept: os.open(kept / "file", os.O_RDONLY | os.O_TRUNC),
    "truncate": lambda kept: os.truncate(kept / "file", 0),
    "create": lambda kept: (kept / "new").touch(),
    "mkdir": lambda kept: (kept / "new").mkdir(),
    "mkdir beside": lambda kept: (kept.parent / "99").mkdir(),
    "symlink": lambda kept: (kept / "new").symlink_to("file"),
    "unlink": lambda kept: (kept / "file").unlink(),
    "rmdir": lambda kept: (kept / "empty").rmdir(),
    "rename": lambda kept: (kept / "file").rename(kept / "new"),
    "rename out": lambda kept: (kept / "file").rename(kept.parents[2] / "new"),
    "rename in": lambda kept: (kept.parents[2] / "file").rename(kept / "new"),
    "rename the top": lambda kept: kept.parents[1].rename(kept.parents[2] / "new"),
    "rmdir the top": lambda kept: kept.parents[1].rmdir(),
    "chmod": lambda kept: (kept / "file").chmod(0o600),
    "chown": lambda kept: os.chown(kept / "file", os.geteuid(), os.getegid()),
    "utime": lambda kept: os.utime(kept / "file"),
    "setxattr": lambda kept: os.setxattr(kept / "file", "user.note", b"x"),
}


def test_no_listing_shows_it(run, tmp_path):
    plant(run, {"inner/file": b"data"})
    cut(run)
    for directory in (run, run / "inner"):
        listed = sorted(os.listdir(directory / ".ckptfs"))
        assert listed == ["healed", "interrupted", "removed", "snapshots", "versions"]
    assert tree(run) == {"inner": None, "inner/file": b"data"}
    shutil.copytree(run, tmp_path / "copy")
    assert tree(tmp_path / "copy") == tree(run)
    shutil.rmtree(run)
    assert not run.exists()


@pytest.mark.parametrize("change", CHANGES)
def test_it_is_read_only(run, change):
    (run / "file").write_bytes(b"data")
    (run / "empty").mkdir()
    for kept in (snapshot(run, "kept"), version(run, numbers(run)[-1])):
        with fails_with(errno.EROFS):
            CHANGES[change](kept)
        assert tree(kept) == tree(run) == {"file": b"data", "empty": None}


def test_latest_follows_the_newest_version(run):
    assert os.listdir(run / ".ckptfs/versions") == []
    for data in (b"first", b"the second"):
        (run / "file").write_bytes(data)
        number = cut(run)
        assert os.readlink(version(run)) == str(number)
        assert_holds(version(run) / "file", data)
    assert [listed["number"] for listed in versions(run)] == numbers(run) == [1, 2]
    assert_holds(version(run, 1) / "file", b"first")


def test_a_name_that_is_used_again_shows_the_new_snapshot(run):
    for data in (b"first", b"other"):
        (run / "file").write_bytes(data)
        assert_holds(snapshot(run, "best") / "file", data)
        ckptfs("snapshot", "delete", run, "best")
        assert not (run / ".ckptfs/snapshots/best").exists()


def test_a_long_listing_is_whole(run):
    files = {f"file-{index}": b"%d" % index for index in range(700)}
    plant(run, files)
    cut(run)
    assert sorted(os.listdir(version(run))) == sorted(files)


def test_frameworks_load_from_a_version(run):
    def save(weights):
        torch.save({"weights": weights}, run / "model.pt")
        safetensors.torch.save_file({"weights": weights}, run / "model.safetensors")

    old = torch.randn(700, 1000)
    save(old)
    kept = version(run, cut(run))
    save(old + 1)
    for loaded in (
        torch.load(kept / "model.pt"),
        torch.load(kept / "model.pt", mmap=True),
        safetensors.torch.load_file(kept / "model.safetensors"),
    ):
        assert torch.equal(loaded["weights"], old)
