"""What `heal` and auto-heal must leave alone."""

import os
import subprocess

import pytest

from ..harness.files import fingerprint
from .bystanders import BYSTANDERS
from .commands import changes, heal, latest, tree
from .formats import torch_zip
from .layouts import LAYOUTS
from .replay import DIE, at_step, half_of, living_writer, mkdir, replay, write


def build(directory, files):
    """By another process, since healing spares whatever a living one has written."""
    operations = []
    for path, content in files.items():
        operations.append(mkdir(os.path.dirname(path) or "."))
        if content is not None:
            operations.append(write(path, content))
    replay(directory, at_step(1, operations))


@pytest.mark.parametrize("name", BYSTANDERS)
def test_heal_touches_no_bystander(work, name):
    build(work, BYSTANDERS[name])
    before = fingerprint(work)
    assert changes(heal(work)) == []
    assert fingerprint(work) == before


@pytest.mark.parametrize("name", BYSTANDERS)
def test_a_job_that_dies_beside_bystanders_costs_none(run, tmp_path, name):
    build(tmp_path, BYSTANDERS[name])
    build(run, BYSTANDERS[name])
    replay(run, [write("own.pt", torch_zip(1)), DIE])
    (run / "own.pt").unlink()
    assert tree(run) == tree(tmp_path)


@pytest.mark.parametrize("name", ["trainer", "megatron_dcp", "tensorflow", "safetensors_shards"])
def test_a_copy_is_as_complete_as_its_original(work, name):
    layout = LAYOUTS[name]
    original = work / "original"
    original.mkdir()
    replay(original, layout.saves(1, 2))
    subprocess.run(["cp", "-r", original, work / "copy"], check=True)
    # cp's order is up to the directory, so also the worst: closing files first.
    files = sorted((p for p in original.rglob("*") if p.is_file()), key=os.path.getmtime)
    build(work, {f"reversed/{p.relative_to(original)}": p.read_bytes() for p in files[::-1]})
    assert latest(work / "copy") == latest(work / "reversed") == layout.name_at(2)
    assert heal(work)["actions"] == []


@pytest.mark.parametrize("name", ["torch", "trainer", "deepspeed_python", "keras_h5_in_place"])
def test_heal_leaves_a_save_that_is_being_written(work, name):
    layout = LAYOUTS[name]
    *others, last = layout.saves(1, 2)
    with living_writer(work, [*others, half_of(last)]):
        before = tree(work)
        assert changes(heal(work)) == []
        assert tree(work) == before
