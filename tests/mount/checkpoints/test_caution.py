"""What `heal` and auto-heal must leave alone."""

import os
import subprocess

import pytest

from ..harness.files import fingerprint
from ..harness.waiting import wait_until
from .bystanders import BYSTANDERS
from .commands import changes, heal, latest, tree, turn_on_auto_heal
from .layouts import LAYOUTS
from .replay import DIE, at_step, half_of, living_writer, mkdir, replay, write

TRAINER = LAYOUTS["trainer"]


def build(directory, files):
    """By another process, since auto-heal spares whatever a living one has written."""
    operations = []
    for path, content in files.items():
        operations.append(mkdir(os.path.dirname(path) or "."))
        if content is not None:
            operations.append(write(path, content))
    replay(directory, at_step(1, operations))


def let_auto_heal_pass(top):
    """Returns when a save that broke after everything else below `top` has been healed."""
    canary = top / "canary"
    canary.mkdir()
    replay(canary, [*TRAINER.saves(1), *TRAINER.saves(2)[:-1], DIE])
    wait_until(lambda: os.listdir(canary) == ["checkpoint-1"], "auto-heal")
    canary.rename(top / f"canary-run-{len(os.listdir(top))}")


@pytest.fixture(scope="module")
def auto_healed(_shared_mount):
    """All the trees at once, so that they share one wait. Returns their folder."""
    top = _shared_mount / "auto"
    top.mkdir()
    turn_on_auto_heal(top)
    for name, files in BYSTANDERS.items():
        (top / name).mkdir()
        build(top / name, files)
    let_auto_heal_pass(top)
    let_auto_heal_pass(top)  # The first may have been healed early in the round that has them all.
    return top


@pytest.mark.parametrize("name", BYSTANDERS)
def test_heal_touches_no_bystander(folder, name):
    build(folder, BYSTANDERS[name])
    before = fingerprint(folder)
    assert changes(heal(folder)) == []
    assert fingerprint(folder) == before


@pytest.mark.parametrize("name", BYSTANDERS)
def test_auto_heal_touches_no_bystander(auto_healed, tmp_path, name):
    build(tmp_path, BYSTANDERS[name])
    assert tree(auto_healed / name) == tree(tmp_path)


@pytest.mark.parametrize("name", ["trainer", "megatron_dcp", "tensorflow", "safetensors_shards"])
def test_a_copy_is_as_complete_as_its_original(folder, name):
    layout = LAYOUTS[name]
    original = folder / "original"
    original.mkdir()
    replay(original, layout.saves(1, 2))
    subprocess.run(["cp", "-r", original, folder / "copy"], check=True)
    # cp's order is up to the directory, so also the worst: closing files first.
    files = sorted((p for p in original.rglob("*") if p.is_file()), key=os.path.getmtime)
    build(folder, {f"reversed/{p.relative_to(original)}": p.read_bytes() for p in files[::-1]})
    assert latest(folder / "copy") == latest(folder / "reversed") == layout.name_at(2)
    assert heal(folder)["actions"] == []


@pytest.mark.parametrize("name", ["torch", "trainer", "deepspeed_python", "keras_h5_in_place"])
def test_heal_leaves_a_save_that_is_being_written(folder, name):
    layout = LAYOUTS[name]
    *others, last = layout.saves(1, 2)
    with living_writer(folder, [*others, half_of(last)]):
        before = tree(folder)
        assert changes(heal(folder)) == []
        assert tree(folder) == before


def test_auto_heal_waits_until_the_writer_is_gone(folder):
    turn_on_auto_heal(folder)
    run = folder / "run"
    run.mkdir()
    with living_writer(run, TRAINER.saves(1, 2)[:-1]):
        before = tree(run)
        let_auto_heal_pass(folder)
        assert tree(run) == before
    wait_until(lambda: os.listdir(run) == ["checkpoint-1"], "auto-heal")


def test_auto_heal_stays_where_it_was_turned_on(folder):
    for name in ("on", "off"):
        (folder / name).mkdir()
    turn_on_auto_heal(folder / "on")
    replay(folder / "off", [*TRAINER.saves(1, 2)[:-1], DIE])
    before = tree(folder / "off")
    let_auto_heal_pass(folder / "on")
    assert tree(folder / "off") == before
