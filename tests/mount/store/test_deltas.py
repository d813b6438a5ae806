"""Older checkpoints become deltas of newer ones, with real PyTorch on a real mount."""

import io
import os
import random
import shutil
import subprocess

import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import load_file, save_file

from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.mount import forget_history
from ..harness.waiting import DEADLINE, wait_until

SPECIAL = [float("nan"), float("inf"), -float("inf"), -0.0, 1e-42]


def states(count, dtype=torch.float32, size=400_000):
    generator = torch.Generator().manual_seed(0)
    weights = {name: torch.randn(size, generator=generator) * 0.02 for name in "abc"}
    weights["a"][: len(SPECIAL)] = torch.tensor(SPECIAL)
    for _ in range(count):
        weights = {k: v + torch.randn(size, generator=generator) * 2e-5 for k, v in weights.items()}
        yield {name: tensor.to(dtype) for name, tensor in weights.items()}


def same_bits(ours, theirs):
    return ours.keys() == theirs.keys() and all(
        torch.equal(ours[name].view(torch.uint8), theirs[name].view(torch.uint8)) for name in ours
    )


def saved_by_deltas(path):
    usage = ckptfs_json("du", path)
    return usage["saved_bytes"]["deltas"] / usage["written_bytes"]


def save_series(folder, count):
    saves = {}
    for step, state in enumerate(states(count)):
        buffer = io.BytesIO()
        torch.save({"log": "x" * 100 * step, **state}, buffer)
        saves[folder / f"ckpt-{step}.pt"] = buffer.getvalue()
        (folder / f"ckpt-{step}.pt").write_bytes(buffer.getvalue())
    return saves


def test_deltas_come_by_themselves_and_the_disk_gets_the_space(mount):
    saves = save_series(mount.path, 3)
    mount.sync()
    compressed = 0.83 * sum(map(len, saves.values()))
    wait_until(lambda: mount.pack_bytes() < 0.85 * compressed, "deltas")
    wait_until(lambda: mount.status()["files_awaiting_deltas"] == 0, "the last pair")
    assert saved_by_deltas(mount / "ckpt-0.pt") > 0.25
    assert saved_by_deltas(mount / "ckpt-2.pt") == 0
    mount.remount()
    assert all(path.read_bytes() == expected for path, expected in saves.items())


def test_a_directory_that_is_renamed_late_pairs_under_its_final_name(mount):
    for step, (state, name) in enumerate(zip(states(2), ["aa", "bb"], strict=True)):
        staging = mount / name
        staging.mkdir()
        save_file(state, staging / "model.safetensors")
        wait_until(lambda at=staging: ckptfs_json("versions", at)["versions"], "a version")
        staging.rename(mount / f"step-{step}")
    wait_until(lambda: saved_by_deltas(mount / "step-0") > 0.25, "deltas")


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn]
)
def test_an_overwritten_file_is_a_delta_in_history_and_loads_by_mmap(mount, dtype):
    mount.run("policy", "--keep-last", "3")
    saves = list(states(3, dtype))
    for state in saves:
        save_file(state, mount / "model.safetensors")
    whole = mount.run("du")["live"]["stored_bytes"]
    assert mount.run("gc")["delta_saved_bytes"] > 0.2 * whole
    mount.remount()
    kept = [load_file(path) for path in mount.path.glob(".ckptfs/versions/*/model.safetensors")]
    assert all(any(same_bits(state, loaded) for loaded in kept) for state in saves)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_dcp_shrinks_as_torch_save_does(mount):
    for step, state in enumerate(states(2)):
        dcp.save(state, checkpoint_id=mount / f"dcp/step-{step}")
    save_series(mount.path, 2)
    mount.run("gc")
    shares = [saved_by_deltas(mount / path) for path in ("dcp/step-0", "ckpt-0.pt")]
    assert shares[0] == pytest.approx(shares[1], abs=0.01)
    assert shares[0] > 0.25


def test_du_adds_up_and_knows_what_deleting_the_newest_frees(mount):
    for step, state in enumerate(states(2, torch.bfloat16)):
        (mount / f"step-{step}").mkdir()
        torch.save(state, mount / f"step-{step}/model.pt")
    mount.run("gc")
    forget_history(mount)
    usage = mount.run("du")
    assert usage["written_bytes"] - sum(usage["saved_bytes"].values()) == usage["stored_bytes"]
    assert "saved by deltas" in ckptfs("du", mount.path).stdout

    promised = ckptfs_json("du", mount / "step-1")["all_would_free_bytes"]
    before = mount.pack_bytes()
    shutil.rmtree(mount / "step-1")
    forget_history(mount)
    mount.run("gc")
    assert before - mount.pack_bytes() == pytest.approx(promised, abs=32 * 1024)


def test_no_deltas_makes_none_and_a_closed_store_catches_up(new_mount):
    mount = new_mount()
    mount.mount("--no-deltas")
    saves = save_series(mount.path, 2)
    assert mount.run("gc")["delta_saved_bytes"] == 0
    mount.umount()
    assert mount.run("gc", "--dry-run")["delta_saved_bytes"] == 0
    assert mount.run("gc")["delta_saved_bytes"] > 0
    mount.mount()
    assert all(path.read_bytes() == expected for path, expected in saves.items())


def test_check_names_every_checkpoint_that_hangs_on_a_lost_pack(mount):
    saves = save_series(mount.path, 3)
    mount.run("gc")
    newest = saves[mount / "ckpt-2.pt"]
    mount.umount()
    mount.expect_sound_store = False
    # The planes of the lowest bytes are stored as they are.
    low_bytes = torch.load(io.BytesIO(newest))["b"][:32].numpy().tobytes()[::4]
    (holder,) = (pack for pack in mount.packs() if low_bytes in pack.read_bytes())
    holder.unlink()
    damaged = {entry["path"] for entry in mount.run("check", code=1)["damaged"]}
    assert damaged == {path.name for path in saves}


@pytest.mark.parametrize("seed", range(3))
def test_a_power_cut_while_deltas_are_made_loses_nothing(disk, mount_on_disk, seed):
    mount = mount_on_disk
    saves = save_series(mount.path, 6)
    mount.sync()
    seen = set(os.listdir(mount.store / "packs"))
    enough = len(seen) + random.Random(seed).randrange(1, 5)

    def new_packs_came():
        seen.update(os.listdir(mount.store / "packs"))
        return len(seen) >= enough or collector.poll() is not None

    with subprocess.Popen([BINARY, "gc", mount.path]) as collector:
        wait_until(new_packs_came, "deltas")
        disk.cut_power()
        mount.kill()
        collector.wait(DEADLINE)
    mount.umount()
    disk.reboot()
    mount.mount()
    assert all(path.read_bytes() == expected for path, expected in saves.items())
    mount.run("gc", "--drop-kept")
    assert all(saved_by_deltas(path) > 0.25 for path in list(saves)[:-1])
    assert mount.pack_bytes() < 1.03 * mount.run("du")["stored_bytes"]
