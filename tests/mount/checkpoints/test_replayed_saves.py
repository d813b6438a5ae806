"""Saves of every layout, cut off after each operation and in the middle of each write.

These are replays: no framework runs. A subprocess writes small files with the framework's names,
in its order, and is killed.
"""

import pytest

from ..harness.cli import ckptfs
from ..harness.files import fingerprint
from ..harness.waiting import wait_until
from . import formats
from .commands import (
    assert_none_is_complete,
    changes,
    cut_version,
    heal,
    latest,
    tree,
    turn_on_auto_heal,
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


def save_well(folder, layout):
    """Returns the tree that a failed save must come back to."""
    replay(folder, layout.saves(OLDER, GOOD))
    cut_version(folder)
    return without_logs(tree(folder))


def without_logs(files):
    return {path: what for path, what in files.items() if path != EVENTS}


def heal_and_check_its_manners(folder):
    """Heals, and checks on the way the dry run, a second heal and the undoing."""
    broken, untouched = tree(folder), fingerprint(folder)
    planned = heal(folder, "--dry-run")
    assert fingerprint(folder) == untouched

    healed = heal(folder)
    mended, untouched = tree(folder), fingerprint(folder)
    assert changes(healed) == changes(planned)
    assert bool(changes(healed)) == (mended != broken)
    assert mended.get(EVENTS) == broken.get(EVENTS)

    assert changes(heal(folder)) == []
    assert fingerprint(folder) == untouched

    if changes(healed):
        ckptfs("restore", folder, str(healed["undo_version"]))
        assert tree(folder) == broken
        heal(folder)
        assert tree(folder) == mended


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_good_saves_need_no_healing(folder, layout):
    for step in (OLDER, GOOD):
        replay(folder, layout.saves(step))
        assert latest(folder) == layout.name_at(step)
        assert heal(folder)["actions"] == []


@pytest.mark.parametrize(("layout", "operations"), list(cuts(after_it_is_complete=False)))
def test_a_cut_off_save_is_undone(folder, layout, operations):
    good = save_well(folder, layout)
    replay(folder, [*at_step(CUT_OFF, operations), DIE])
    assert latest(folder) == layout.name_at(GOOD)
    heal_and_check_its_manners(folder)
    assert without_logs(tree(folder)) == good
    assert latest(folder) == layout.name_at(GOOD)


@pytest.mark.parametrize(("layout", "operations"), list(cuts(after_it_is_complete=True)))
def test_a_save_that_only_lacks_its_pointer_is_kept(folder, layout, operations):
    good = save_well(folder, layout)
    replay(folder, [*at_step(CUT_OFF, operations), DIE])
    assert latest(folder) == layout.name_at(CUT_OFF)
    heal_and_check_its_manners(folder)
    assert latest(folder) == layout.name_at(CUT_OFF)
    if layout.pointer:
        assert tree(folder)[layout.pointer] in (good[layout.pointer], str(CUT_OFF).encode())


@pytest.mark.parametrize("name", [name for name, one in LAYOUTS.items() if "deepspeed" in name])
def test_a_pointer_that_no_version_holds_is_written_afresh(folder, name):
    layout = LAYOUTS[name]
    replay(folder, [*layout.saves(OLDER, GOOD), *layout.saves(CUT_OFF)[:-1], DIE])
    heal(folder)
    assert (folder / "latest").read_text() == latest(folder) == layout.name_at(GOOD)


@pytest.mark.parametrize("name", ["megatron_ranks", "deepspeed_python", "dlio", "trainer"])
def test_saving_a_step_again_never_leaves_mixed_files(folder, name):
    layout = LAYOUTS[name]
    good = save_well(folder, layout)
    *others, last = at_step(CUT_OFF, layout.save(layout.name_at(GOOD)))
    replay(folder, [*others, half_of(last), DIE])
    assert latest(folder) == layout.name_at(OLDER)
    heal_and_check_its_manners(folder)
    assert tree(folder) == good


def test_resaved_safetensors_shards_never_mix_steps(folder):
    layout = Layout("final", LAYOUTS["safetensors_shards"].save)
    good = save_well(folder, layout)
    operations = layout.saves(CUT_OFF)
    first_rename = [one[0] for one in operations].index("rename")
    replay(folder, [*operations[: first_rename + 1], DIE])
    assert_none_is_complete(folder)
    heal_and_check_its_manners(folder)
    assert tree(folder) == good


@pytest.mark.parametrize("name", ["resnet50", "tmp_resnet50"])
def test_a_run_with_a_number_in_its_name_is_no_checkpoint(folder, name):
    run = folder / name
    run.mkdir()
    replay(run, LAYOUTS["keras_in_place"].saves(GOOD))
    assert heal(run, "--dry-run")["actions"] == []
    assert latest(run) == "best.keras"


@pytest.mark.parametrize("name", ["torch", "keras", "keras_h5", "keras_h5_in_place"])
def test_a_torn_file_that_was_closed_cleanly_is_undone(folder, name):
    layout = LAYOUTS[name]
    good = save_well(folder, layout)
    [(_, path, data, _)] = layout.saves(CUT_OFF)
    replay(folder, [write(path, data[: len(data) // 2])])
    heal_and_check_its_manners(folder)
    assert tree(folder) == good


def test_deepspeeds_mock_writer_makes_no_checkpoint(folder):
    good = save_well(folder, LAYOUTS["deepspeed_python"])
    replay(folder, deepspeed(single(b"")).saves(CUT_OFF))
    assert latest(folder) == f"global_step{GOOD}"
    heal_and_check_its_manners(folder)
    assert tree(folder) == good


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "closed"])
def test_a_torn_copy_in_last_ckpt_goes_back(folder, killed):
    layout = LAYOUTS["lightning"]
    replay(folder, [*layout.saves(GOOD), write("last.ckpt", formats.torch_zip(GOOD))])
    cut_version(folder)
    whole = formats.torch_zip(CUT_OFF)
    torn = (
        [half_of(write("last.ckpt", whole)), DIE] if killed else [write("last.ckpt", whole[:999])]
    )
    replay(folder, [*layout.saves(CUT_OFF), *torn])
    assert latest(folder) == layout.name_at(CUT_OFF)
    heal_and_check_its_manners(folder)
    assert (folder / "last.ckpt").read_bytes() == formats.torch_zip(GOOD)
    assert latest(folder) == layout.name_at(CUT_OFF)


def test_a_link_to_a_removed_checkpoint_goes_back(folder):
    layout = LAYOUTS["lightning_link"]
    good = save_well(folder, layout)
    name = layout.name_at(CUT_OFF)
    replay(folder, [write(name, formats.torch_zip(CUT_OFF)[:999]), *layout.then(name, CUT_OFF)])
    heal_and_check_its_manners(folder)
    assert tree(folder) == good


def test_open_logs_hold_up_neither_latest_nor_heal(folder):
    layout = LAYOUTS["tensorboard"]
    save_well(folder, layout)
    logs = [EVENTS, f"{layout.name_at(GOOD)}/{EVENTS}"]
    with living_writer(folder, [half_of(write(log, formats.event(1), "append")) for log in logs]):
        replay(folder, [*layout.saves(CUT_OFF)[:-1], DIE])
        assert latest(folder) == layout.name_at(GOOD)
        assert changes(heal(folder)) == [("removed", layout.name_at(CUT_OFF))]


def test_nested_runs_are_healed_from_above(folder):
    layout = LAYOUTS["trainer"]
    for run in ("sweep/run-1", "sweep/run-2"):
        (folder / run).mkdir(parents=True)
        replay(folder / run, [*layout.saves(GOOD), *layout.saves(CUT_OFF)[:-1], DIE])
    assert latest(folder) == f"sweep/run-2/checkpoint-{GOOD}"
    assert sorted(changes(heal(folder))) == [
        ("removed", f"sweep/run-{run}/checkpoint-{CUT_OFF}") for run in (1, 2)
    ]


def test_auto_heal_sees_a_failed_save_that_a_snapshot_got_to_first(folder):
    layout = LAYOUTS["trainer"]
    turn_on_auto_heal(folder)
    save_well(folder, layout)
    for snapshot_comes_first in (False, True):  # The first round uses up the policy's own look.
        replay(folder, [*layout.saves(CUT_OFF)[:-1], DIE])
        if snapshot_comes_first:
            cut_version(folder)
        wait_until(lambda: not (folder / layout.name_at(CUT_OFF)).exists(), "healing")


def test_auto_heal_undoes_a_save_of_every_layout(folder):
    turn_on_auto_heal(folder)
    runs = {folder / name: layout for name, layout in LAYOUTS.items()}
    good = {}
    for run, layout in runs.items():
        run.mkdir()
        good[run] = save_well(run, layout)
        *others, last = at_step(CUT_OFF, layout.save(layout.name_at(CUT_OFF)))
        replay(run, [*others, *([half_of(last)] if last[0] == "write" else []), DIE])

    def unhealed():
        try:
            return [run.name for run in runs if without_logs(tree(run)) != good[run]]
        except FileNotFoundError:  # It is being healed right now.
            return ["one that is changing"]

    try:
        wait_until(lambda: not unhealed(), "every run to be healed")
    except AssertionError as error:
        error.add_note(f"not healed: {unhealed()}")
        raise
