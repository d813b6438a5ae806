"""What `heal` says and keeps, and how it is undone."""

import os
import shlex

from ..harness.cli import ckptfs
from . import formats as f
from .commands import changes, heal, states, tree
from .layouts import LAYOUTS
from .replay import DIE, half_of, living_writer, replay, write

TRAINER = LAYOUTS["trainer"]


def fail_a_save(run):
    run.mkdir(exist_ok=True)
    replay(run, [*TRAINER.saves(1, 2)[:-1], DIE])


def test_it_names_every_path_and_sets_it_aside(work):
    fail_a_save(work)
    taken = tree(work / "checkpoint-2")
    assert "would remove  checkpoint-2" in ckptfs("heal", work, "--dry-run").stdout
    healed = heal(work)
    [action] = healed["actions"]
    assert sorted(action["changed"]) == [
        "checkpoint-2/",
        *(f"checkpoint-2/{n}" for n in sorted(taken)),
    ]
    assert tree(work / f".ckptfs/healed/{healed['healing']}/checkpoint-2") == taken


def test_its_undo_line_touches_only_those_paths(work):
    top = work / "it's a sweep"
    top.mkdir()
    for name in "ab":
        fail_a_save(top / name)
    broken = tree(top)
    line = ckptfs("heal", top).stderr.split("to undo this: ckptfs ")[1]
    (top / "a/notes").write_bytes(b"new")
    (top / "c").mkdir()
    ckptfs(*shlex.split(line))
    assert tree(top) == broken | {"a/notes": b"new", "c": "a directory"}


def test_undoing_never_replaces_a_later_save(work):
    fail_a_save(work)
    number = heal(work)["healing"]
    replay(work, TRAINER.saves(2))
    resumed = tree(work)
    refused = ckptfs("heal", work, "--undo", str(number), code=1)
    assert "checkpoint-2 has changed since" in refused.stderr
    assert tree(work) == resumed


def test_the_whole_directory_can_still_be_restored(work):
    fail_a_save(work)
    broken = tree(work)
    ckptfs("restore", work, str(heal(work)["undo_version"]))
    assert tree(work) == broken


def test_a_checkpoint_is_healed_beside_its_series_and_alone(work):
    fail_a_save(work)
    replay(
        work,
        [write("other-1.pt", f.torch_zip(1)), half_of(write("other-2.pt", f.torch_zip(2))), DIE],
    )
    line = ckptfs("heal", work / "checkpoint-2").stderr.split("to undo this: ckptfs ")[1]
    assert sorted(os.listdir(work)) == ["checkpoint-1", "other-1.pt", "other-2.pt"]
    ckptfs(*shlex.split(line))
    assert states(work)["checkpoint-2"] == "unfinished"


def test_a_broken_run_is_no_shard_of_its_neighbour(work):
    for name in ("llama-tp2", "llama-tp4"):
        (work / name).mkdir()
        replay(work / name, [write("last.pt", f.torch_zip(1))])
    replay(work / "llama-tp2", [write("last.pt", f.torch_zip(2))])
    replay(work / "llama-tp4", [write("last.pt", f.first_half(f.torch_zip)(2))])
    assert changes(heal(work)) == [("restored", "llama-tp4/last.pt")]
    assert (work / "llama-tp2/last.pt").read_bytes() == f.torch_zip(2)


def test_it_never_goes_back_to_a_version_that_was_cut_in_mid_save(work):
    def save(step):
        return [write(name, f.torch_zip(step)) for name in ("model.pt", "optimizer.pt")]

    replay(work, save(1))
    with living_writer(work, save(2)[:1]):
        ckptfs("snapshot", "create", work, "mixed")
    assert states(work / ".ckptfs/snapshots/mixed") == {".": "unfinished"}
    heal(work)
    assert {path.read_bytes() for path in work.iterdir()} == {f.torch_zip(1)}
