"""`ckptfs thin`."""

import json
import subprocess
import sys

import pytest
import torch

from ..checkpoints.commands import changes, heal, latest, states, turn_off_auto_heal
from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, noise
from ..mirror.jobs import files_in, step, write

LAYOUTS = {
    "directories": step,
    "files": lambda n: [f"model_{n}.pt", f"optim_{n}.pt"],
    "nested": lambda n: [f"step-{n}/model/rank_0.pt", f"step-{n}/optimizer/rank_0.pt"],
}


def fill(run, numbers, layout=step):
    for number in numbers:
        write(run, number, *layout(number))
    return files_in(run)


def thin(run, *options, **more):
    return [one["path"] for one in ckptfs_json("thin", run, *options, **more)["removed"]]


def test_what_no_rule_keeps_goes_to_the_trash_and_can_be_had_back(folder):
    before = fill(folder, range(10, 100, 10))
    options = [
        "--keep-last",
        "2",
        "--keep-every",
        "30",
        "--keep",
        folder / "step-10",
        "--keep",
        "step-20/",
    ]
    going = ["step-40", "step-50", "step-70"]
    assert thin(folder, *options, "--dry-run") == going
    assert files_in(folder) == before
    assert thin(folder, *options) == going
    assert states(folder) == {f"step-{n}": "complete" for n in (10, 20, 30, 60, 80, 90)}
    assert sorted(one["path"] for one in ckptfs_json("trash", folder)["removed"]) == going
    for path in going:
        ckptfs("undelete", folder / path)
    assert files_in(folder) == before


def test_it_says_what_will_be_freed_and_when(folder):
    for number in 1, 2, 3, 4:
        (folder / f"step-{number}.ckpt").write_bytes(noise(2 * MIB, f"{folder} {number}"))
    ckptfs("snapshot", "create", folder / "step-1.ckpt", "kept")
    result = ckptfs_json("thin", folder, "--dry-run")
    assert result["freed_bytes"] == pytest.approx(4 * MIB, rel=0.01)
    assert result["freed_in_seconds"] == 7 * 86400
    assert (
        "frees about 4.0 MiB of the store, when it leaves the trash in 7d"
        in ckptfs("thin", folder).stdout
    )


def test_it_never_touches_what_may_be_needed(folder):
    turn_off_auto_heal(folder)
    fill(folder, range(1, 10))
    (folder / "latest").write_text("step-2")
    (folder / "export").mkdir()
    (folder / "export/model.pt").symlink_to("../step-3/model.pt")
    (folder / "step-5/model.pt").unlink()
    (folder / "step-9/trainer_state.json").write_text(
        json.dumps({"best_model_checkpoint": "out/step-6"})
    )
    write(folder, 10, step(10)[0])
    with (folder / "step-4/model.pt").open("ab") as file:
        file.write(b"more"), file.flush()
        assert states(folder)["step-5"] == "doubtful"
        assert thin(folder, "--keep-last", "0") == ["step-1", "step-7", "step-8"]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_save_of_weights_only_is_neither_broken_nor_latest(folder, layout):
    before = fill(folder, [1, 2, 3], layout)
    first, second, newest = states(folder)
    assert thin(folder, "--weights-only") == [first, second]
    assert files_in(folder).keys() == before.keys() - {layout(1)[1], layout(2)[1]}
    assert states(folder) == {first: "thinned", second: "thinned", newest: "complete"}
    assert changes(heal(folder)) == thin(folder, "--weights-only") == []
    assert latest(folder) == newest
    ckptfs("latest", folder, "--pattern", first, code=4)
    ckptfs("undelete", folder / layout(2)[1])
    assert states(folder)[second] == "complete"
    assert thin(folder) == [first, second]


def test_optimizers_stay_where_they_hold_the_weights(folder):
    for number in 1, 2:
        write(folder, number, f"global_step{number}/zero_pp_rank_0_mp_rank_00_model_states.pt")
        name = f"global_step{number}/zero_pp_rank_0_mp_rank_00_optim_states.pt"
        (folder / name).write_bytes(noise(MIB, number))
    (kept, _) = ckptfs_json("thin", folder, "--weights-only")["kept"]
    assert "hold weights" in kept["reason"]


def test_other_runs_and_mistakes_lose_nothing(folder):
    for run in "seed1", "seed2", "resnet18", "resnet50":
        write(folder, 1, f"{run}/model.pt", f"{run}/optimizer.pt")
    fill(folder / "runs/a", [1, 2])
    before = files_in(folder)
    assert thin(folder) == []
    assert "ckptfs ls" in ckptfs("thin", folder / "runs", code=1).stderr
    assert "one checkpoint" in ckptfs("thin", folder / "runs/a/step-1", code=1).stderr
    assert "step-l is none" in ckptfs("thin", folder / "runs/a", "--keep", "step-l", code=1).stderr
    ckptfs("thin", folder / "runs/a", "--keep-every", "0", code=2)
    assert files_in(folder) == before


def test_a_closed_store_is_thinned(tmp_path):
    fill(tmp_path / "run", [1, 2, 3])
    ckptfs("import", tmp_path / "store", tmp_path / "run", "run")
    assert thin(tmp_path / "store/run", "--keep", "run/step-1") == ["step-2"]
    assert list(states(tmp_path / "store/run")) == ["step-1", "step-3"]


def save(path, state):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state, path)


ONES = torch.ones(100)


@pytest.mark.parametrize(
    "files",
    [
        {
            "rank_0_model_states.pt": {"frozen": ONES},
            "rank_0_optim_states.pt": {"fp32_flat_groups": [ONES]},
        },
        {"vision/model.pt": {"fc.weight": ONES}, "opt/model.pt": {"fc.weight": ONES}},
        {"model.pt": {"fc.weight": ONES}, "optimizer.pt": {"ema": {"fc.weight": ONES}}},
    ],
    ids=["ZeRO-3 with LoRA", "a model called opt", "an average"],
)
def test_weights_stay_whatever_their_file_is_called(folder, files):
    for number in 1, 2:
        for name, state in files.items():
            save(folder / f"step-{number}" / name, state)
    assert len(states(folder)) == 2
    assert thin(folder, "--weights-only") == []


def test_the_best_of_each_monitor_and_the_last_finite_one_stay(folder):
    callbacks = {
        key: {"best_model_path": f"/out/epoch={n}.ckpt"} for key, n in [("a", 1), ("b", 2)]
    }
    for number in range(8):
        weight = ONES * (torch.nan if number > 5 else 1)
        save(folder / f"epoch={number}.ckpt", {"state_dict": {"w": weight}, "callbacks": callbacks})
    (folder / "best_checkpoint.txt").write_text("out/epoch=3.ckpt\n")
    assert thin(folder) == [f"epoch={number}.ckpt" for number in (0, 4, 6)]


def test_a_thinned_save_stays_so_when_touched_and_a_cut_one_over_it_is_not_complete(folder):
    turn_off_auto_heal(folder)
    fill(folder, [1, 2, 3], LAYOUTS["files"])
    thin(folder, "--weights-only")
    (folder / "model_1.pt").touch()
    script = (
        "import os, shutil; shutil.copyfile('model_3.pt', 'model_2.pt'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=folder)
    found = states(folder)
    assert (found["model_1.pt"], found["model_3.pt"]) == ("thinned", "complete")
    assert found["model_2.pt"] in ("doubtful", "saving")
