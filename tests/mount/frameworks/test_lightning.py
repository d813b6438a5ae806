"""PyTorch Lightning's ModelCheckpoint, with save_top_k=2 and save_last."""

import signal
import zipfile

import pytest

from ..checkpoints.commands import changes, heal, latest
from ..harness.files import MIB
from .outcomes import auto_healed
from .torch_training import Training

slow = pytest.mark.slow


def name(step):
    return f"epoch=0-step={step}.ckpt"


def fit(mount, mode, tmpdir="outside"):
    training = Training(mount, "lightning_fit.py", mode)
    if tmpdir != "outside":
        training.tmpdir = mount / tmpdir
        training.tmpdir.mkdir()
    return training


def assert_goes_on(training, resume, step):
    assert training.train(6, resume=resume) == step
    training.assert_holds(training.latest(), 6)
    assert heal(training.mount.path)["actions"] == []


@pytest.mark.parametrize(
    ("mode", "tmpdir"),
    [
        ("copy", "outside"),
        pytest.param("copy", "tmp", marks=slow),
        pytest.param("link", "outside", marks=slow),
        pytest.param("link", "tmp", marks=slow),
        pytest.param("buffer", "outside", marks=slow),
    ],
)
def test_save_rotate_remount_resume(mount, mode, tmpdir):
    mount.remount("--buffer", "8M")
    training = fit(mount, mode, tmpdir)
    training.train(4)
    last = training.run / "last.ckpt"
    assert last.is_symlink() == (mode == "link")
    assert mode != "buffer" or last.stat().st_size > 3 * 8 * MIB
    training.assert_whole_after_a_remount({name(3): 3, name(4): 4, "last.ckpt": 4})
    assert_goes_on(training, "last", 4)
    assert training.names() == [name(5), name(6), "last.ckpt"]


@pytest.mark.parametrize("mode", ["copy", pytest.param("buffer", marks=slow)])
def test_killed_while_overwriting_last(mount, mode):
    mount.remount("--buffer", "8M")
    training = fit(mount, mode)
    training.train(4, kill="last", code=-signal.SIGXFSZ)
    [torn] = (training.run / ".ckptfs/interrupted").iterdir()
    assert torn.stat().st_size > 0 and not zipfile.is_zipfile(torn)
    assert training.latest().name == name(4)
    assert heal(training.run)["actions"] == []
    assert_goes_on(training, "last", 3)


@slow
@pytest.mark.parametrize("mode", ["copy", "link", "buffer"])
def test_killed_while_writing_a_new_file(mount, mode):
    training = fit(mount, mode)
    training.train(4, kill="numbered", code=-signal.SIGXFSZ)
    assert auto_healed(mount) == [("removed", f"/run/{name(4)}")]
    [torn] = training.run.glob(f".ckptfs/healed/*/{name(4)}")
    assert not zipfile.is_zipfile(torn)
    training.assert_holds(training.latest(), 3)
    assert_goes_on(training, "last", 3)


@slow
@pytest.mark.parametrize("tmpdir", ["tmp", "run"])
@pytest.mark.parametrize(("kill", "death"), [("staging", "SIGXFSZ"), ("rename", "SIGKILL")])
def test_killed_while_staging_inside_the_mount(mount, tmpdir, kill, death):
    training = fit(mount, "copy", tmpdir)
    training.train(4, kill=kill, code=-signal.Signals[death])
    [staged] = training.tmpdir.glob("tmp*")
    assert zipfile.is_zipfile(staged) == (kill == "rename")
    assert name(4) not in training.names()
    training.assert_holds(training.latest(), 3)
    assert latest(mount.path) == "run/last.ckpt"
    torn = [("removed", f"{tmpdir}/{staged.name}")] if kill == "staging" else []
    assert changes(heal(mount.path)) == torn
    assert_goes_on(training, "last", 3)


@slow
def test_killed_before_moving_the_link(mount):
    training = fit(mount, "link")
    training.train(4, kill="unlink", code=-signal.SIGKILL)
    assert (training.run / "last.ckpt").resolve().name == name(3)
    assert training.latest().name == name(3)
    assert heal(training.run)["actions"] == []
    assert_goes_on(training, "last", 3)


@slow
def test_killed_while_there_is_no_link(mount):
    training = fit(mount, "link")
    assert training.kill_and_restart("symlink", -signal.SIGKILL, step=4) in (3, 4)
    assert heal(training.run)["actions"] == []
