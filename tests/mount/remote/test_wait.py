"""When a checkpoint counts as uploaded."""

import shutil

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.waiter import assert_is_save, evaluating, save, waiter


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
