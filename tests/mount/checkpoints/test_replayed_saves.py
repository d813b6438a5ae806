"""Saves of every layout, cut off after each operation and in the middle of each write.

These are replays: no framework runs. A subprocess writes small files with the framework's names,
in its order, and is killed.
"""

import pytest

from ..harness.cli import ckptfs
from ..harness.files import fingerprint
from . import formats
from .commands import (
    assert_none_is_complete,
    changes,
    cut_version,
    heal,
    latest,
    states,
    tree,
)
from .layouts import EVENTS, LAYOUTS, Layout, deepspeed, single
from .replay import DIE, at_step, half_of, living_writer, replay, write

# Sorted as text, these are in the wrong order.
OLDER, GOOD, CUT_OFF = 9, 10, 11


def cuts(after_it_is_complete):
    for name, layout in LAYOUTS.items():
        operations = layout.operations(CUT_OFF)
        needed = len(layout.save(layout.name_at(CUT_OFF)))
        for done, operation in enumerate(operations):
            if (done >= needed) != after_it_is_complete:
                continue
            if done > 0:
                yield pytest.param(layout, operations[:done], id=f"{name}-after-{done}")
            if operation[0] == "write":
                torn = [*operations[:done], half_of(operation)]
                yield pytest.param(layout, torn, id=f"{name}-inside-{done + 1}")
            if operation[:2] == ("write", layout.pointer):
                emptied = [*operations[:done], half_of(write(layout.pointer, b""))]
                yield pytest.param(layout, emptied, id=f"{name}-emptied-pointer")


def save_well(work, layout):
    """Returns the tree that a failed save must come back to."""
    replay(work, layout.saves(OLDER, GOOD))
    cut_version(work)
    return without_logs(tree(work))


def without_logs(files):
    return {path: what for path, what in files.items() if path != EVENTS}


def heal_and_check_its_manners(work):
    """Heals, and checks on the way the dry run, a second heal and the undoing."""
    broken, untouched = tree(work), fingerprint(work)
    planned = heal(work, "--dry-run")
    assert fingerprint(work) == untouched

    healed = heal(work)
    mended, untouched = tree(work), fingerprint(work)
    assert changes(healed) == changes(planned)
    assert bool(changes(healed)) == (mended != broken)
    assert mended.get(EVENTS) == broken.get(EVENTS)

    assert changes(heal(work)) == []
    assert fingerprint(work) == untouched

    if changes(healed):
        ckptfs("heal", work, "--undo", str(healed["healing"]))
        assert tree(work) == broken
        heal(work)
        assert tree(work) == mended


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_good_saves_need_no_healing(work, layout):
    for step in (OLDER, GOOD):
        replay(work, layout.saves(step))
        assert latest(work) == layout.name_at(step)
        assert heal(work)["actions"] == []


@pytest.mark.parametrize(("layout", "operations"), list(cuts(after_it_is_complete=False)))
def test_a_cut_off_save_is_undone(work, layout, operations):
    good = save_well(work, layout)
    replay(work, [*at_step(CUT_OFF, operations), DIE])
    assert latest(work) == layout.name_at(GOOD)
    heal_and_check_its_manners(work)
    assert without_logs(tree(work)) == good
    assert latest(work) == layout.name_at(GOOD)


@pytest.mark.parametrize(("layout", "operations"), list(cuts(after_it_is_complete=True)))
def test_a_save_that_only_lacks_its_pointer_is_kept(work, layout, operations):
    good = save_well(work, layout)
    replay(work, [*at_step(CUT_OFF, operations), DIE])
    heal_and_check_its_manners(work)
    assert set(states(work).values()) == {"complete"}
    assert layout.name_at(CUT_OFF) in states(work)
    # latest follows the pointer, as the job will.
    moved = not layout.pointer or tree(work)[layout.pointer] != good[layout.pointer]
    assert latest(work) == layout.name_at(CUT_OFF if moved else GOOD)


@pytest.mark.parametrize("name", [name for name, one in LAYOUTS.items() if "deepspeed" in name])
def test_a_pointer_that_no_version_holds_is_written_afresh(work, name):
    layout = LAYOUTS[name]
    replay(work, [*layout.saves(OLDER, GOOD), *layout.saves(CUT_OFF)[:-1], DIE])
    heal(work)
    assert (work / "latest").read_text() == latest(work) == layout.name_at(GOOD)


