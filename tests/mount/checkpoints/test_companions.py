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
def test_a_torn_optimizer_takes_its_weights_with_it(folder, pair):
    replay(folder, saves(pair, 9, 10))
    good = tree(folder)
    weights, optimizer = saves(pair, 11)
    replay(folder, [weights, half_of(optimizer), DIE])
    assert latest(folder) == pair[0].format(10)
    assert changes(heal(folder)) == [("removed", pair[0].format(11))]
    assert tree(folder) == good


@each_pair
def test_weights_alone_are_passed_over_but_kept(folder, pair):
    replay(folder, [*saves(pair, 9, 10, 11)[:-1], DIE])
    assert latest(folder) == pair[0].format(10)
    assert changes(heal(folder)) == []


@each_pair
def test_older_optimizers_may_be_deleted(folder, pair):
    replay(folder, saves(pair, 9, 10, 11))
    cut_version(folder)
    for step in (9, 10):
        (folder / pair[1].format(step)).unlink()
    assert latest(folder) == pair[0].format(11)
    assert changes(heal(folder)) == []


def test_a_pair_without_numbers_goes_back_together(folder):
    best = ("best.pdparams", "best.pdopt", f.pickled)
    replay(folder, [*saves(PAIRS["paddle"], 1), *saves(best, 1)])
    cut_version(folder)
    good = tree(folder)
    replay(folder, at_step(2, [saves(best, 2)[0], write("best.pdopt", f.first_half(f.pickled))]))
    assert changes(heal(folder)) == [("restored", "best.pdparams")]
    assert tree(folder) == good


def test_an_optimizer_that_two_series_could_own_goes_alone(folder):
    *others, last = saves(PAIRS["torch"], 1, 2)
    replay(folder, [*others, write("teacher-2.pt", f.torch_zip(2)), half_of(last), DIE])
    assert changes(heal(folder)) == [("removed", "optimizer-2.pt")]


@pytest.mark.parametrize("optimizer_first", [False, True])
@pytest.mark.parametrize(
    "pair",
    [("model.pdparams", "model.pdopt", f.pickled), ("model.pt", "optimizer.pt", f.torch_zip)],
)
def test_a_kill_while_a_pair_is_overwritten_never_mixes_steps(folder, pair, optimizer_first):
    def save(step):
        return saves(pair, step)[:: -1 if optimizer_first else 1]

    replay(folder, [*save(1), *save(2)])
    for name in pair[:2]:  # As after an hour of training.
        os.utime(folder / name, (0, (folder / name).stat().st_mtime - 3600))
    good = tree(folder)
    first, second = save(3)
    replay(folder, [half_of(first), DIE])
    assert tree(folder) == good

    replay(folder, [first, half_of(second), DIE])
    assert tree(folder)[second[1]] != good[second[1]]
    assert_none_is_complete(folder)
    heal(folder)
    assert tree(folder) == good
