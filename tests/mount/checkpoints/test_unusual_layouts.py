"""Saves that no framework's names explain, so that only their writers' behaviour can."""

from .commands import assert_none_is_complete, states
from .replay import DIE, living_writer, replay
from .test_auto_heal import save

RANKS = ("model_rank0.pt", "model_rank1.pt")


def test_a_launchers_numbered_directory_is_not_its_jobs_save(run):
    out = run / "4711/out"
    out.mkdir(parents=True)
    replay(out, [*save(RANKS, 1), *save(RANKS, 2), DIE])
    assert states(out) == {".": "complete"}
    with living_writer(out, save(RANKS[:1], 3)):
        assert_none_is_complete(out)
