"""Which files and tensors differ."""

import os
import shutil

import safetensors.torch
import torch

from ..harness.cli import ckptfs, ckptfs_json
from .versions import changes, cut, plant, snapshot


def test_files(run):
    names = ["same", "rewritten", "changed", "removed", "chmod", "old/file"]
    plant(run, dict.fromkeys(names, b"data"))
    first = str(cut(run))
    assert ckptfs_json("diff", run, first)["changes"] == []

    plant(run, {"rewritten": b"data", "changed": b"DATA", "new/file": b"data"})
    os.unlink(run / "removed")
    os.chmod(run / "chmod", 0o400)
    shutil.rmtree(run / "old")
    forward = {"changed": "changed", "chmod": "attributes"}
    backward = dict(forward)
    for path in ("removed", "old/", "old/file"):
        forward[path], backward[path] = "removed", "added"
    for path in ("new/", "new/file"):
        forward[path], backward[path] = "added", "removed"
    assert changes(ckptfs_json("diff", run, first)) == forward

    snapshot(run, "second")
    os.unlink(run / "same")
    assert changes(ckptfs_json("diff", run, first, "second")) == forward
    assert changes(ckptfs_json("diff", run, "second", first)) == backward


def test_tensors_by_name(run):
    path = run / "model.safetensors"
    old = {name: torch.randn(300_000) for name in ("frozen", "tuned", "dropped")}
    safetensors.torch.save_file(old, path)
    snapshot(run, "old")
    old["tuned"][-1] += 1
    # The new tensor shifts the others.
    new = {"adapter": torch.randn(33), "frozen": old["frozen"], "tuned": old["tuned"]}
    safetensors.torch.save_file(new, path)
    (change,) = ckptfs_json("diff", run, "old")["changes"]
    assert change["tensors"] == {
        "added": ["adapter"],
        "removed": ["dropped"],
        "changed": ["tuned"],
        "unchanged": 1,
    }
    assert "tensor tuned changed" in ckptfs("diff", run, "old").stdout


def test_tensors_of_torch_save(run):
    state = {name: torch.randn(100_000) for name in "abc"}
    torch.save(state, run / "model.pt")
    snapshot(run, "old")
    state["b"][0] += 1
    torch.save(state, run / "model.pt")
    (change,) = ckptfs_json("diff", run, "old")["changes"]
    assert len(change["tensors"]["changed"]) == 1
    assert change["tensors"]["unchanged"] == 2
