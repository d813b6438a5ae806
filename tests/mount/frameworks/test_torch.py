"""torch.save, safetensors and numpy."""

import signal
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch

from ..checkpoints.commands import changes, heal, turn_off_auto_heal
from ..harness.files import MIB, assert_holds
from .outcomes import auto_healed
from .torch_training import Training


def tensors(seed=0):
    torch.manual_seed(seed)
    return {
        "float32": torch.randn(1000, 1001),
        "bfloat16": torch.randn(700, 1000).bfloat16(),
        "float16": torch.randn(300, 1000).half(),
        "float64": torch.randn(50_000).double(),
        "int64": torch.arange(100_000),
        "bool": torch.rand(999) > 0.5,
        "special": torch.tensor([float("nan"), float("inf"), -0.0, 1e-45]).repeat(30_000),
        "scalar": torch.tensor(3.0),
        "empty": torch.empty(0),
    }


def assert_same_bits(actual, expected):
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (tensor.dtype, tensor.shape), name
        bits = [each.flatten().view(torch.uint8) for each in (actual[name], tensor) if each.numel()]
        assert not bits or torch.equal(*bits), name


def test_torch(mount):
    state = tensors()
    torch.save(tensors(seed=1), mount / "model.pt")
    torch.save(state, mount / "model.pt")
    torch.save(state, mount / "legacy.pt", _use_new_zipfile_serialization=False)
    assert_same_bits(torch.load(mount / "model.pt"), state)
    for mapped in (False, True):
        mount.remount()
        assert_same_bits(torch.load(mount / "model.pt", mmap=mapped), state)
    assert_same_bits(torch.load(mount / "legacy.pt", weights_only=False), state)


def test_safetensors(mount):
    state = tensors()
    safetensors.torch.save_file(tensors(seed=1), mount / "model.safetensors")
    safetensors.torch.save_file(state, mount / "model.safetensors")
    assert_same_bits(safetensors.torch.load_file(mount / "model.safetensors"), state)
    mount.remount()
    assert_same_bits(safetensors.torch.load_file(mount / "model.safetensors"), state)
    assert_holds(mount / "model.safetensors", safetensors.torch.save(state))
    assert [path.name for path in mount.path.iterdir()] == ["model.safetensors"]
    usage = mount.run("du")
    assert usage["stored_bytes"] < 0.9 * usage["written_bytes"]


def test_numpy(mount):
    table = np.random.default_rng(0).standard_normal((2000, 500), dtype=np.float32)
    np.savez(mount / "arrays.npz", table=table, steps=np.arange(5))
    mapped = np.lib.format.open_memmap(mount / "table.npy", "w+", table.dtype, table.shape)
    mapped[:] = table
    del mapped
    mount.remount()
    with np.load(mount / "arrays.npz") as arrays:
        assert np.array_equal(arrays["table"], table)

    mapped = np.load(mount / "table.npy", mmap_mode="r+")
    mapped[::97] += 1
    mapped.flush()
    del mapped
    mount.remount()
    expected = table.copy()
    expected[::97] += 1
    assert np.array_equal(np.load(mount / "table.npy"), expected)


def test_a_frozen_tensor_is_stored_once_wherever_it_lies(mount):
    torch.manual_seed(0)
    frozen = torch.randn(3 * MIB)
    safetensors.torch.save_file({"frozen": frozen}, mount / "base.safetensors")
    mount.sync()
    once = mount.pack_bytes()

    # The length of the file's name and of the tensor before it both shift its offset.
    states = {step: {"adapter": torch.randn(step), "frozen": frozen} for step in (9, 10, 1001)}
    for step, state in states.items():
        torch.save(state, mount / f"ckpt-{step}.pt")
        safetensors.torch.save_file(state, mount / f"ckpt-{step}.safetensors")
    mount.remount()
    assert mount.pack_bytes() < 1.03 * once
    for step, state in states.items():
        assert_same_bits(torch.load(mount / f"ckpt-{step}.pt"), state)
        assert_same_bits(safetensors.torch.load_file(mount / f"ckpt-{step}.safetensors"), state)


@pytest.mark.parametrize(
    "name", ["step-{}.pt", pytest.param("step-{}.safetensors", marks=pytest.mark.slow)]
)
def test_save_rotate_remount_kill_heal_resume(mount, name):
    turn_off_auto_heal(mount.path)
    training = Training(mount, "plain_loop.py", name)
    training.train(10)
    training.assert_whole_after_a_remount({name.format(step): step for step in (9, 10)})

    death = signal.SIGXFSZ if name.endswith(".pt") else signal.SIGBUS
    assert training.train(12, resume=training.latest(), kill="write", code=-death) == 10
    [torn] = set(training.names()) - {name.format(10), name.format(11)}
    assert mount.run("check")["interrupted"] == [f"run/{torn}"]
    assert any((training.run / torn).read_bytes()[100_000:200_000])
    assert training.latest().name == name.format(11)
    assert changes(heal(training.run)) == [("removed", torn)]
    assert training.train(13, resume=training.latest()) == 11
    assert training.names() == [name.format(12), name.format(13)]


@pytest.mark.slow
def test_a_torn_new_file_is_set_aside(mount):
    training = Training(mount, "plain_loop.py", "step-{}.pt")
    training.train(3, kill="write", code=-signal.SIGXFSZ)
    assert training.names() == ["step-1.pt", "step-2.pt"]
    assert auto_healed(mount) == [("removed", "/run/step-3.pt")]
    [torn] = training.run.glob(".ckptfs/healed/*/step-3.pt")
    assert torn.stat().st_size == 500_000


def test_a_killed_torch_save_leaves_the_old_checkpoint(mount):
    training = Training(mount, "plain_loop.py", "model.pt")
    training.train(3, kill="write", code=-signal.SIGXFSZ)
    [torn] = (training.run / ".ckptfs/interrupted").iterdir()
    assert torn.stat().st_size == 500_000
    training.assert_whole_after_a_remount({"model.pt": 2})


def test_a_killed_safetensors_save_leaves_the_old_checkpoint(mount):
    training = Training(mount, "plain_loop.py", "model.safetensors")
    training.train(3, kill="write", code=-signal.SIGBUS)
    [torn] = training.run.glob(".tmp*")
    assert training.latest().name == "model.safetensors"
    assert changes(heal(training.run)) == [("removed", torn.name)]
    training.assert_whole_after_a_remount({"model.safetensors": 2})


def test_a_torch_save_stopped_by_ctrl_c_is_undone(mount):
    training = Training(mount, "plain_loop.py", "model.pt")
    training.train(3, kill="ctrl-c", code=1)
    assert auto_healed(mount) == [("restored", "/run/model.pt")]
    [broken] = training.run.glob(".ckptfs/healed/*/model.pt")
    assert zipfile.is_zipfile(broken)
    with pytest.raises(RuntimeError):
        torch.load(broken)
    training.assert_whole_after_a_remount({"model.pt": 2})
