"""Which removals are a job's rotation, and what is kept of those."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, noise
from ..harness.waiting import wait_until
from .versions import cut, plant, trash, tree

SIZE = 2 * MIB


def weights(step):
    return safetensors.numpy.save({"w": np.frombuffer(noise(SIZE, step), np.uint8)})


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def rm(*paths):
    subprocess.run(["rm", "-r", *paths], check=True)


def rotating(name, inner="", content=weights, remover=remove, first=False):
    def save(run, step):
        old = run / name.format(step - 2)
        if first and old.exists():
            remover(old)
        plant(run, {name.format(step) + inner: content(step)})
        if old.exists():
            remover(old)

    return save


def by_renaming(run, step):
    plant(run, {"tmp.safetensors": weights(step)})
    if (run / "last.safetensors").exists():
        (run / "last.safetensors").rename(run / "prev.safetensors")
    (run / "tmp.safetensors").rename(run / "last.safetensors")


def by_swapping(run, step):
    halves = {"model": weights(step), "optimizer": weights(-step - 1)}
    plant(run, {f"last.tmp/{name}.safetensors": data for name, data in halves.items()})
    if (run / "last").exists():
        (run / "last").rename(run / "last.old")
    (run / "last.tmp").rename(run / "last")
    shutil.rmtree(run / "last.old", ignore_errors=True)


def by_stripping(run, step):
    plant(run, {f"step-{step}/model.safetensors": weights(step), f"step-{step}/args": b""})
    (run / f"step-{step - 2}/model.safetensors").unlink(missing_ok=True)


def by_remaking(name):
    def save(run, step):
        shutil.rmtree(run / name, ignore_errors=True)
        plant(run, {f"{name}/model.safetensors": weights(step)})

    return save


def by_a_shell_swap(run, step):
    plant(run, {"ckpt.tmp/model.safetensors": weights(step)})
    swap = "rm -rf ckpt.old; [ ! -d ckpt ] || mv ckpt ckpt.old; mv ckpt.tmp ckpt"
    subprocess.run(swap, shell=True, check=True, cwd=run)


def after_renaming(path):
    remove(path.rename(path.with_name(path.name + ".deleting")))


def in_a_temporary_directory(path):
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        path.rename(Path(folder, path.name))


JOBS = {
    "directories": rotating("checkpoint-{}", "/model.safetensors"),
    "files": rotating("step-{}.safetensors"),
    "no format": rotating("step-{}", "/state.bin", lambda step: noise(SIZE, step)),
    "bare numbers": rotating("{}00", "/model.safetensors"),
    "weak names": rotating("snap{}", "/model.safetensors"),
    "metrics": rotating("epoch={0}-loss=0.{0}1.safetensors"),
    "deleting first": rotating("step-{}.safetensors", first=True),
    "a script": rotating("checkpoint-{}", "/model.safetensors", remover=rm),
    "stripping": by_stripping,
    "discarding": rotating("checkpoint-{}", "/model.safetensors", remover=after_renaming),
    "random names": rotating("step-{}", "/model.safetensors", remover=in_a_temporary_directory),
    "remaking latest": by_remaking("latest"),
    "remaking any name": by_remaking("slot"),
    "a shell swap": by_a_shell_swap,
    "renaming": by_renaming,
    "swapping": by_swapping,
    "overwriting": lambda run, step: plant(run, {"last.safetensors": weights(step)}),
}


@pytest.mark.parametrize("job", JOBS)
def test_one_superseded_save_is_kept_and_no_more(mount, job):
    run = mount / "team/run"
    for step in range(2, 10):
        JOBS[job](run, step)
        if step % 3 == 0:
            cut(run)
    cut(run)
    live = sum(len(data or b"") for data in tree(run).values())
    one = live if job.split()[0] in ("swapping", "overwriting", "remaking") else live / 2
    wait_until(lambda: mount.run("gc") and mount.pack_bytes() < 1.03 * (live + one), "space")
    listed = ckptfs_json("trash", run)
    assert listed["removed"] == []
    assert [kept["bytes"] for kept in listed["superseded"]] == [one]


def test_that_happens_by_itself_and_the_save_can_be_had_back(mount):
    for step in range(8):
        JOBS["directories"](mount / "run", step)
    mount.sync()
    wait_until(lambda: mount.pack_bytes() < 4 * SIZE, "the older saves to go")
    ckptfs("undelete", mount / "run/checkpoint-5")
    assert_holds(mount / "run/checkpoint-5/model.safetensors", weights(5))


def test_more_are_kept_while_the_store_is_smaller_than_its_files(mount):
    for step in range(7):
        plant(mount.path, {f"step-{step}/state.bin": noise(4 * MIB) + noise(MIB // 8, step)})
        shutil.rmtree(mount / f"step-{step - 3}", ignore_errors=True)
    cut(mount.path)
    mount.run("gc")
    assert trash(mount.path, "superseded") == ["step-3", "step-2", "step-1", "step-0"]


@pytest.mark.parametrize(
    ("names", "removed"),
    [
        pytest.param(["step-1", "step-2"], ["step-2"], id="the newest"),
        pytest.param(["step-1", "step-2"], ["step-1", "step-2"], id="all"),
        pytest.param(["step-1", "step-2", "step-3"], ["step-1", "step-2"], id="several at once"),
        pytest.param(["run-1", "run-2"], ["run-1"], id="a run"),
        pytest.param(["exp1", "exp2"], ["exp1"], id="an experiment"),
        pytest.param(["seed1-step-5", "seed2-step-5"], ["seed1-step-5"], id="another series"),
    ],
)
def test_what_nothing_replaced_is_trash(run, names, removed):
    for index, name in enumerate(names):
        plant(run, {f"{name}/model.safetensors": weights(index)})
    rm(*(run / name for name in removed))
    assert sorted(trash(run)) == removed


def test_tidying_up_in_a_loop_is_no_rotation(run):
    for step in range(4):
        plant(run, {f"step-{step}/model.safetensors": weights(step)})
    for step in range(3):
        rm(run / f"step-{step}")
    assert sorted(trash(run)) == ["step-0", "step-1", "step-2"]


def test_a_numbered_run_is_not_superseded_by_the_next(run):
    for job in (17, 18):
        plant(run, {f"{job}/train.log": b"loss", f"{job}/step-1.safetensors": weights(job)})
    rm(run / "17")
    assert trash(run) == ["17"]


def test_a_torn_save_supersedes_nothing(run):
    ckptfs("policy", run, "--auto-heal", "off")
    plant(run, {"step-1.safetensors": weights(1), "step-2.safetensors": weights(2)[:-1]})
    (run / "step-1.safetensors").unlink()
    assert trash(run) == ["step-1.safetensors"]
    plant(run, {"step-2.safetensors": weights(2)})
    assert trash(run) == []


def test_a_count_that_is_set_holds_for_saves_and_a_tighter_one_frees_them(mount):
    run = mount / "run"
    run.mkdir()
    ckptfs("policy", run, "--keep-last", "5")
    for step in range(8):
        JOBS["overwriting"](run, step)
        cut(run)
    mount.run("gc")
    assert round(mount.pack_bytes() / SIZE) == 5
    ckptfs("policy", run, "--keep-last", "1", "--force")
    ckptfs("prune", run)
    mount.run("gc")
    assert round(mount.pack_bytes() / SIZE) == 1


@pytest.mark.parametrize("job", ["directories", "files", "discarding"])
def test_keep_every_keeps_those_steps_until_they_are_deleted(mount, job):
    run = mount / "run"
    run.mkdir()
    ckptfs("policy", run, "--keep-every", "3")
    for step in range(1, 10):
        JOBS[job](run, step)
    ckptfs("prune", mount.path, "--all")
    mount.run("gc")
    kept = ckptfs_json("snapshot", "list", run)["snapshots"]
    assert [one["name"] for one in kept] == ["keep-every"] * 2
    for one, step in zip(kept, (3, 6), strict=True):
        path = mount / one["location"]
        assert_holds(path / "model.safetensors" if path.is_dir() else path, weights(step))
    ckptfs("snapshot", "delete", run / kept[0]["path"], "keep-every")
    mount.run("gc")
    assert round(mount.pack_bytes() / SIZE) == 3


def test_a_new_run_supersedes_nothing_of_the_one_that_it_clears_away(run, tmp_path):
    for step in (1000, 2000):
        plant(tmp_path, {f"checkpoint-{step}/model.safetensors": weights(step)})
        subprocess.run(["cp", "-r", tmp_path / f"checkpoint-{step}", run], check=True)
    shutil.rmtree(run / "checkpoint-2000")
    plant(run, {"checkpoint-10/model.safetensors": weights(10)})
    assert trash(run) == ["checkpoint-2000"]


def test_keep_every_holds_when_a_script_removes_several_at_once(run):
    run.chmod(0o700)
    ckptfs("policy", run, "--keep-every", "2")
    for step in range(1, 5):
        plant(run, {f"step-{step}.safetensors": weights(step)})
    rm(*(run / f"step-{step}.safetensors" for step in (1, 2, 3)))
    assert sorted(trash(run)) == ["step-1.safetensors", "step-3.safetensors"]
    kept = run / ".ckptfs/snapshots/keep-every@step-2.safetensors"
    assert kept.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["ckpt", "out.old"])
def test_a_run_that_is_cleared_for_each_new_one_is_trash_every_time(run, name):
    for attempt in range(6):
        if attempt > 0:
            rm(run / name)
        plant(run, {f"{name}/step-1.safetensors": weights(attempt), f"{name}/train.log": b"loss"})
        plant(run, {f"out-{attempt}/model.safetensors": weights(-1)})
    assert trash(run) == [name] * 5


def test_an_old_step_that_is_picked_out_beside_a_rotating_job_is_trash(run):
    plant(run, {"step-0.safetensors": weights(0)})
    for step in range(3, 7):
        JOBS["files"](run, step)
    assert trash(run) == []
    plant(run, {"step-7.safetensors": weights(7)})
    rm(run / "step-0.safetensors")
    assert trash(run) == ["step-0.safetensors"]
