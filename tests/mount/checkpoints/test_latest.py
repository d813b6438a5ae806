"""Which checkpoint `latest` names, and what `ls` and `versions` say."""

import os
import shutil
import subprocess

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, noise
from . import formats as f
from .commands import (
    assert_none_is_complete,
    assert_there_is_none,
    cut_version,
    heal,
    latest,
    states,
)
from .replay import DIE, mkdir, replay, write


def build(directory, *paths):
    """In this order. A tuple is a pointer and its text."""
    operations = []
    for path in paths:
        name, data = path if isinstance(path, tuple) else (path, f.torch_zip(1))
        operations += [mkdir(os.path.dirname(name) or "."), write(name, data)]
    replay(directory, operations)


CHOICES = {
    "epoch_first": (["epoch-2-step-500.pt", "epoch-1-step-1000.pt"], "epoch-2-step-500.pt"),
    "thousands": (["step-2k.pt", "step-500.pt"], "step-2k.pt"),
    "dates": (["ckpt_12-31-2026.pt", "ckpt_01-01-2027.pt"], "ckpt_01-01-2027.pt"),
    "across_series": (["step2000/rank0.pt", "step1000-unsharded/model.pt"], "step2000"),
    "best": (["checkpoint-24/model.pt", "best-checkpoint-8/model.pt"], "checkpoint-24"),
    "average": (["last.pt", "model_ema.pt"], "last.pt"),
    "backup": (["ckpt.pt", "ckpt_backup.pt"], "ckpt.pt"),
    "best_directory": (["last/model.pt", "best/model.pt"], "last/model.pt"),
    "final": (["step-900/model.pt", "final/model.pt"], "final"),
    "overwritten_name": (["checkpoint0004.pth", "checkpoint.pth"], "checkpoint.pth"),
    "pretrained_above": (["checkpoints/step-5.pt", "encoder.pt"], "checkpoints/step-5.pt"),
    "ring": (["ckpt_1.pt", "ckpt_2.pt", "ckpt_0.pt", "ckpt_1.pt"], "ckpt_1.pt"),
    "hashes": (["step2-07be22.pt", "step1-9f3a1c.pt"], "step2-07be22.pt"),
    "pointer": (["step-1.pt", "step-2.pt", ("latest", b"step-1.pt\r\n")], "step-1.pt"),
    "dangling_pointer": (["step-1.pt", ("latest", b"step-7.pt")], "step-1.pt"),
    "forgotten_pointer": (["s-1.pt", ("latest", b"s-1.pt"), "s-2.pt", "s-3.pt"], "s-3.pt"),
}


@pytest.mark.parametrize(("paths", "right"), CHOICES.values(), ids=CHOICES)
def test_it_names_what_a_job_would_resume_from(run, paths, right):
    build(run, *paths)
    assert latest(run) == right


def test_a_pattern_chooses_among_series(run):
    build(run, "a/step-1.pt", "a/best.pt", "b/step-2.pt")
    for pattern, right in ("best*", "a/best.pt"), ("a/*", "a/step-1.pt"):
        assert ckptfs("latest", run, "--pattern", pattern).stdout == f"{run / right}\n"
    ckptfs("latest", run, "--pattern", "*.ckpt", code=3)


def test_exit_codes_tell_a_new_run_from_a_broken_one(work):
    assert_there_is_none(work)
    build(work, ("step-1.pt", f.first_half(f.torch_zip)(1)))
    assert_none_is_complete(work)
    ckptfs("latest", work / "typo", code=1)


def test_no_directory_is_too_large(run):
    build(run, "step-1.pt", ("sample", b"x"))
    for number in range(20001):
        os.link(run / "sample", run / f"sample-{number}.png")
    assert latest(run) == "step-1.pt"


def test_ls_gives_each_checkpoint_with_its_state(work):
    build(work, "a/step-1/model.pt", "a/step-1/optimizer.pt")
    replay(work, [mkdir("a/step-2"), write("a/step-2/model.pt", f.torch_zip(2)), DIE])
    first, second = ckptfs_json("ls", work)["checkpoints"]
    assert first | {"time": "", "age_seconds": 0} == {
        "path": "a/step-1",
        "step": 1,
        "state": "complete",
        "reason": None,
        "uploaded": None,
        "files": 2,
        "bytes": 2 * len(f.torch_zip(1)),
        "time": "",
        "age_seconds": 0,
    }
    assert (second["state"], second["step"]) == ("unfinished", 2)
    assert "optimizer.pt" in second["reason"]
    assert "passing over a/step-2, which is unfinished" in ckptfs("latest", work).stderr


def test_a_copy_that_has_less_is_at_worst_doubtful(run, tmp_path):
    build(tmp_path, "step-1/model.pt", "step-1/optimizer.pt", "step-2/model-00001-of-00002.bin")
    subprocess.run(["cp", "-a", tmp_path, run / "copy"], check=True)
    assert states(run) == {"copy/step-1": "complete", "copy/step-2": "doubtful"}
    assert [one["action"] for one in heal(run)["actions"]] == ["left"]


def test_versions_name_their_newest_checkpoints(run):
    for name in ("notes/a.txt", "step-1.pt", "step-2.pt"):
        build(run, (name, f.torch_zip(1) if name.endswith(".pt") else b"text"))
        cut_version(run)
    versions = ckptfs_json("versions", run)["versions"]
    assert [one["checkpoint"] for one in versions] == [None, "step-1.pt", "step-2.pt"]


def test_a_checkpoint_with_lost_bytes_is_passed_over_and_left(mount, tmp_path):
    build(mount.path, "step-1.pt")
    mount.sync()
    old_packs = set(mount.packs())
    (tmp_path / "step-2.pt").write_bytes(noise(4 * MIB))
    shutil.copy(tmp_path / "step-2.pt", mount.path)
    mount.umount()
    mount.expect_sound_store = False
    max(set(mount.packs()) - old_packs, key=os.path.getsize).unlink()
    mount.mount()
    mount.run("check", "--read-data", code=1)
    assert states(mount.path) == {"step-1.pt": "complete", "step-2.pt": "damaged"}
    assert latest(mount.path) == "step-1.pt"
    assert [one["action"] for one in heal(mount.path)["actions"]] == ["left"]
