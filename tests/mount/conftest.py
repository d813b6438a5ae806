import contextlib
import os
import shutil

import pytest

from .harness import machine
from .harness.cli import BINARY
from .harness.files import MIB, new_directory
from .harness.loop_disk import LoopDisk
from .harness.mount import Mount


@pytest.fixture(scope="session", autouse=True)
def _binary():
    if not os.access(BINARY, os.X_OK):
        pytest.exit(f"there is no {BINARY}: build it, or name it in CKPTFS", returncode=1)


@pytest.fixture
def cleanup():
    """One stack for all, so that a mount always goes before the disk under it."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_mount(tmp_path, cleanup):
    """Makes a Mount, not yet mounted, from paths relative to the test's folder."""
    machine.need_fuse()

    def make(store="store", path="mnt"):
        (tmp_path / path).mkdir(exist_ok=True)
        # pytest keeps the folders of its last runs, and the stores add up to gigabytes.
        cleanup.callback(shutil.rmtree, tmp_path / store, ignore_errors=True)
        return cleanup.enter_context(Mount(tmp_path / store, tmp_path / path))

    return make


@pytest.fixture
def mount(new_mount):
    """A new store, mounted."""
    mount = new_mount()
    mount.mount()
    return mount


@pytest.fixture(scope="module")
def _shared_mount(tmp_path_factory):
    machine.need_fuse()
    folder = tmp_path_factory.mktemp("shared")
    (folder / "mnt").mkdir()
    with Mount(folder / "store", folder / "mnt") as mount:
        mount.mount(*(["-o", "allow_other"] if os.geteuid() == 0 else []))
        yield mount
    shutil.rmtree(mount.store)


@pytest.fixture
def folder(_shared_mount):
    """An empty directory in a mount that a module shares, for tests that never remount."""
    path = new_directory(_shared_mount.path)
    path.chmod(0o755)
    return path


@pytest.fixture
def disk(tmp_path, cleanup):
    machine.need_loop_devices()
    return cleanup.enter_context(LoopDisk(tmp_path, 256 * MIB))


@pytest.fixture
def mount_on_disk(disk, tmp_path, cleanup):
    """A new store on `disk`, mounted."""
    machine.need_fuse()
    (tmp_path / "mnt").mkdir()
    mount = cleanup.enter_context(Mount(disk.path / "store", tmp_path / "mnt"))
    mount.mount()
    return mount


@pytest.fixture
def key_file(tmp_path):
    (tmp_path / "key").write_bytes(os.urandom(32))
    return tmp_path / "key"


@pytest.fixture
def root():
    machine.need_root()
