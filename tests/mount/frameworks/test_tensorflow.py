"""TensorFlow's CheckpointManager and sharded Saver, and Keras's files."""

import signal

import pytest

from ..checkpoints.commands import changes, heal, latest, tree
from ..harness.waiting import wait_until
from .outcomes import auto_healed
from .resumable_job import ResumableJob

pytestmark = pytest.mark.slow

# TensorFlow's servers listen on every interface, so they get a network that has only loopback.
OWN_NETWORK = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


@pytest.mark.parametrize(("mode", "shards"), [("manager", 1), ("sharded", 2)])
def test_tensorflow_rotates_and_resumes_after_kills(mount, tmp_path, mode, shards):
    launcher = OWN_NETWORK if mode == "sharded" else ()
    job = ResumableJob(
        mount, tmp_path, "tensorflow", "tensorflow_train.py", mode, launcher=launcher
    )

    def data(step):
        return [f"ckpt-{step}.data-{shard:05}-of-{shards:05}" for shard in range(shards)]

    def indexed():
        return [name.removesuffix(".index") for name in job.names() if name.endswith(".index")]

    job.train(5)
    assert indexed() == ["ckpt-3", "ckpt-4", "ckpt-5"]
    job.collect_and_remount()
    assert min(map(job.share_saved_by_deltas, data(3))) > 0.05
    good = tree(job.run)

    assert job.train(6, read=["ckpt-3", "ckpt-4"], die="writing") == [3, 4, 5]
    assert set(job.names()) - set(good) == {"ckpt-6_temp"}
    assert latest(job.run) == "ckpt-5"
    assert changes(heal(job.run)) == [("removed", "ckpt-6_temp")]
    assert tree(job.run) == good

    assert job.train(6, die="merging", by=signal.SIGKILL) == [5]
    wait_until(lambda: auto_healed(mount), "the second worker to end")
    assert auto_healed(mount) == [("removed", "/work/ckpt-6")]
    [moved] = job.run.glob(".ckptfs/healed/*/ckpt-6.*")
    assert moved.name in data(6)
    assert set(job.names()) - set(good) <= {"ckpt-6_temp"}
    assert latest(job.run) == "ckpt-5"
    heal(job.run)
    assert tree(job.run) == good

    assert job.train(7) == [5]
    assert indexed() == ["ckpt-5", "ckpt-6", "ckpt-7"]
    assert latest(job.run) == "ckpt-7"
    assert heal(job.run)["actions"] == []


@pytest.mark.parametrize("pattern", ["model-{}.keras", "model-{}.weights.h5"])
def test_keras_resumes_from_the_last_whole_file(mount, tmp_path, pattern):
    job = ResumableJob(mount, tmp_path, "tensorflow", "keras_train.py", pattern)
    name = pattern.format
    job.train(5)
    assert job.names() == [name(3), name(4), name(5)]
    job.collect_and_remount()
    assert job.share_saved_by_deltas(name(3)) > 0.05
    good = tree(job.run)

    loaded = job.train(6, read=[name(3), name(4)], resume=latest(job.run), die="writing")
    assert loaded == [3, 4, 5]
    assert auto_healed(mount) == [("removed", f"/work/{name(6)}")]
    [torn] = job.run.glob(f".ckptfs/healed/*/{name(6)}")
    assert torn.stat().st_size < (job.run / name(5)).stat().st_size
    assert latest(job.run) == name(5)
    assert tree(job.run) == good

    assert job.train(6, resume=latest(job.run)) == [5]
    assert latest(job.run) == name(6)


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_keras_killed_while_overwriting_leaves_the_old_file(mount, tmp_path, name):
    job = ResumableJob(mount, tmp_path, "tensorflow", "keras_train.py", name)
    job.train(3)
    job.collect_and_remount()
    good = tree(job.run)
    versions = sorted(job.run.glob(f".ckptfs/versions/[0-9]*/{name}"))

    *kept, resumed = job.train(4, read=versions, resume=latest(job.run), die="writing")
    assert (set(kept), resumed) == ({1, 2, 3}, 3)
    [torn] = (job.run / ".ckptfs/interrupted").iterdir()
    assert torn.stat().st_size < (job.run / name).stat().st_size
    assert tree(job.run) == good
    assert heal(job.run)["actions"] == []

    assert job.train(4, resume=latest(job.run)) == [3]
