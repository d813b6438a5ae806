"""torch.distributed.checkpoint on two ranks: save, and async_save by a thread or a process."""

import pytest

from ..checkpoints.commands import assert_none_is_complete, changes, heal
from .torch_training import Training

slow = pytest.mark.slow
WAYS = ["sync", pytest.param("thread", marks=slow), pytest.param("process", marks=slow)]


def shard_sizes(checkpoint):
    return [shard.stat().st_size for shard in sorted(checkpoint.glob("*.distcp"))]


@pytest.mark.parametrize("how", WAYS)
def test_save_rotate_remount_kill_resume(mount, how):
    training = Training(mount, "dcp_ranks.py", f"{how}:step-{{}}")
    training.train(3)
    training.mode = "sync:step-{}"  # Loading is the same for all, and a helper is slow to start.
    training.assert_whole_after_a_remount({"step-2": 2, "step-3": 3})

    training.mode = f"{how}:step-{{}}"
    assert training.train(5, resume=training.latest(), kill="inside", code=1) == 3
    assert shard_sizes(training.run / "step-5")[1] == 400_000
    assert training.latest().name == "step-4"
    assert changes(heal(training.run)) == [("removed", "step-5")]
    assert training.train(6, resume=training.latest()) == 4
    assert training.names() == ["step-5", "step-6"]


@pytest.mark.parametrize("how", WAYS[:2])
@pytest.mark.parametrize("kill", ["before", "inside", pytest.param("metadata", marks=slow)])
def test_a_killed_save_over_the_last_never_yields_mixed_steps(mount, how, kill):
    training = Training(mount, "dcp_ranks.py", f"{how}:state")
    training.train(3, kill=kill, code=1)
    if kill == "before":  # DCP itself notices nothing.
        with pytest.raises(AssertionError, match=r"resumed step . with other bits"):
            training.assert_holds(training.run / "state", 2)
    assert_none_is_complete(training.run)
    assert_none_is_complete(training.run / "state")
    assert changes(heal(training.run)) == [("restored", "state")]
    assert training.train(4, resume=training.latest()) == 2
    assert heal(training.run)["actions"] == []
