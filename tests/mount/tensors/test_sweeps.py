"""Fine-tunes of one base become deltas, wherever they lie and whatever they are called."""

import shutil
import subprocess
import sys
import warnings

import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import save_file

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.mount import forget_history
from ..harness.waiting import wait_until
from ..mirror.jobs import files_in
from ..store.test_deltas import saved_by_deltas


def model(seed=None, base=0):
    """The base, or one of its fine-tunes."""
    first, own = (torch.Generator().manual_seed(one) for one in (base, 100 + (seed or 0)))
    state = {f"h.{layer}.w": torch.randn(300, 400, generator=first) for layer in range(6)}
    step = 0 if seed is None else 1e-3
    return {
        k: (v + step * torch.randn(v.shape, generator=own)).bfloat16() for k, v in state.items()
    }


def put(path, state):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(state, path)


def copy_in(source, mount):
    subprocess.run(["cp", "-r", f"{source}/.", mount.path], check=True)


def settle(mount):
    mount.sync()
    mount.run("gc")
    return mount.pack_bytes()


def test_relatives_are_found_under_any_name_in_any_form(mount, tmp_path):
    plain = tmp_path / "plain"
    put(plain / "hub/models--a--b/blobs/9f3ab1", model())
    copy_in(plain, mount)
    settle(mount)
    later = tmp_path / "later"
    put(later / "lr-high/final/model.safetensors", model(1))
    put(later / "unrelated/model.safetensors", model(base=7))
    torch.save({"ema": {f"module.{k}": v for k, v in reversed(model(2).items())}}, later / "avg.pt")
    for shard, names in enumerate([list(model())[:2], list(model())[2:]], 1):
        put(
            later / f"split/model-{shard}-of-2.safetensors",
            {name: model(3)[name] for name in names},
        )
    with warnings.catch_warnings(action="ignore"):
        dcp.save({"model": model(4)}, checkpoint_id=later / "sharded", no_dist=True)
    (later / "fsdp").mkdir()
    for rank in range(4):
        torch.save(
            {k: v.chunk(4)[rank].clone() for k, v in model(5).items()},
            later / f"fsdp/rank_{rank}.pt",
        )
    copy_in(later, mount)
    related = ["lr-high", "avg.pt", "split", "sharded", *(f"fsdp/rank_{n}.pt" for n in range(4))]
    settle(mount)
    assert [path for path in related if saved_by_deltas(mount / path) < 0.3] == []
    assert saved_by_deltas(mount / "hub") == saved_by_deltas(mount / "unrelated") == 0
    mount.remount()
    assert files_in(mount.path) == files_in(plain) | files_in(later)


def test_a_base_may_come_last_and_go_first(mount, tmp_path):
    names = ["alpha", "beta", "gamma", "delta", "omega", "sigma"]
    for seed, name in enumerate(names):
        put(tmp_path / f"runs/{name}/model.safetensors", model(seed))
    copy_in(tmp_path / "runs", mount)
    without = settle(mount)
    before = sorted(saved_by_deltas(mount / name) for name in names)
    assert before[0] == 0
    assert before[1] > 0.3
    put(tmp_path / "last/base/model.safetensors", model())
    copy_in(tmp_path / "last", mount)
    settle(mount)
    assert sum(saved_by_deltas(mount / name) for name in names) > sum(before) + 0.05
    for name in "base", min(names, key=lambda name: saved_by_deltas(mount / name)):
        shutil.rmtree(mount / name)
        shutil.rmtree(tmp_path / "runs" / name, ignore_errors=True)
    forget_history(mount)
    assert settle(mount) < without
    mount.remount()
    assert files_in(mount.path) == files_in(tmp_path / "runs")


@pytest.mark.parametrize(
    "way", ["{}", "os.wait() if os.fork() else ({}, os._exit(0))"], ids=["itself", "forked"]
)
def test_the_newest_save_of_a_running_job_stays_whole(mount, tmp_path, way):
    put(tmp_path / "base/base/model.safetensors", model())
    put(tmp_path / "copy/copy/weights.safetensors", model(2))
    for seed, path in enumerate(["done/step-1/model", "run/step-1/model", "run/step-1/ema"], 1):
        put(tmp_path / f"job/{path}.safetensors", model(seed))
    copy_in(tmp_path / "base", mount)
    saves = f"[shutil.copytree('{tmp_path}/job/' + run, run) for run in ('done', 'run')]"
    command = [
        sys.executable,
        "-uc",
        f"import os, shutil; {way.format(saves)}; print(); open(0).read()",
    ]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=mount.path, **pipes) as job:
        job.stdout.readline()
        copy_in(tmp_path / "copy", mount)
        settle(mount)
        assert saved_by_deltas(mount / "run") == 0
        assert saved_by_deltas(mount / "done") > 0.3
        assert mount.status()["files_awaiting_deltas"] == 0
    wait_until(lambda: saved_by_deltas(mount / "run/step-1/ema.safetensors") > 0.3, "deltas")


def test_an_import_finds_them(tmp_path):
    for name, seed in ("base", None), ("one", 1), ("other", 2):
        put(tmp_path / f"runs/{name}/model.safetensors", model(seed))
    ckptfs("import", tmp_path / "store", tmp_path / "runs", "/")
    usage = ckptfs_json("du", tmp_path / "store")
    assert usage["saved_bytes"]["deltas"] == pytest.approx(usage["written_bytes"] / 3, rel=0.3)
