"""A job gives up its last save a file at a time, and the mount heals another run in between."""

import pytest

from . import formats as f
from .commands import tree
from .random_jobs import Job
from .replay import DIE, replay, write
from .test_auto_heal import PAIR, save

LAYOUTS = {
    "flat": ("weights_100.pt", "rng_state_100.pt"),
    "directory": ("step-100/model.pt", "step-100/optimizer.pt"),
}


def heal_another_run(run):
    """That empties the mount's caches of what it has recorded, as a long pause does."""
    other = run.with_name("other")
    other.mkdir()
    replay(other, save(PAIR, 1, "step-1/"))
    good = tree(other)
    replay(other, [("rmtree", "step-1"), DIE])
    assert tree(other) == good


def overwrite(job, path, data):
    job.do(0, "open", path)
    job.do(0, "write", path, data)
    job.do(0, "close", path)


@pytest.mark.parametrize("last_rank", [0, 1], ids=["one rank", "two ranks"])
@pytest.mark.parametrize("names", LAYOUTS.values(), ids=LAYOUTS)
def test_all_that_it_removed_comes_back(run, names, last_rank):
    weights, companion = names
    replay(run, save(names, 1))
    good = tree(run)
    with Job(run, 2, []) as job:
        job.do(0, "unlink", companion)
        heal_another_run(run)
        job.do(last_rank, "unlink", weights)
    assert tree(run) == good


def test_a_counter_that_it_advanced_goes_back_with_the_weights(run):
    counter = "last/state.json"
    first, *rest = save(PAIR, 1, "last/")
    replay(run, [first, write(counter, f.json_file(1)), *rest])
    good = tree(run)
    with Job(run, 1, []) as job:
        overwrite(job, counter, f.json_file(2))
        heal_another_run(run)
        overwrite(job, "last/model.pt", f.torch_zip(2))
    assert tree(run) == good


def test_what_was_pruned_on_purpose_stays_deleted(run):
    weights, companion = LAYOUTS["directory"]
    replay(run, save([weights, companion], 1))
    replay(run, [("unlink", companion)])
    pruned = tree(run)
    heal_another_run(run)
    replay(run, [("unlink", weights), DIE])
    assert tree(run) == pruned
