"""Weights and their optimizer's state as files side by side, with no directory for each save."""

import os

import pytest

from . import formats as f
from .commands import assert_none_is_complete, changes, cut_version, heal, latest, tree
from .replay import DIE, at_step, half_of, replay, write

PAIRS = {
    "paddle": ("step-{}.pdparams", "step-{}.pdopt", f.pickled),
    "paddle_hapi": ("{}.pdparams", "{}.pdopt", f.pickled),
    "torch": ("model-{}.pt", "optimizer-{}.pt", f.torch_zip),
    "optimizer_sorts_first": ("weights-{}.pt", "optim-{}.pt", f.torch_zip),
}
each_pair = pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)


def saves(pair, *steps):
    *names, content = pair
    return [write(name.format(step), content(step)) for step in steps for name in names]


@each_pair
def test_a_torn_optimizer_takes_its_weights_with_it(work, pair):
    replay(work, saves(pair, 9, 10))
    good = tree(work)
    weights, optimizer = saves(pair, 11)
    replay(work, [weights, half_of(optimizer), DIE])
    assert latest(work) == pair[0].format(10)
    assert changes(heal(work)) == [("removed", pair[0].format(11))]
    assert tree(work) == good


@each_pair
def test_weights_alone_are_undone_only_if_their_job_died(work, pair):
    replay(work, saves(pair, 9, 10, 11)[:-1])
    assert latest(work) == pair[0].format(11)
    assert heal(work)["actions"] == []
    replay(work, [*saves(pair, 12, 13)[:-1], DIE])
    assert latest(work) == pair[0].format(12)
    assert changes(heal(work)) == [("removed", pair[0].format(13))]


@each_pair
def test_older_optimizers_may_be_deleted(work, pair):
    replay(work, saves(pair, 9, 10, 11))
    cut_version(work)
    for step in (9, 10):
        (work / pair[1].format(step)).unlink()
    assert latest(work) == pair[0].format(11)
    assert changes(heal(work)) == []


def test_a_pair_without_numbers_goes_back_together(work):
    best = ("best.pdparams", "best.pdopt", f.pickled)
    replay(work, [*saves(PAIRS["paddle"], 1), *saves(best, 1)])
    cut_version(work)
    good = tree(work)
    replay(work, at_step(2, [saves(best, 2)[0], write("best.pdopt", f.first_half(f.pickled))]))
    assert changes(heal(work)) == [("restored", "best.pdparams")]
    assert tree(work) == good


def test_another_jobs_file_of_the_same_step_is_no_member(work):
    replay(work, [write("teacher-2.pt", f.torch_zip(2))])
    *others, last = saves(PAIRS["torch"], 1, 2)
    replay(work, [*others, half_of(last), DIE])
    assert changes(heal(work)) == [("removed", "model-2.pt")]
    assert sorted(os.listdir(work)) == ["model-1.pt", "optimizer-1.pt", "teacher-2.pt"]


@pytest.mark.parametrize("optimizer_first", [False, True])
@pytest.mark.parametrize(
    "pair",
    [("model.pdparams", "model.pdopt", f.pickled), ("model.pt", "optimizer.pt", f.torch_zip)],
)
def test_a_kill_while_a_pair_is_overwritten_never_mixes_steps(work, pair, optimizer_first):
    def save(step):
        return saves(pair, step)[:: -1 if optimizer_first else 1]

    replay(work, [*save(1), *save(2)])
    for name in pair[:2]:  # As after an hour of training.
        os.utime(work / name, (0, (work / name).stat().st_mtime - 3600))
    good = tree(work)
    first, second = save(3)
    replay(work, [half_of(first), DIE])
    assert tree(work) == good

    replay(work, [first, half_of(second), DIE])
    assert tree(work)[second[1]] != good[second[1]]
    assert_none_is_complete(work)
    heal(work)
    assert tree(work) == good
