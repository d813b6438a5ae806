"""Orbax's CheckpointManager, whose files are already compressed."""

import shutil
import signal

import pytest

from ..checkpoints.commands import changes, heal, latest, tree
from ..harness.cli import ckptfs_json
from .outcomes import auto_healed
from .resumable_job import ResumableJob

pytestmark = pytest.mark.slow


@pytest.fixture
def job(mount, tmp_path):
    return ResumableJob(mount, tmp_path, "orbax", "orbax_train.py", "manager")


def test_orbax_rotates_and_resumes_after_kills(job):
    job.train(5)
    assert job.names() == ["3", "4", "5"]
    job.collect_and_remount()
    good = tree(job.run)

    for moment, by in [("writing", signal.SIGXFSZ), ("renaming", signal.SIGKILL)]:
        assert job.train(6, read=["3", "4"], die=moment, by=by) == [3, 4, 5]
        assert job.names() == ["3", "4", "5", "6.orbax-checkpoint-tmp"]
        assert auto_healed(job.mount) == []
        assert latest(job.run) == "5"
        assert changes(heal(job.run)) == [("removed", "6.orbax-checkpoint-tmp")]
        assert tree(job.run) == good

    # Without healing, Orbax copes with what the killed save left.
    assert job.train(6, die="writing") == [5]
    assert job.train(7) == [5]
    assert job.names() == ["5", "6", "7"]
    assert latest(job.run) == "7"
    assert heal(job.run)["actions"] == []


def test_compressed_files_do_not_grow_and_a_copy_costs_nothing(job, mount):
    job.train(3)
    mount.sync()
    usage, packed = ckptfs_json("du", job.run), mount.pack_bytes()
    assert usage["written_bytes"] > 5_000_000
    assert usage["stored_bytes"] <= 1.002 * usage["written_bytes"]
    assert packed <= 1.01 * usage["written_bytes"]

    def copy_by_read_and_write(source, target):
        with open(source, "rb") as reader, open(target, "wb") as writer:
            while piece := reader.read(50_001):
                writer.write(piece)

    shutil.copytree(job.run / "3", mount / "copy", copy_function=copy_by_read_and_write)
    mount.sync()
    both = ckptfs_json("du", mount.path)
    assert both["written_bytes"] > 1.3 * usage["written_bytes"]
    assert both["stored_bytes"] <= 1.002 * usage["stored_bytes"]
    assert mount.pack_bytes() <= 1.002 * packed
    mount.remount()
    assert tree(mount / "copy") == tree(job.run / "3")
