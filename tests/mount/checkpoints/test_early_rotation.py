"""A rotation deletes the last good checkpoint, and the save that was to replace it fails."""

import shutil

import pytest

from .commands import assert_none_is_complete, changes, cut_version, heal, latest, tree
from .layouts import LAYOUTS
from .replay import DIE, at_step, half_of, replay
from .test_replayed_saves import CUT_OFF, GOOD, heal_and_check_its_manners

NAMES = ["lightning", "trainer", "deepspeed_python", "megatron_ranks"]


def save_and_delete(work, layout, during_the_next=False):
    """Returns the tree before the deletion."""
    replay(work, layout.saves(GOOD))
    cut_version(work)
    good = tree(work)
    if during_the_next:
        fail_to_save(work, layout)
    old = work / layout.name_at(GOOD)
    shutil.rmtree(old) if old.is_dir() else old.unlink()
    return good


def fail_to_save(work, layout, step=CUT_OFF):
    operations = at_step(step, layout.save(layout.name_at(step)))
    last = max(index for index, one in enumerate(operations) if one[0] == "write")
    replay(work, [*operations[:last], half_of(operations[last]), DIE])


@pytest.mark.parametrize("during", [False, True], ids=["before", "during"])
@pytest.mark.parametrize("name", NAMES)
def test_heal_brings_it_back(work, name, during):
    layout = LAYOUTS[name]
    good = save_and_delete(work, layout, during)
    if not during:
        fail_to_save(work, layout)
    assert_none_is_complete(work)
    heal_and_check_its_manners(work)
    assert tree(work) == good
    assert latest(work) == layout.name_at(GOOD)


@pytest.mark.parametrize("sign", ["its remover ended", "an earlier step", "its name is taken"])
def test_what_was_deleted_on_purpose_stays_deleted(work, sign):
    layout = LAYOUTS["trainer"]
    if sign == "its remover ended":
        replay(work, [*layout.saves(GOOD), ("rmtree", layout.name_at(GOOD))])
    else:
        save_and_delete(work, layout)
    if sign == "its name is taken":
        (work / layout.name_at(GOOD)).write_text("a note")
    step = 1 if sign == "an earlier step" else CUT_OFF
    fail_to_save(work, layout, step)
    assert changes(heal(work)) == [("removed", layout.name_at(step))]
