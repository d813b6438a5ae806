"""Finding where a run went wrong: `ls --stats` and `latest --finite`."""

import os
import subprocess

import pytest
import torch
from safetensors.torch import load_file, save_file

from ..harness.cli import BINARY, ckptfs, ckptfs_json


def train(run, steps, blows_up_at=None, resume=None):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1)]
    model = torch.nn.Sequential(*layers)
    model.register_buffer("causal_mask", torch.full((4, 4), -torch.inf).triu(1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
    if resume:
        model.load_state_dict(load_file(resume / "model.safetensors"))
        optimizer.load_state_dict(torch.load(resume / "optimizer.pt"))
    for step in steps:
        optimizer.param_groups[0]["lr"] = 1e9 if blows_up_at and step >= blows_up_at else 0.01
        inputs = torch.randn(16, 8, generator=torch.Generator().manual_seed(step))
        optimizer.zero_grad()
        (model(inputs) - inputs[:, :1]).square().mean().backward()
        optimizer.step()
        (run / f"step-{step}").mkdir(parents=True, exist_ok=True)
        save_file(model.state_dict(), run / f"step-{step}/model.safetensors")
        torch.save(optimizer.state_dict(), run / f"step-{step}/optimizer.pt")
    return model.state_dict()


def weights_of(path):
    state = load_file(path / "model.safetensors")
    return torch.cat([state[name].double().flatten() for name in state if name != "causal_mask"])


def test_a_run_that_diverges_is_found_and_resumed_from_just_before(folder):
    run = folder / "run"
    train(run, range(1, 13), blows_up_at=5)
    (run / "latest").write_text("step-12")
    weights = [weights_of(run / f"step-{step}") for step in range(1, 13)]
    listed = ckptfs_json("ls", run, "--stats")["checkpoints"]
    for one, own, before in zip(listed, weights, [None, *weights], strict=False):
        assert one["weights_not_finite"] == (~own.isfinite()).sum()
        assert one["not_finite"] >= one["weights_not_finite"] + 6
        assert one["norm"] == pytest.approx(own[own.isfinite()].norm().item())
        change = None if before is None else (own - before).nan_to_num(0, 0, 0).norm().item()
        assert one["change"] == pytest.approx(change)
    assert listed[4]["change"] > 1e6 * listed[3]["change"]

    good = max(step for step, own in enumerate(weights, 1) if own.isfinite().all())
    assert 5 <= good < 8
    done = ckptfs("latest", run, "--finite")
    assert done.stdout == f"{run}/step-{good}\n"
    assert "passing over step-12: " in done.stderr
    assert ckptfs("latest", run).stdout == f"{run}/step-12\n"
    ckptfs("latest", run / "step-12", "--finite", code=4)
    resumed = train(folder / "again", range(5, 9), resume=run / "step-4")
    expected = train(folder / "never", range(1, 9))
    assert all(torch.equal(resumed[name], expected[name]) for name in expected)


def test_a_terminal_gets_a_chart(folder):
    train(folder, range(1, 9), blows_up_at=4)
    ours, terminal = os.openpty()
    subprocess.run([BINARY, "ls", folder, "--stats"], stdout=terminal, check=True)
    lines = os.read(ours, 10_000).decode().splitlines()
    os.close(ours)
    os.close(terminal)
    assert 0 < lines[3].count("#") < lines[4].count("#")
    assert "!!!" in lines[8]
    assert "#" not in ckptfs("ls", folder, "--stats").stdout


def test_only_the_weights_decide(folder):
    for step, weight in (1, 1.0), (2, 2.0), (3, torch.inf):
        rest = {
            "optimizer": {"exp_avg": torch.tensor([torch.nan])},
            "loss": torch.tensor(torch.nan),
        }
        torch.save({"model": {"w": torch.tensor([weight])}, **rest}, folder / f"step-{step}.pt")
    assert ckptfs("latest", folder, "--finite").stdout == f"{folder}/step-2.pt\n"
    done = ckptfs("latest", folder, "--finite", "--pattern", "*3.pt", code=4)
    assert "has finite weights" in done.stderr


def test_weights_that_cannot_be_checked_are_given_with_a_note(folder):
    (folder / "step-1.ckpt").write_bytes(os.urandom(9000))
    done = ckptfs("latest", folder, "--finite")
    assert done.stdout == f"{folder}/step-1.ckpt\n"
    assert "not all values" in done.stderr


def test_a_closed_store_is_read_too(tmp_path):
    train(tmp_path / "run", range(1, 9), blows_up_at=3)
    ckptfs("import", tmp_path / "store", tmp_path / "run", "run")
    listed = ckptfs_json("ls", tmp_path / "store", "--stats")["checkpoints"]
    good = [one["path"] for one in listed if one["weights_not_finite"] == 0]
    assert 3 <= len(good) < 8
    assert ckptfs("latest", tmp_path / "store", "--finite").stdout == f"{good[-1]}\n"


NAN, INF, ONE = (torch.tensor([value]) for value in (torch.nan, torch.inf, 1.0))


@pytest.mark.parametrize(
    ("name", "state", "is_finite"),
    [
        ("model_and_optimizer.pt", {"x.weight": NAN}, False),
        ("model_and_optimizer.pt", {"model": {"x": ONE}, "optimizer": {"x": NAN}}, True),
        ("model.pt", {"model": {"metric_fc.weight": NAN}}, False),
        ("model.pt", {"model": {"x": ONE}, "grad_norm": INF, "per_class_iou": NAN}, True),
        (
            "model.pt",
            {"w": ONE, "action_high": INF, "attn.bias": -INF, "p._float_tensor": NAN},
            True,
        ),
        ("model_states.pt", {"optimizer_state_dict": {"fp32_flat_groups": [NAN]}}, False),
    ],
)
def test_weights_are_told_from_what_lies_beside_them(folder, name, state, is_finite):
    for step, saved in (1, {"w": ONE}), (2, state):
        (folder / f"step-{step}").mkdir()
        torch.save(saved, folder / f"step-{step}" / name)
    assert ckptfs("latest", folder, "--finite").stdout == f"{folder}/step-{1 + is_finite}\n"
