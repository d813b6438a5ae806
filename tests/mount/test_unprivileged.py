"""A user who is not root mounts, saves, uses history and unmounts."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .harness import machine
from .harness.cli import BINARY, ckptfs_json
from .harness.files import MIB, assert_holds, noise
from .harness.waiting import DEADLINE

NOBODY = 65534  # fusermount3 refuses a user who has no name.

# /dev/fuse may be closed to users. This one is open, and only the new mount namespace sees it.
AS_THE_USER = f"""
mount -t tmpfs -o mode=755 tmpfs devices
mknod -m 666 devices/fuse c 10 229
mount --bind devices/fuse /dev/fuse
exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups sh -exc "$0"
"""

A_DAYS_WORK = """
mkdir mnt
./ckptfs mount store mnt --buffer 64M
trap 'fusermount3 -uzq mnt || true' EXIT
mkdir mnt/run
cat old > mnt/run/model.bin
./ckptfs snapshot create mnt/run kept
cat new > mnt/run/model.bin
cmp old mnt/run/.ckptfs/snapshots/kept/model.bin

sh -c 'exec > mnt/run/model.bin; printf "\\0torn"; kill -9 $$' || true
cmp new mnt/run/model.bin

./ckptfs diff mnt/run kept | grep model.bin
./ckptfs clone mnt/run mnt/copy
./ckptfs restore mnt/run kept
./ckptfs prune mnt --all
for command in status sync du gc check; do ./ckptfs $command mnt; done
./ckptfs umount mnt
test -z "$(ls mnt)"
./ckptfs export store / out
"""


def test_a_user_mounts_saves_restores_and_unmounts():
    machine.need_fuse()
    machine.need_mount_namespaces()
    with tempfile.TemporaryDirectory() as name:  # The way to pytest's folder is closed to others.
        home = Path(name)
        shutil.copy(BINARY, home / "ckptfs")
        (home / "devices").mkdir()
        for file in ("old", "new"):
            (home / file).write_bytes(noise(2 * MIB, file))
        for path in (home, *home.iterdir()):
            os.chown(path, NOBODY, NOBODY)
        command = ["unshare", "--mount", "--propagation=private", "sh", "-ec", AS_THE_USER]
        subprocess.run([*command, A_DAYS_WORK], cwd=home, check=True, timeout=DEADLINE)

        assert_holds(home / "out/run/model.bin", noise(2 * MIB, "old"))
        assert_holds(home / "out/copy/model.bin", noise(2 * MIB, "new"))
        status = (home / "store").stat()
        assert (status.st_uid, status.st_mode & 0o777) == (NOBODY, 0o700)
        assert ckptfs_json("check", home / "store", "--read-data")["ok"]
