"""A mountpoint of /dev/fd/N: another program mounts, as Apptainer does, and hands over."""

import ctypes
import errno
import os
import subprocess

import pytest

from ..harness.cli import BINARY, ckptfs
from ..harness.files import MIB, assert_holds, noise
from ..harness.mount import is_mounted
from ..harness.waiting import DEADLINE

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def run_on(device, store, *flags):
    """Closes the device, so that the daemon alone has it."""
    command = [BINARY, "mount", store, "--buffer=64M", f"/dev/fd/{device}", *flags]
    daemon = subprocess.Popen(command, pass_fds=[device], stderr=subprocess.PIPE, text=True)
    os.close(device)
    return daemon


@pytest.fixture
def hand_over(root):
    def start(mount, *flags):
        device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
        assert ctypes.CDLL(None).mount(b"fuse", bytes(mount.path), b"fuse", 0, options) == 0
        daemon = run_on(device, mount.store, *flags)
        mount.adopt_daemon()
        return daemon

    return start


@pytest.mark.parametrize("flags", [[], ["-f"]])
def test_it_saves_and_the_commands_find_it(hand_over, new_mount, flags):
    mount = new_mount()
    daemon = hand_over(mount, *flags)
    (mount / "run").mkdir()
    (mount / "run/model.bin").write_bytes(noise(3 * MIB))
    ckptfs("snapshot", "create", mount / "run", "kept")
    ckptfs("clone", mount / "run", mount / "copy")
    assert (daemon.pid == mount.status()["supervisor_pid"]) == bool(flags)
    mount.umount()
    assert daemon.wait(DEADLINE) == 0
    assert not is_mounted(mount.path)
    mount.mount()
    assert_holds(mount / "copy/model.bin", noise(3 * MIB))


def test_permissions_hold_though_the_mount_does_not_ask_for_them(hand_over, mount):
    mount.path.chmod(0o755)
    for name, mode in (("public", 0o644), ("private", 0o600)):
        (mount / name).write_text(name)
        (mount / name).chmod(mode)
    mount.umount()
    hand_over(mount)

    def succeeds(script):
        return subprocess.run([*AS_NOBODY, "sh", "-c", script], cwd=mount.path).returncode == 0

    assert succeeds("cat public")
    assert not any(map(succeeds, ["cat private", "echo >>public", "rm -f public", "mkdir new"]))
    subprocess.run(["cp", "-p", "private", "copy"], cwd=mount.path, check=True)
    assert (mount / "copy").stat().st_mode & 0o777 == 0o600


def test_read_only_holds_though_the_mount_is_not(hand_over, mount):
    (mount / "file").write_text("kept")
    (mount / "folder").mkdir()
    mount.umount()
    hand_over(mount, "-o", "ro")
    file, new = mount / "file", mount / "new"
    for change in (
        lambda: file.open("r+"),
        lambda: os.open(file, os.O_RDONLY | os.O_TRUNC),
        lambda: os.truncate(file, 0),
        lambda: os.setxattr(file, "user.note", b""),
        lambda: os.removexattr(file, "user.note"),
        lambda: file.rename(new),
        lambda: new.hardlink_to(file),
        lambda: new.symlink_to(file),
        lambda: os.mkfifo(new),
        lambda: new.open("w"),
        new.mkdir,
        file.unlink,
        (mount / "folder").rmdir,
    ):
        with pytest.raises(OSError) as refusal:
            change()
        assert refusal.value.errno == errno.EROFS
    assert file.read_text() == "kept"


@pytest.mark.parametrize(
    ("path", "cause"), [("/dev/null", "not an open descriptor"), ("/dev/fuse", "not been mounted")]
)
def test_another_descriptor_is_refused(new_mount, path, cause):
    mount = new_mount()
    daemon = run_on(os.open(path, os.O_RDWR), mount.store)
    assert cause in daemon.communicate(timeout=DEADLINE)[1]
    assert (daemon.returncode, mount.store.exists()) == (1, False)
