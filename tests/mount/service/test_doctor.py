import os
import subprocess
from pathlib import Path

import pytest

from ..harness import machine
from ..harness.cli import ckptfs
from ..harness.doctor import findings
from ..harness.files import MIB


def test_a_new_folder_is_checked_and_not_made(tmp_path):
    machine.need_fuse()
    found = findings(tmp_path / "new/store")
    expected = ["fuse", "allow_other", "pid_namespace", "read_ahead", "kernel", "disk_space"]
    assert list(found) == expected
    assert found["fuse"]["verdict"] == "ok"
    assert os.uname().release in found["kernel"]["detail"]
    assert os.listdir(tmp_path) == []
    (tmp_path / "notes").touch()
    assert "not empty" in findings(tmp_path, code=1)["store"]["detail"]


def test_a_container_without_fuse():
    machine.need_mount_namespaces()
    hide = ["sh", "-c", 'mount -t tmpfs none /dev && exec "$@"', "-"]
    container = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", *hide]
    found = findings(launcher=container, code=1)
    assert "--device /dev/fuse" in found["fuse"]["fix"]
    assert "--pid host" in found["pid_namespace"]["fix"]
    assert "fix: load the module" in ckptfs("doctor", launcher=container, code=1).stdout


def test_an_old_kernel():
    machine.need_fuse()
    assert "6.6" in findings(launcher=["setarch", "--uname-2.6"])["kernel"]["fix"]


def test_gvisor(tmp_path):
    machine.need_fuse()
    machine.need_mount_namespaces()
    (tmp_path / "claim").write_text("Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016\n")
    script = f'mount --bind {tmp_path}/claim /proc/version && exec "$@"'
    found = findings(launcher=["unshare", "--mount", "sh", "-c", script, "-"])
    assert "gVisor" in found["kernel"]["detail"]


def test_mounting_raises_the_read_ahead(root, mount):
    if not os.access("/sys/class/bdi", os.W_OK):
        pytest.skip("needs /sys to be writable")
    assert findings(mount.path)["read_ahead"]["detail"] == "2048 KiB"


def test_the_command_for_read_ahead_works(root, mount):
    device = mount.path.stat().st_dev
    setting = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}/read_ahead_kb")
    if not os.access(setting, os.W_OK):
        pytest.skip("needs /sys to be writable")
    setting.write_text("128")
    fix = findings(mount.store)["read_ahead"]["fix"]
    subprocess.run(fix.replace("sudo ", ""), shell=True, check=True)
    assert findings(mount.path)["read_ahead"]["verdict"] == "ok"


def test_a_small_disk_and_a_full_one(disk):
    machine.need_fuse()
    assert findings(disk.path / "store")["disk_space"]["verdict"] == "warning"
    subprocess.run(["fallocate", "-l", str(150 * MIB), disk.path / "filler"], check=True)
    assert findings(disk.path / "store", code=1)["disk_space"]["verdict"] == "failure"


def test_a_dead_daemon(mount):
    mount.kill()
    assert "mount the store there again" in findings(mount.path, code=1)["mount"]["fix"]
