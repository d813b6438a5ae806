"""When versions are cut, and that they last."""

import os
import shutil
import time

import pytest
import safetensors.torch
import torch

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, noise, opened
from ..harness.waiting import wait_until
from .versions import cut, cut_series, let_settle, numbers, plant, snapshot, tree, version, versions


def save_step(run, step):
    staging = run / f"tmp-checkpoint-{step}"
    staging.mkdir()
    safetensors.torch.save_file({"w": torch.randn(300_000)}, staging / "model.safetensors")
    torch.save({"moment": torch.randn(300_000)}, staging / "optimizer.pt")
    (staging / "trainer_state.json").write_text(f'{{"global_step": {step}}}')
    staging.rename(run / f"checkpoint-{step}")


def wait_for_version_of(directory):
    wait_until(lambda: tree(version(directory)) == tree(directory), "a version of it as it is")


def test_one_save_makes_one_version(run):
    single, rotating = run / "single", run / "rotating"
    plant(single, {"model.bin": noise(2 * MIB, "old")})
    rotating.mkdir()
    save_step(rotating, 1)
    cut(run)
    before = {directory: numbers(directory)[-1] for directory in (single, rotating)}

    (single / "model.bin.tmp").write_bytes(noise(2 * MIB, "new"))
    (single / "model.bin.tmp").rename(single / "model.bin")
    save_step(rotating, 2)
    shutil.rmtree(rotating / "checkpoint-1")
    let_settle(run.parent)
    for directory, number in before.items():
        wait_for_version_of(directory)
        assert numbers(directory)[-1] == number + 1
        assert versions(directory)[-1]["reason"] == "settled"
    wait_for_version_of(run)
    assert_holds(version(single, before[single]) / "model.bin", noise(2 * MIB, "old"))
    assert os.listdir(version(rotating, before[rotating])) == ["checkpoint-1"]


@pytest.mark.parametrize("reopened", [False, True], ids=["open", "reopened for each line"])
def test_a_log_makes_no_version_and_holds_up_none(run, reopened):
    quiet, saving = run / "quiet", run / "saving"
    for directory in (quiet, saving):
        plant(directory, {"train.log": b"started\n"})
    cut(run)
    flags = os.O_WRONLY | os.O_APPEND
    with opened(quiet / "train.log", flags) as one, opened(saving / "train.log", flags) as other:

        def log_and_look(directory):
            for held, path in ((one, quiet), (other, saving)):
                if reopened:
                    with opened(path / "train.log", flags) as file:
                        os.write(file, b"loss 0.5\n")
                else:
                    os.write(held, b"loss 0.5\n")
            return (version(directory) / "model.bin").exists()

        (saving / "model.bin").write_bytes(noise(MIB))
        wait_until(lambda: log_and_look(saving), "a version while the log grows")
        # A pause lets the log settle, if anything would.
        let_settle(run.parent)
        assert numbers(quiet) == [1]
        assert numbers(saving) == [1, 2]


def test_a_busy_run_leaves_its_neighbours_history_alone(run):
    busy, calm = run / "busy", run / "calm"
    plant(run, {"busy/step": b"first", "calm/file": b"first"})
    cut(run)
    ckptfs("policy", run, "--keep-last", "2", "--keep-within", "0s")
    (calm / "file").write_bytes(b"second")

    def change_and_look():
        (busy / "step").write_text(str(time.monotonic()))
        return (version(run) / "calm/file").read_bytes() == b"second"

    wait_until(change_and_look, "a version beside the busy run")
    assert_holds(version(run) / "busy/step", b"first")

    cut_series(busy, 6)
    ckptfs("prune", run)
    assert len(numbers(busy)) == 2
    assert [tree(version(calm, number)) for number in numbers(calm)] == [
        {"file": b"first"},
        {"file": b"second"},
    ]


@pytest.mark.parametrize(
    "lose",
    [
        pytest.param(lambda path: path.unlink(), id="unlink"),
        pytest.param(lambda path: path.write_bytes(b"new"), id="overwrite"),
        pytest.param(lambda path: os.truncate(path, 10), id="truncate"),
        pytest.param(lambda path: path.with_name("other").rename(path), id="rename over"),
    ],
)
def test_a_version_is_cut_before_a_fresh_large_file_is_lost(run, lose):
    plant(run, {"other": b"other", "large": noise(MIB)})
    lose(run / "large")
    assert versions(run)[0]["reason"] == "before a loss"
    assert_holds(version(run, 1) / "large", noise(MIB))


def test_small_scratch_files_come_and_go_without_versions(run):
    for _ in range(20):
        (run / "lock").write_text("pid")
        (run / "lock").unlink()
    assert len(numbers(run)) <= 1


def test_a_version_is_cut_at_unmount(mount):
    plant(mount.path, {"run/file": b"data"})
    mount.remount()
    assert tree(version(mount / "run")) == {"file": b"data"}
    assert tree(version(mount.path)) == tree(mount.path)
    before = numbers(mount.path)
    mount.remount()
    assert numbers(mount.path) == before


@pytest.mark.parametrize("crash", [False, True], ids=["remount", "kill -9"])
def test_history_outlives_the_daemon(mount, crash):
    run = mount / "run"
    for step in range(3):
        plant(run, {"model.bin": noise(MIB, step)})
        cut(run)
    ckptfs("policy", run, "--keep-last", "9")
    kept = snapshot(run, "kept")
    before = [(listed["number"], listed["time"]) for listed in versions(run)]
    if crash:
        mount.kill()
    mount.remount()
    assert [(listed["number"], listed["time"]) for listed in versions(run)] == before
    for step in range(3):
        assert_holds(version(run, step + 1) / "model.bin", noise(MIB, step))
    assert_holds(kept / "model.bin", noise(MIB, 2))
    assert ckptfs_json("policy", run)["keep_last"] == 9


def test_a_change_from_before_a_crash_still_gets_its_version(mount):
    plant(mount.path, {"run/file": b"data"})
    mount.sync()
    mount.kill()
    mount.remount()
    wait_for_version_of(mount / "run")


def test_history_moves_with_its_directory(run):
    plant(run, {"a/file": b"data"})
    snapshot(run / "a", "kept")
    (run / "a").rename(run / "b")
    (run / "a").mkdir()
    assert_holds(run / "b/.ckptfs/snapshots/kept/file", b"data")
    assert_holds(version(run / "b", 1) / "file", b"data")
    assert os.listdir(run / "a/.ckptfs/snapshots") == numbers(run / "a") == []
