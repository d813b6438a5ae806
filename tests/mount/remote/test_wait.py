"""When a checkpoint counts as uploaded."""

import contextlib
import shutil

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.waiter import assert_is_save, evaluating, save, waiter, weights


def uploaded(run):
    return {one["path"]: one["uploaded"] for one in ckptfs_json("ls", run)["checkpoints"]}


def test_ls_says_what_is_in_the_bucket(mount, proxy):
    run = mount / "run"
    save(run, 1)
    ckptfs("sync", run, "--remote")
    proxy.go_down()
    save(run, 2)
    expected = {"checkpoint-1": True, "checkpoint-2": False}
    assert uploaded(run) == expected  # While it is in the commit queue.
    mount.sync()
    assert uploaded(run) == expected
    mount.kill_daemon()
    assert uploaded(run) == expected
    table = [line.split()[-2] for line in ckptfs("ls", run).stdout.splitlines()]
    assert table == ["UPLOADED", "yes", "no"]
    moved = run.rename(mount / "moved")
    assert uploaded(moved) == {"checkpoint-1": False, "checkpoint-2": False}
    proxy.behave()
    ckptfs("sync", moved, "--remote")
    assert uploaded(moved) == {"checkpoint-1": True, "checkpoint-2": True}


@pytest.mark.parametrize("name", ["step=1.ckpt", "step=1/model.safetensors"])
def test_a_save_is_not_uploaded_while_the_bucket_has_its_marker(mount, proxy, name):
    run = mount / "run"
    (run / name).parent.mkdir(parents=True)
    (run / "step=1-unfinished").touch()
    (run / name).write_bytes(weights(1))
    ckptfs("sync", run, "--remote")
    proxy.go_down()
    (run / "step=1-unfinished").unlink()
    ckptfs("latest", run)
    assert list(uploaded(run).values()) == [False]
    proxy.behave()
    ckptfs("sync", run, "--remote")
    assert list(uploaded(run).values()) == [True]


def test_wait_gives_out_only_what_is_in_the_bucket(mount, proxy, bucket, tmp_path):
    run = mount / "run"
    save(run, 1)
    ckptfs("sync", run, "--remote")
    proxy.go_down()
    save(run, 2)
    with waiter(run, "--uploaded") as waiting, evaluating(run, "--uploaded") as evaluator:
        assert_is_save(evaluator.path(), 1)
        ckptfs("wait", run, "--uploaded", "--after", "checkpoint-1", "--timeout", "1s", code=3)
        assert waiting.process.poll() is None
        shutil.rmtree(save(run, 3))
        proxy.behave()
        assert waiting.path() == run / "checkpoint-2"
        ckptfs("export", bucket.url, "run/checkpoint-2", tmp_path / "checkpoint-2")
        assert_is_save(tmp_path / "checkpoint-2", 2)
        for step in 2, 3:
            assert_is_save(evaluator.next_path(), step)


def test_first_saves_that_are_replaced_at_once_reach_writer_and_follower_whole(mount, follow, line):
    def pretrained(step):
        shards = {f"model-0000{k}-of-00002.safetensors": weights((step, k)) for k in (1, 2)}
        small = b'{"step": %d}' % step
        return {"config.json": small, **shards, "model.safetensors.index.json": small}

    follower = follow()
    (mount / "sharded/model").mkdir(parents=True)
    (mount / "single").mkdir()
    (mount / "single/config.json").write_bytes(b"{}")
    (mount / "single/last.safetensors").write_bytes(weights(0))
    mount.run("sync", "--remote")
    follower.run("sync", "--remote")
    with contextlib.ExitStack() as stack:
        runs = [(place, run) for place in (mount, follower) for run in ("sharded", "single")]
        waiters = {run: [] for _, run in runs}
        for place, run in runs:
            waiters[run].append(stack.enter_context(evaluating(place / run)))
        for waiting in waiters["single"]:  # Started after the others, so all have begun.
            waiting.path()
        line.go_down()
        for step in 1, 2, 3:
            for name, data in pretrained(step).items():
                (mount / "sharded/model" / name).write_bytes(data)
            (mount / "single/last.safetensors").write_bytes(weights(step))
        mount.run("sync", "--remote")
        line.behave()
        for step in 1, 2, 3:
            for waiting in waiters["sharded"]:
                path = waiting.path() if step == 1 else waiting.next_path()
                assert {file.name: file.read_bytes() for file in path.iterdir()} == pretrained(step)
            for waiting in waiters["single"]:
                path = waiting.next_path()
                assert path.read_bytes() == weights(step)
                assert (path.parent / "config.json").read_bytes() == b"{}"
