"""DeepSpeed's own engine on two CPU ranks, with each of its checkpoint writers."""

import json
import os
import signal
from pathlib import Path

import pytest

from ..checkpoints.commands import assert_there_is_none, heal, latest
from ..harness.cli import ckptfs_json
from ..harness.jobs import python_of, run_job
from .outcomes import auto_healed, states

pytestmark = pytest.mark.slow

JOBS = Path(__file__).parent / "jobs"
DEATHS = {
    "inside": -signal.SIGXFSZ,
    **dict.fromkeys(["before", "between", "tail"], -signal.SIGKILL),
}


def mode(zero, kill, writer=None, zipped=True, victim=1, **options):
    checkpoint = {"checkpoint_serialization": zipped}
    if writer:
        checkpoint["writer"] = {"type": writer, "io_buffer_size": 64 * 1024, **options}
    return {"zero": zero, "checkpoint": checkpoint, "kill": kill, "victim": victim}


# The modes of a group share their jobs, because importing takes longer than training. Below ZeRO 3,
# DeepSpeed fails on a `writer` that has no `data_parallel`.
GROUPS = {
    "torch": {
        "zip": mode(2, "inside"),
        "legacy": mode(1, "before", zipped=False),
    },
    "python": {
        "zip": mode(2, "before", "python", data_parallel="machine"),
        "legacy": mode(3, "inside", "python", zipped=False),
    },
    "fast": {
        "zip": mode(3, "tail", "fast", io_buffer_double=False),
        "legacy": mode(3, "inside", "fast", zipped=False, io_buffer_size=128 * 1024),
    },
    "data_parallel": {
        "replica": mode(0, "tail", "fast", zipped=False, data_parallel="replica"),
        "socket": mode(2, "inside", "fast", data_parallel="socket", io_buffer_size=2**22),
        "machine": mode(0, "tail", "fast", victim=0, data_parallel="machine"),
    },
    "decoupled": {"fast": mode(3, "inside", "fast", decoupled=True)},
}


@pytest.fixture
def run_script(tmp_path):
    python = python_of("deepspeed")
    env = {
        "PATH": f"{python.parent}:{os.environ['PATH']}",
        "TORCH_EXTENSIONS_DIR": str(python.parents[1] / "extensions"),
        "DS_ACCELERATOR": "cpu",
        "DS_PIN_MEMORY_BACKEND": "native",  # torch pins memory only for a GPU.
        "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",  # With a `writer`, loading leaves it to torch.
    }
    return lambda script, *arguments, code=0: run_job(
        JOBS / script, *arguments, scratch=tmp_path, code=code, python=python, env=env
    )


@pytest.fixture
def train(mount, run_script, tmp_path):
    def run(modes, *plans):
        """Runs each plan in each mode. Returns, by mode, the ranks' states in each run."""
        runs = [
            {"folder": str(mount / name), **one, "kill": None, **plan}
            | ({"kill": one["kill"]} if plan.get("kill") else {})
            for name, one in modes.items()
            for plan in plans
        ]
        results = json.loads(run_script("deepspeed_train.py", json.dumps(runs)).splitlines()[-1])
        for one, result in zip(runs, results, strict=True):
            codes = [0, 0]
            if one["kill"]:  # Whoever outlives a writer fails when it next waits for that one.
                decoupled = one["checkpoint"].get("writer", {}).get("decoupled")
                codes = [1, 1]
                codes[one["victim"]] = 1 if decoupled else DEATHS[one["kill"]]
            assert result["codes"] == codes, (one, (tmp_path / "job.err").read_text())
        digests = (result["states"] for result in results)
        return {name: [next(digests) for _ in plans] for name in modes}

    mount._crashed = True
    return run


def saved_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("*_states.pt*"))


@pytest.mark.parametrize("modes", GROUPS.values(), ids=GROUPS)
def test_saves_and_a_killed_rank(mount, train, modes):
    first = train(modes, {"until": 4})
    mount.run("gc")
    mount.remount()
    kept = [f"global_step{step}" for step in (2, 3, 4)]
    for name in modes:
        assert sorted(os.listdir(mount / name))[:4] == [*kept, "latest"], name
        assert latest(mount / name) == "global_step4", name
        assert heal(mount / name)["actions"] == [], name
        assert ckptfs_json("du", mount / name)["saved_bytes"]["deltas"] > 0, name

    killed = train(modes, {"read": kept[:2], "resume": True, "until": 5, "kill": True})
    for name in modes:
        folder = mount / name
        assert killed[name][0][:3] == first[name][0][1:], name
        assert ("removed", f"/{name}/global_step5") in auto_healed(mount), name
        [torn] = folder.glob(".ckptfs/healed/*/global_step5")
        assert 0 < saved_bytes(torn) < saved_bytes(folder / "global_step4"), name
        assert latest(folder) == "global_step4", name
        assert heal(folder)["actions"] == [], name
        assert (folder / "latest").read_text() == "global_step4", name

    mount.remount()
    resumed = train(modes, {"resume": True, "until": 5})
    for name in modes:
        assert resumed[name][0] == killed[name][0][2:], name
        assert latest(mount / name) == (mount / name / "latest").read_text() == "global_step5", name


@pytest.mark.parametrize("step", [2, 3])
def test_killed_while_saving_under_one_tag(mount, train, step):
    modes = {
        "inside": mode(2, "inside"),
        "between": mode(2, "between"),
        "leader": mode(3, "between", victim=0),
        "before": mode(1, "before", zipped=False),
    }
    job = {"tag": "last", "resume": True}
    runs = train(modes, job | {"until": step, "kill": True}, job | {"until": step + 1})
    assert auto_healed(mount) == [("restored", f"/{name}/last") for name in modes]
    for name, (killed, restarted) in runs.items():
        # It loads the step before the one that was killed, and then trains that one again.
        assert len(killed) == step and restarted[:2] == killed[-2:], name
        assert states(mount / name) == {"last": "complete"}, name
        assert latest(mount / name) == "last", name


def test_the_fast_writer_killed_over_its_first_save(mount, train):
    """It does not truncate, so even a second save that finishes would not load, on any disk."""
    job = {"tag": "last", "resume": True}
    modes = {"run": GROUPS["fast"]["legacy"]}
    killed, restarted = train(modes, job | {"until": 2, "kill": True}, job)["run"]
    assert restarted == killed[:1]
    assert auto_healed(mount) == [("restored", "/run/last")]


def test_the_mock_writer_leaves_no_checkpoint(mount, train):
    train({"run": mode(3, None, "mock")}, {"until": 2})
    assert {path.stat().st_size for path in (mount / "run").glob("*/*.pt")} == {0}
    assert_there_is_none(mount / "run")


def test_shares_that_are_cut_inside_a_tensor(mount, run_script, tmp_path):
    """Through the writer class, since only a patched torch.save has the writers divide a file."""
    run = mount / "run"
    run_script("deepspeed_shares.py", run, tmp_path / "whole.pt", code=-signal.SIGKILL)
    assert auto_healed(mount) == [("removed", "/run/global_step3")]
    mount.run("gc")
    mount.remount()
    assert latest(run) == "global_step2"
    assert sorted(os.listdir(run)) == ["global_step1", "global_step2"]
    whole = (tmp_path / "whole.pt").read_bytes()
    first, second = (path.read_bytes() for path in sorted((run / "global_step2").iterdir()))
    assert len(first) < len(whole)
    assert first + second[len(first) - len(whole) :] == whole
