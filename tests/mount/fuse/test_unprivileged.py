"""A user who is not root mounts, saves, uses history and unmounts."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from ..harness import machine
from ..harness.cli import BINARY, ckptfs_json
from ..harness.files import MIB, assert_holds, noise
from ..harness.waiting import DEADLINE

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


# A stand-in for FUSE 2's helper, which has to be told that it may hide files.
ONLY_FUSE_2 = """
mkdir bin
mount -t tmpfs -o mode=755 none bin
cp -p /usr/bin/fusermount3 bin/real
mount --bind /dev/null /usr/bin/fusermount3
cat >bin/fusermount <<'END'
#!/bin/sh
[ "$1" = -o ] || exec real "$@"
[ "$2" != "${2#nonempty,}" ] && exec real -o "${2#nonempty,}" -- "$4"
END
chmod +x bin/fusermount
PATH=$PWD/bin:$PATH
"""


@pytest.fixture
def home():
    machine.need_fuse()
    machine.need_mount_namespaces()
    machine.need_program("fusermount3")
    with tempfile.TemporaryDirectory() as name:  # The way to pytest's folder is closed to others.
        home = Path(name)
        shutil.copy(BINARY, home / "ckptfs")
        (home / "devices").mkdir()
        for file in ("old", "new"):
            (home / file).write_bytes(noise(2 * MIB, file))
        for path in (home, *home.iterdir()):
            os.chown(path, NOBODY, NOBODY)
        yield home


def run_as_the_user(home, script, first_as_root=""):
    command = ["unshare", "--mount", "--propagation=private", "sh", "-ec"]
    command += [first_as_root + AS_THE_USER, script]
    subprocess.run(command, cwd=home, check=True, timeout=DEADLINE)


def test_a_user_mounts_saves_restores_and_unmounts(home):
    run_as_the_user(home, A_DAYS_WORK)

    assert_holds(home / "out/run/model.bin", noise(2 * MIB, "old"))
    assert_holds(home / "out/copy/model.bin", noise(2 * MIB, "new"))
    status = (home / "store").stat()
    assert (status.st_uid, status.st_mode & 0o777) == (NOBODY, 0o700)
    assert ckptfs_json("check", home / "store", "--read-data")["ok"]


def test_fuse_2s_helper_is_enough(home):
    script = """
        mkdir mnt
        ./ckptfs doctor | grep 'bin/fusermount$'
        ./ckptfs mount 'a, store' mnt --buffer 64M
        cat old >mnt/model.bin
        ./ckptfs umount mnt
        ./ckptfs export 'a, store' model.bin out
    """
    run_as_the_user(home, script, ONLY_FUSE_2)
    assert_holds(home / "out", noise(2 * MIB, "old"))


# Unless root is allowed in, fusermount3 3.14 cannot see that the mount is dead.
@pytest.mark.parametrize(
    ("option", "signal"), [("rw", "TERM"), ("allow_root,auto_unmount", "KILL")]
)
def test_a_signal_leaves_no_mount_behind(home, option, signal):
    script = f"""
        mkdir mnt
        ./ckptfs mount store mnt --buffer 64M -o {option} --foreground &
        until ./ckptfs status mnt >/dev/null 2>&1; do sleep 0.05; done
        kill -{signal} $!
        wait $! || test {signal} = KILL
        while grep -q "$PWD/mnt" /proc/self/mounts; do sleep 0.05; done
    """
    allowed = "echo user_allow_other >fuse.conf; mount --bind fuse.conf /etc/fuse.conf"
    run_as_the_user(home, script, allowed)


def test_a_refusal_gives_the_helpers_reason(home):
    script = "./ckptfs mount store /usr/share --buffer 64M 2>&1 | grep 'no write access'"
    run_as_the_user(home, script)


def test_doctor_knows_of_apparmors_rules(home):
    ubuntu = """
        mount -t tmpfs -o mode=755 none /sys/module
        mkdir -p /sys/module/apparmor/parameters etc/apparmor.d
        echo Y >/sys/module/apparmor/parameters/enabled
        touch etc/apparmor.d/fusermount3
        mount -t overlay none -o ro,lowerdir=etc:/etc /etc
    """
    script = """
        ./ckptfs doctor | grep 'warning.*AppArmor'
        ./ckptfs mount store /usr/share --buffer 64M 2>&1 | grep 'umount "/usr/share/"'
    """
    run_as_the_user(home, script, ubuntu)


def test_run_does_without_a_mount_that_the_helper_could_not_remove(home):
    without_mtab = "mkdir etc; cp /etc/passwd /etc/group etc; mount --bind etc /etc"
    script = """
        ./ckptfs run store mnt -- cp old mnt/model.bin 2>said
        ./ckptfs export store model.bin out
    """
    run_as_the_user(home, script, without_mtab)
    assert "/etc/mtab" in (home / "said").read_text()
    assert_holds(home / "out", noise(2 * MIB, "old"))


def test_run_puts_a_read_only_directory_right(home):
    script = """
        run() { ./ckptfs run store "$1" --no-mount -- sh -c "cd $1; $2"; }
        run first 'mkdir done; cp ../old done/data; chmod a-w done'
        run second 'chmod u+w done; cp ../new done/data; chmod a-w done'
        run first true
    """
    run_as_the_user(home, script)
    assert_holds(home / "first/done/data", noise(2 * MIB, "new"))
    assert (home / "first/done").stat().st_mode & 0o200 == 0
