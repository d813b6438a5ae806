"""The real mount(8) and umount(8), in a mount namespace whose /sbin has the helpers."""

import contextlib
import os
import signal
import subprocess

import pytest

from ..harness import machine
from ..harness.cli import BINARY, ckptfs
from ..harness.files import MIB, assert_holds, noise
from ..harness.shims import stallable
from ..harness.waiting import DEADLINE, wait_until


@pytest.fixture
def shell(new_mount, tmp_path, installed, on_path):
    new_mount()  # For its check of the store.
    machine.need_mount_namespaces()
    (tmp_path / "helpers").mkdir()
    for helper in (installed.parents[1] / "sbin").iterdir():
        (tmp_path / "helpers" / helper.name).symlink_to(BINARY)
    (tmp_path / "data").write_bytes(noise(20 * MIB))
    prelude = """
        mount -t overlay none -o "ro,lowerdir=$PWD/helpers:/sbin" /sbin
        trap '! findmnt mnt >/dev/null || umount -il mnt' EXIT
    """
    ckptfs("init", tmp_path / "store")

    def run(script):
        command = ["unshare", "--mount", "sh", "-ec", prelude + script]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=DEADLINE
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return run


def test_fstab_with_the_usual_options(shell, tmp_path):
    usual = "defaults,allow_other,noatime,_netdev,nofail,x-systemd.mount-timeout=5min"
    (tmp_path / "fstab").write_text(
        f"{tmp_path}/store {tmp_path}/mnt ckptfs {usual},buffer=24M 0 0\n"
    )
    shown = shell("""
        mount -T fstab -a
        mount -T fstab -a
        findmnt -n mnt
        ckptfs status mnt
        dd if=data of=mnt/data bs=1M status=none
        umount mnt
        grep -qx 'closed *' store/state
        mount -T fstab -o ro "$PWD/mnt"
        cmp data mnt/data
        touch mnt/data || true
        umount mnt
    """)
    assert shown.count("fuse.ckptfs") == 1
    for part in ("allow_other", "noatime", "of 24.0 MiB", "Read-only file system"):
        assert part in shown


def test_a_bind_mount_goes_alone_and_a_busy_mount_stays(shell):
    shown = shell("""
        mount -t fuse.ckptfs store mnt -o buffer=8M
        mkdir bound
        mount --bind mnt bound
        umount bound
        (exec 3>mnt/open; umount mnt || echo "code $?")
        umount mnt
    """)
    assert "is busy" in shown
    assert "code 32" in shown


@pytest.mark.parametrize(("flags", "code"), [("", 32), ("-l", 0)])
def test_a_dead_mount_is_cleared_and_only_a_lazy_umount_succeeds(shell, flags, code):
    shown = shell(f"""
        mount -t ckptfs store mnt -o buffer=8M
        kill -KILL "$(cut -d ' ' -f 4 "/proc/$(cut -d ' ' -f 2 store/state)/stat")"
        flock store true
        while stat -f mnt >/dev/null 2>&1; do sleep 0.01; done
        umount {flags} "$PWD/mnt" && echo "code 0" || echo "code $?"
        findmnt mnt || echo cleared
    """)
    assert f"code {code}" in shown and "cleared" in shown
    assert ("may have been lost" in shown) == (code != 0)


def test_failures_have_mounts_exit_codes(shell, tmp_path):
    shown = shell("""
        mount -t ckptfs helpers mnt -o buffer=8M || echo "not a store: $?"
        mount -t ckptfs store mnt -o buffer=lots || echo "bad size: $?"
        mount -t ckptfs missing mnt || echo "missing: $?"
        mount --fake -t ckptfs missing mnt
    """)
    assert "not a store: 32" in shown
    assert "bad size: 1" in shown
    assert "missing: 32" in shown
    assert not (tmp_path / "missing").exists()


@pytest.mark.parametrize("how", ["fusermount3", "SIGTERM"])
def test_mount_waits_for_a_store_that_is_draining(mount, how):
    stalled = stallable(mount)
    mount.remount()
    (mount / "first").write_bytes(noise(MIB, 1))
    mount.sync()
    with contextlib.ExitStack() as stack:
        with stalled():
            (mount / "a").write_bytes(noise(4 * MIB))
            if how == "SIGTERM":
                mount.signal(signal.SIGTERM)
            else:
                subprocess.run(["fusermount3", "-u", mount.path], check=True)
            wait_until(lambda: not os.path.ismount(mount.path), "the unmount")
            command = [BINARY, "mount", mount.store, mount.path, "--buffer", "8M"]
            again = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            )
            assert "waiting" in again.stderr.readline()
        assert again.wait(DEADLINE) == 0
    mount.adopt_daemon()
    assert_holds(mount / "a", noise(4 * MIB))


def test_a_log_that_cannot_be_kept_is_refused(new_mount):
    mount = new_mount()
    for log in (mount / "log", "/dev/null", mount.path.parent):
        done = ckptfs("mount", mount.store, mount.path, "--buffer", "8M", "--log", log, code=1)
        assert "log" in done.stderr
