"""Unmodified writers and loaders."""

import shutil

import numpy as np
import safetensors.torch
import torch

from .harness.files import MIB, assert_holds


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


def train(run, until):
    """Resumes from `latest` if there is one, saves at each step, and keeps two saves."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.Tanh(), torch.nn.Linear(512, 1))
    optimizer = torch.optim.Adam(model.parameters())
    done = 0
    if (run / "latest").exists():
        save = run / (run / "latest").read_text()
        model.load_state_dict(safetensors.torch.load_file(save / "model.safetensors"))
        state = torch.load(save / "trainer.pt")
        optimizer.load_state_dict(state["optimizer"])
        torch.set_rng_state(state["random"])
        done = state["step"]

    for step in range(done + 1, until + 1):
        batch = torch.randn(16, 256)
        optimizer.zero_grad()
        (model(batch) - batch[:, :1]).square().mean().backward()
        optimizer.step()

        save = run / f"step-{step}.tmp"
        save.mkdir(parents=True)
        safetensors.torch.save_file(model.state_dict(), save / "model.safetensors")
        state = {"optimizer": optimizer.state_dict(), "random": torch.get_rng_state(), "step": step}
        torch.save(state, save / "trainer.pt")
        save.rename(run / f"step-{step}")
        (run / "latest").write_text(f"step-{step}")
        for old in sorted(run.glob("step-*"), key=lambda path: path.stat().st_mtime_ns)[:-2]:
            shutil.rmtree(old)
    return done, model.state_dict()


def test_a_resumed_run_ends_as_an_unbroken_one(mount):
    _, unbroken = train(mount / "unbroken", until=8)
    train(mount / "run", until=5)
    mount.remount()
    resumed_from, resumed = train(mount / "run", until=8)
    assert resumed_from == 5
    assert_same_bits(resumed, unbroken)
    assert sorted(path.name for path in (mount / "run").iterdir()) == ["latest", "step-7", "step-8"]
