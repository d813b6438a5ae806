"""`recover` spares a writer that lives, and does not hold up the successor of one that is gone."""

import os

from ..harness import machine
from ..harness.cli import ckptfs
from ..harness.waiting import wait_until


def test_recover_and_its_dry_run_name_a_living_writer_and_refuse(mount, bucket, tmp_path):
    machine.need_program("faketime")
    wait_until(lambda: bucket.sizes("heartbeat"), "the heartbeat")
    wrong_clock = ("faketime", "-f", "+12m")
    for options, launcher in [((), ()), (("--dry-run",), wrong_clock)]:
        arguments = ("recover", tmp_path / "other", "--blobs", bucket.url, *options)
        refusal = ckptfs(*arguments, code=1, launcher=launcher).stderr
        assert f"the host {os.uname()[1]} is writing" in refusal
        assert f"mounted on {mount.path}" in refusal and "--take-over" in refusal
    (mount / "not-fenced").touch()
    mount.run("sync", "--remote")
    mount.umount()
    assert not bucket.sizes("heartbeat")
    ckptfs("recover", tmp_path / "other", "--blobs", bucket.url)


def test_a_heartbeat_that_has_just_stopped_needs_no_flag(mount, new_machine, bucket):
    (mount / "file").touch()
    mount.run("sync", "--remote")
    wait_until(lambda: bucket.sizes("heartbeat"), "the heartbeat")
    mount.kill()
    mount.expect_sound_store = False
    other = new_machine("recover")
    other.mount()
    assert os.listdir(other.path) == ["file"]


def test_an_idle_writer_learns_of_a_takeover_and_leaves_the_heartbeat_alone(
    mount, new_machine, bucket, follow
):
    follower = follow()
    mount.run("sync", "--remote")
    other = new_machine("recover", "--take-over")
    assert "fenced" in wait_until(lambda: mount.status()["errors"], "the fence")[0]
    other.mount()
    (other / "file").touch()
    wait_until((follower / "file").exists, "the follower")
    ckptfs("umount", mount.path, code=1)
    mount.wait_for_exit()
    mount.expect_sound_store = False
    assert os.fsencode(other.path) in bucket.read("heartbeat")