@pytest.mark.parametrize("name", ["megatron_ranks", "deepspeed_python", "dlio", "trainer"])
def test_saving_a_step_again_never_leaves_mixed_files(work, name):
    layout = LAYOUTS[name]
    good = save_well(work, layout)
    *others, last = at_step(CUT_OFF, layout.save(layout.name_at(GOOD)))
    replay(work, [*others, half_of(last), DIE])
    assert latest(work) == layout.name_at(OLDER)
    heal_and_check_its_manners(work)
    assert tree(work) == good


def test_resaved_safetensors_shards_never_mix_steps(work):
    layout = Layout("final", LAYOUTS["safetensors_shards"].save)
    good = save_well(work, layout)
    operations = layout.saves(CUT_OFF)
    first_rename = [one[0] for one in operations].index("rename")
    replay(work, [*operations[: first_rename + 1], DIE])
    assert_none_is_complete(work)
    heal_and_check_its_manners(work)
    assert tree(work) == good


@pytest.mark.parametrize("name", ["resnet50", "tmp_resnet50"])
def test_a_run_with_a_number_in_its_name_is_no_checkpoint(work, name):
    run = work / name
    run.mkdir()
    replay(run, LAYOUTS["keras_in_place"].saves(GOOD))
    assert heal(run, "--dry-run")["actions"] == []
    assert latest(run) == "best.keras"


@pytest.mark.parametrize("name", ["torch", "keras", "keras_h5", "keras_h5_in_place"])
def test_a_torn_file_that_was_closed_cleanly_is_undone(work, name):
    layout = LAYOUTS[name]
    good = save_well(work, layout)
    [(_, path, data, _)] = layout.saves(CUT_OFF)
    replay(work, [write(path, data[: len(data) // 2])])
    heal_and_check_its_manners(work)
    assert tree(work) == good


def test_deepspeeds_mock_writer_makes_no_checkpoint(work):
    good = save_well(work, LAYOUTS["deepspeed_python"])
    replay(work, deepspeed(single(b"")).saves(CUT_OFF))
    assert latest(work) == f"global_step{GOOD}"
    heal_and_check_its_manners(work)
    assert tree(work) == good


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "closed"])
def test_a_torn_copy_in_last_ckpt_goes_back(work, killed):
    layout = LAYOUTS["lightning"]
    replay(work, [*layout.saves(GOOD), write("last.ckpt", formats.torch_zip(GOOD))])
    cut_version(work)
    whole = formats.torch_zip(CUT_OFF)
    torn = (
        [half_of(write("last.ckpt", whole)), DIE] if killed else [write("last.ckpt", whole[:999])]
    )
    replay(work, [*layout.saves(CUT_OFF), *torn])
    assert latest(work) == layout.name_at(CUT_OFF)
    heal_and_check_its_manners(work)
    assert (work / "last.ckpt").read_bytes() == formats.torch_zip(GOOD)
    assert latest(work) == layout.name_at(CUT_OFF)


def test_a_link_to_a_removed_checkpoint_goes_back(work):
    layout = LAYOUTS["lightning_link"]
    good = save_well(work, layout)
    name = layout.name_at(CUT_OFF)
    replay(work, [write(name, formats.torch_zip(CUT_OFF)[:999]), *layout.then(name, CUT_OFF)])
    heal_and_check_its_manners(work)
    assert tree(work) == good


def test_open_logs_hold_up_neither_latest_nor_heal(work):
    layout = LAYOUTS["tensorboard"]
    save_well(work, layout)
    logs = [EVENTS, f"{layout.name_at(GOOD)}/{EVENTS}"]
    with living_writer(work, [half_of(write(log, formats.event(1), "append")) for log in logs]):
        replay(work, [*layout.saves(CUT_OFF)[:-1], DIE])
        assert latest(work) == layout.name_at(GOOD)
        assert changes(heal(work)) == [("removed", layout.name_at(CUT_OFF))]


def test_nested_runs_are_healed_from_above(work):
    layout = LAYOUTS["trainer"]
    for run in ("sweep/run-1", "sweep/run-2"):
        (work / run).mkdir(parents=True)
        replay(work / run, [*layout.saves(GOOD), *layout.saves(CUT_OFF)[:-1], DIE])
    assert latest(work) == f"sweep/run-2/checkpoint-{GOOD}"
    assert sorted(changes(heal(work))) == [
        ("removed", f"sweep/run-{run}/checkpoint-{CUT_OFF}") for run in (1, 2)
    ]
