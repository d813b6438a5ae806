"""Saves that no framework's names explain, so that only their writers' behaviour can."""

import pytest

from ..harness.waiting import wait_until
from .commands import assert_none_is_complete, latest, states, tree
from .replay import DIE, living_writer, mkdir, replay, write
from .test_auto_heal import PAIR, save

RANKS = ("model_rank0.pt", "model_rank1.pt")


def test_a_launchers_numbered_directory_is_not_its_jobs_save(run):
    out = run / "4711/out"
    out.mkdir(parents=True)
    replay(out, [*save(RANKS, 1), *save(RANKS, 2), DIE])
    assert states(out) == {".": "complete"}
    with living_writer(out, save(RANKS[:1], 3)):
        assert_none_is_complete(out)


@pytest.mark.parametrize(
    ("names", "closing"),
    [
        (["model_1.pt"], "meta_1.json"),
        (["step-1/model.pt", "step-1/optimizer.pt"], "step-1/DONE"),
        (["snap1/actor/actor.pt", "snap1/critic/critic.pt"], "snap1/DONE"),
    ],
    ids=["flat", "directory", "subdirectories"],
)
def test_a_save_is_given_up_from_when_its_closing_file_goes(run, names, closing):
    replay(run, [*save(names, 1), write(closing, b"{}")])
    good = tree(run)
    with living_writer(run, [("unlink", closing)]):
        assert_none_is_complete(run)
    assert tree(run) == good


def test_a_closing_file_that_was_removed_on_purpose_stays_removed(run):
    replay(run, [*save(["model_1.pt"], 1), write("meta_1.json", b"{}")])
    replay(run, [("unlink", "meta_1.json")])
    assert states(run) == {"model_1.pt": "complete"}


def test_a_smaller_save_comes_back_with_its_closing_file(run):
    first = [*save(PAIR, 1, "step-1/"), write("step-1/DONE", b"")]
    smaller = [*save(PAIR[:1], 2, "step-2/"), write("step-2/DONE", b"")]
    rotation = [("unlink", "step-2/DONE"), ("rmtree", "step-2"), mkdir("step-3")]
    replay(run, [*first, ("rmtree", "step-1"), *smaller, ("sleep", 2), *rotation, DIE])
    assert sorted(tree(run)) == ["step-2", "step-2/DONE", "step-2/model.pt"]


@pytest.mark.parametrize("sign", ["rotation", "one job's series", "staged file", None])
def test_a_new_jobs_save_under_an_unknown_name_is_undone_only_on_a_sign(run, sign):
    """Without one, these may as well be "resnet18", "resnet34" and "resnet50"."""
    first, second = save(PAIR, 1, "snap1/"), save(PAIR, 2, "snap2/")
    for job in [first + second] if sign == "one job's series" else [first, second]:
        replay(run, job)
    good = tree(run)
    rotation = [("rmtree", "snap2")] if sign == "rotation" else []
    names = ["model.pt", "optimizer.pt.tmp"] if sign == "staged file" else ["model.pt"]
    replay(run, [*rotation, *save(names, 3, "snap3/"), DIE])
    if sign:
        assert tree(run) == good
    else:
        assert states(run)["snap3"] == "doubtful"


def test_a_rank_that_dies_after_its_files_were_rotated_away_is_noticed(run):
    (run / "step-1").mkdir()
    with living_writer(run, save(RANKS[1:], 1, "step-1/")):
        replay(run, save(RANKS[:1], 1, "step-1/"))
        good = tree(run)
        replay(run, [("rmtree", "step-1"), *save(RANKS[:1], 2, "step-2/")])
    assert tree(run) == good


@pytest.mark.parametrize("done", [1, 20], ids=["restored", "repointed"])
def test_following_a_link_waits_for_the_healing(run, done):
    """The many files make it slow."""
    names = [f"model_rank{rank}.pt" for rank in range(20)]
    replay(run, [*save(names, 1, "step-1/"), ("symlink", "step-1", "latest")])
    with living_writer(run, [("rmtree", "step-1"), *save(names[:done], 2, "step-2/")]):
        assert not (run / "latest").exists()
    assert (run / "latest" / names[-1]).exists()


def test_an_added_rank_does_not_stand_in_for_one_that_was_not_rewritten(run):
    replay(run, save(RANKS, 1, "last/"))
    good = tree(run)
    with living_writer(run, save(["model_rank1.pt", "model_rank2.pt"], 2, "last/")):
        assert_none_is_complete(run)
    assert tree(run) == good


def shards(count, suffix=""):
    return [f"model-{k:05}-of-{count:05}{suffix}.pt" for k in range(1, count + 1)]


@pytest.mark.parametrize("overwritten", [[], ["optimizer.pt"]], ids=["none", "one"])
def test_a_job_with_another_shard_count_does_not_cost_the_last_save(run, overwritten):
    names = [*shards(3), "optimizer.pt"]
    replay(run, [*save(names, 1, "last/"), *save(names, 2, "last/")])
    good = tree(run)
    replay(run, [*save([shards(2)[0], *overwritten], 3, "last/"), DIE])
    assert tree(run) == good


def test_shards_of_another_count_are_the_save_from_then_on(run):
    replay(run, save(shards(3), 1, "last/"))
    replay(run, save(shards(2), 2, "last/"))
    good = tree(run)
    replay(run, [*save(shards(2)[:1], 3, "last/"), DIE])
    assert tree(run) == good


def test_files_side_by_side_stay_one_save_when_the_shard_count_changes(run):
    def saves(count, *steps):
        names = {step: [*shards(count, f"-step{step}"), f"critic-step{step}.pt"] for step in steps}
        return [one for step in steps for one in save(names[step], step)]

    replay(run, saves(3, 1, 2, 3))
    replay(run, saves(2, 4, 5))
    good = tree(run)
    first, _, critic = saves(2, 6)
    with living_writer(run, [first, critic]):
        assert latest(run) == shards(2, "-step5")[0]
    assert tree(run) == good


@pytest.mark.parametrize("closing", [[write("DONE", b"")], []], ids=["closed", "unrelated"])
def test_a_closing_file_makes_one_save_of_files_that_were_written_once(run, closing):
    replay(run, [*save(["actor.pt", "critic.pt"], 1), *closing])
    good = tree(run)
    replay(run, [*save(["actor.pt"], 2), DIE])
    assert (tree(run) == good) == bool(closing)


def test_a_writer_that_dies_just_after_another_started_is_of_the_same_job(run):
    replay(run, save([*RANKS, "optimizer.pt"], 1, "last/"))
    good = tree(run)
    first, (_, path, data, _) = save([f"last/{name}" for name in RANKS], 2)[1:]
    replay(run, [first, ("hand_over", path, data), DIE])
    wait_until(lambda: tree(run) == good, "the healing")


def test_an_average_is_not_undone_for_want_of_a_new_best(run):
    each_time = ["model.pt", "ema.pt"]
    with living_writer(run, [*save([*each_time, "model_best.pt"], 1), *save(each_time, 2)]):
        good = tree(run)
    assert tree(run) == good
