"""What a killed writer leaves in place, and the mark that it gets."""

import os
import pickle

import pytest

from ..harness.cli import ckptfs
from ..harness.files import assert_holds, opened
from .versions import cut, snapshot, version
from .writers import OLD, TORN, marked, paused_writer, run_writer, save_old, torn_files

OVERWRITE = "os.write(overwrite(), TORN); die()"


@pytest.mark.parametrize("earlier", [None, b"the last run's lines\n"])
def test_a_log_keeps_its_last_lines(run, earlier):
    log = run / "train.log"
    if earlier:
        log.write_bytes(earlier)
    run_writer("file = overwrite()\nfor _ in range(3): os.write(file, b'loss 0.5\\n')\ndie()", log)
    assert_holds(log, b"loss 0.5\n" * 3)
    assert marked(run) == torn_files(run) == []


@pytest.mark.parametrize(
    "name", ["__{}_0.distcp", "model-0000{}-of-00002.safetensors", "rank{}.pt"]
)
@pytest.mark.parametrize("inside", [".", "step_10/model"])
def test_a_shard_stays_torn(run, name, inside):
    ckptfs("policy", run, "--auto-heal", "off")
    run = run / inside
    run.mkdir(parents=True, exist_ok=True)
    (run / ".metadata").write_bytes(pickle.dumps({}))
    shard = [save_old(run / name.format(rank)) for rank in range(2)][1]
    run_writer(OVERWRITE, shard)
    assert_holds(shard, TORN)
    assert marked(run) == [shard.name]
    assert_holds(version(run, 1) / shard.name, OLD)


@pytest.mark.parametrize("name", ["lora_rank16/last.pt", "consolidated.00.pth", "part1.pt"])
def test_a_number_alone_makes_no_shard(run, name):
    ckptfs("policy", run, "--auto-heal", "off")
    (run / name).parent.mkdir(exist_ok=True)
    run_writer(OVERWRITE, save_old(run / name))
    assert_holds(run / name, OLD)


@pytest.mark.parametrize(
    ("name", "data", "rest", "marks"),
    [
        pytest.param("results.json", b'{"job": "new"}', 0, [], id="whole"),
        pytest.param("predictions.bin", b"\0new" * 25, 0, ["predictions.bin"], id="as long"),
        pytest.param("predictions.bin", b"\0new", 2.1, ["predictions.bin"], id="at rest"),
    ],
)
def test_what_may_be_finished_is_not_undone(run, name, data, rest, marks):
    (run / name).write_bytes(b"\0old" * 25)
    run_writer(f"import time; os.write(overwrite(), {data}); time.sleep({rest}); die()", run / name)
    assert_holds(run / name, data)
    assert marked(run) == marks


def test_a_new_file_stays(run):
    run_writer(OVERWRITE, run / "model.bin")
    assert_holds(run / "model.bin", TORN)
    assert marked(run) == ["model.bin"]


def test_a_change_without_truncation_stays(run):
    path = save_old(run / "model.bin")
    run_writer("os.write(os.open(path, os.O_WRONLY), TORN); die()", path)
    assert_holds(path, TORN + OLD[len(TORN) :])
    assert marked(run) == ["model.bin"]
    assert_holds(version(run, 1) / "model.bin", OLD)


def test_what_a_second_handle_wrote_is_not_undone(run):
    path = save_old(run / "model.bin")
    with (
        opened(path, os.O_WRONLY) as second,
        paused_writer("os.write(overwrite(), TORN); pause()", path) as writer,
    ):
        os.pwrite(second, b"second", 0)
        writer.kill()
        writer.wait()
        assert_holds(path, b"second" + TORN[6:])
    assert_holds(path, b"second" + TORN[6:])
    assert torn_files(run) == []


def test_what_fsync_acknowledged_is_not_undone(run):
    ckptfs("policy", run, "--auto-heal", "off")
    path = save_old(run / "model.bin")
    script = "file = overwrite(); os.write(file, TORN); os.fsync(file)\n"
    run_writer(script + "die()", path)
    assert_holds(path, TORN)
    assert marked(run) == []

    run_writer(script + "os.write(file, TORN); die()", path)
    assert_holds(path, TORN + TORN)
    assert marked(run) == ["model.bin"]


def test_strict_posix_puts_nothing_back(new_mount):
    mount = new_mount()
    mount.mount("--strict-posix")
    path = save_old(mount / "model.bin")
    run_writer(OVERWRITE, path)
    assert_holds(path, TORN)
    mount.remount()
    assert_holds(path, TORN)
    assert marked(mount.path) == ["model.bin"]
    assert_holds(version(mount.path, 1) / "model.bin", OLD)
    path.unlink()


def test_the_mark_goes_with_the_content(run):
    run_writer(OVERWRITE, run / "first")
    (run / "first").rename(run / "torn")
    (run / "torn").chmod(0o600)
    ckptfs("clone", run / "torn", run / "copy")
    assert marked(run) == ["copy", "torn"]
    snapshot(run, "marked")

    (run / "torn").write_bytes(OLD)
    (run / "copy").unlink()
    whole = cut(run)
    assert marked(run) == []
    ckptfs("restore", run, "marked")
    assert marked(run) == ["copy", "torn"]
    ckptfs("restore", run, str(whole))
    assert marked(run) == []


def test_a_torn_file_that_is_put_back_is_still_marked(run):
    run_writer(OVERWRITE, run / "model.bin")
    run_writer("os.write(overwrite(), TORN[:5000]); die()", run / "model.bin")
    assert_holds(run / "model.bin", TORN)
    assert marked(run) == ["model.bin"]
