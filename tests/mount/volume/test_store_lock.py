"""On a network filesystem, another machine does not see a lock on the store's directory."""

import fcntl
import socket
import threading

import pytest

from ..harness.cli import ckptfs

THEIRS = "process 7 has it mounted on /mnt, on the host node-9"


@pytest.fixture
def mount(new_mount):
    mount = new_mount()
    ckptfs("init", mount.store)
    return mount


def test_a_mount_holds_a_lock_on_a_file_and_names_its_host(mount):
    mount.mount()
    with open(mount.store / "lock", "r+") as lock, pytest.raises(BlockingIOError):
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert f"on the host {socket.gethostname()}" in (mount.store / "state").read_text()


def test_another_machines_lock_is_honoured(mount):
    (mount.store / "state").write_text(THEIRS)
    with open(mount.store / "lock", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert THEIRS in ckptfs("mount", mount.store, mount.path, code=1).stderr


def test_where_no_lock_reaches_other_machines_the_heartbeat_does(mount):
    (mount.store / "state").write_text(THEIRS)
    dead = threading.Event()

    def beat():
        with open(mount.store / "lock", "r+b", buffering=0) as lock:
            for count in range(1000):
                lock.seek(0)
                lock.write(b"their-host their-boot 7 %d" % count)
                if dead.wait(0.1):
                    return

    thread = threading.Thread(target=beat)
    thread.start()
    try:
        assert THEIRS in ckptfs("mount", mount.store, mount.path, code=1).stderr
    finally:
        dead.set()
        thread.join()
    mount.mount()
