"""PaddlePaddle's paddle.save, and fleet's numbered checkpoints."""

import pytest

from ..checkpoints.commands import changes, heal, latest, tree
from .outcomes import auto_healed
from .resumable_job import ResumableJob

pytestmark = pytest.mark.slow


def test_paddle_save_resumes_from_the_last_whole_pair(mount, tmp_path):
    job = ResumableJob(mount, tmp_path, "paddle", "paddle_train.py", "pickles")
    job.train(5)
    assert job.names() == [f"step-{n}.{kind}" for n in (3, 4, 5) for kind in ("pdopt", "pdparams")]
    job.collect_and_remount()
    assert job.share_saved_by_deltas("step-3.pdparams") > 0.05
    good = tree(job.run)

    for moment, kind in [("weights", "pdparams"), ("optimizer", "pdopt")]:
        older = ["step-3.pdparams", "step-4.pdparams"]
        assert job.train(6, read=older, resume=latest(job.run), die=moment) == [3, 4, 5]
        assert auto_healed(mount)[-1] == ("removed", "/work/step-6.pdparams")
        torn = max(job.run.glob(f".ckptfs/healed/*/step-6.{kind}"))
        assert torn.stat().st_size < (job.run / f"step-5.{kind}").stat().st_size
        assert latest(job.run) == "step-5.pdparams"
        assert tree(job.run) == good

    assert job.train(6, resume=latest(job.run)) == [5]
    assert latest(job.run) == "step-6.pdparams"


def test_fleet_rotates_and_resumes_after_a_kill(mount, tmp_path):
    legacy_programs = {"FLAGS_enable_pir_api": "0"}
    job = ResumableJob(mount, tmp_path, "paddle", "paddle_train.py", "fleet", env=legacy_programs)

    def name(step):
        return f"__paddle_checkpoint__.{step - 1}"

    job.train(5)
    assert job.names() == [name(3), name(4), name(5)]
    job.collect_and_remount()
    assert job.share_saved_by_deltas(name(3)) > 0.05
    good = tree(job.run)

    assert job.train(6, read=[name(3), name(4)], die="writing") == [3, 4, 5]
    assert job.names()[-1] == f"{name(6)}.tmp"
    assert latest(job.run) == name(5)
    assert changes(heal(job.run)) == [("removed", f"{name(6)}.tmp")]
    assert tree(job.run) == good

    # Without healing, fleet writes over what the killed save left.
    assert job.train(6, die="writing") == [5]
    assert job.train(6) == [5]
    assert job.names() == [name(4), name(5), name(6)]
    assert latest(job.run) == name(6)
    assert heal(job.run)["actions"] == []
    assert job.train(6) == [6]
