"""rsync, cp, tar, git, du and find give on a mount what they give beside it."""

import os
import stat
import subprocess

import pytest

from ..harness.files import MIB, noise, opened
from ..harness.waiting import DEADLINE
from ..history.versions import cut, plant

GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}


def shell(script, directory, *arguments):
    """Insists that it succeeds without a warning, and returns stdout."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script, "bash", *arguments],
        cwd=directory,
        env=inherited | GIT,
        capture_output=True,
        errors="surrogateescape",
        timeout=DEADLINE,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def describe(top):
    """All that an archive keeps."""

    def one(path):
        status = path.lstat()
        kept = [status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns]
        if stat.S_ISREG(status.st_mode):
            kept += [status.st_nlink, hash(path.read_bytes())]
        return [*kept, os.readlink(path)] if path.is_symlink() else kept

    return {str(path.relative_to(top)): one(path) for path in [top, *top.rglob("*")]}


@pytest.fixture
def source(tmp_path):
    top = tmp_path / "source"
    plant(top, {f"step-{step}/model.bin": noise(MIB + step, step) for step in (1, 2)})
    plant(top, {f"code/{index}.py": b"pass\n" * index for index in range(30)})
    plant(top, {"read-only/a b\udcff": b"odd", "train.sh": b"#!/bin/sh\n"})
    with opened(top / "sparse", os.O_WRONLY | os.O_CREAT) as file:
        os.pwrite(file, b"end", 4 * MIB)
    (top / "empty").mkdir()
    (top / "last").symlink_to("step-2")
    (top / "dangling").symlink_to("nowhere")
    os.link(top / "step-1/model.bin", top / "best.bin")
    os.mkfifo(top / "fifo")
    for name, mode in {"train.sh": 0o750, "read-only/a b\udcff": 0o400, "read-only": 0o555}.items():
        (top / name).chmod(mode)
    for index, path in enumerate([top, *top.rglob("*")]):
        os.utime(path, ns=(0, 1_600_000_000_123_456_789 + index), follow_symlinks=False)
    return top


COPIERS = {
    "rsync": 'rsync -aH "$1/" "$2"',
    "cp": 'cp -a "$1" "$2"',
    "tar": 'mkdir "$2"; tar -C "$1" --format=posix -cS . | tar -C "$2" -xp',
}


@pytest.mark.parametrize("tool", COPIERS)
def test_a_copy_in_within_and_out_loses_nothing(mount, source, tmp_path, tool):
    shell(COPIERS[tool], tmp_path, source, mount / "in")
    shell(COPIERS[tool], tmp_path, mount / "in", mount / "within")
    mount.remount()
    shell(COPIERS[tool], tmp_path, mount / "within", tmp_path / "out")
    shell(COPIERS[tool], tmp_path, mount / ".ckptfs/versions/latest/in", tmp_path / "of-history")
    for copy in (mount / "in", mount / "within", tmp_path / "out"):
        assert describe(copy) == describe(source)
    shell('diff -r --no-dereference -x fifo "$1" of-history', tmp_path, source)


@pytest.mark.parametrize("options", ["", "--inplace --no-whole-file", "--sparse --checksum"])
def test_rsync_sends_only_what_changed(mount, source, options):
    rsync = f'rsync -aH --delete --out-format=%n {options} ./ "$1"'
    shell(rsync, source, mount / "copy")
    mount.remount()
    assert shell(rsync, source, mount / "copy") == ""
    with opened(source / "step-2/model.bin", os.O_WRONLY) as file:
        os.pwrite(file, b"changed", 5000)
    (source / "code/7.py").unlink()
    os.utime(source / "code", (0, 1_700_000_000))  # rsync compares whole seconds.
    sent = shell(rsync, source, mount / "copy").splitlines()
    assert sorted(sent) == ["code/", "deleting code/7.py", "step-2/model.bin"]
    mount.remount()
    assert describe(mount / "copy") == describe(source)


def test_find_and_du_see_the_files_and_no_history(folder, source):
    shell('cp -a "$1" copy', folder, source)
    cut(folder)
    for script in [
        r"find . -printf '%p %y %m %T@ %l\n' | sort",
        r"find . ! -type d -printf '%p %s %n\n' | sort",
        "find . -empty -o -samefile best.bin -o -xtype l | sort",
        "find -L . -name model.bin | sort",
        "du --inodes --count-links . | sort",
        "du -cb best.bin step-*/* sparse",
    ]:
        assert shell(script, folder / "copy") == shell(script, source), script
    used = int(shell("du -sB1 .", folder).split()[0])
    assert 2 * MIB < used < 2.2 * MIB, "a hole takes nothing, and a hard link counts once"
    shell("chmod -R u+w copy; find copy -delete", folder)
    assert os.listdir(folder) == []


def test_git(mount, source, tmp_path):
    first = """
        cp -a "$1" work; cd work
        git init -q -b main; git add .; git commit -qm first
        git switch -qc side; echo side >>code/1.py; git mv step-1 step-3; git commit -qam side
        git switch -q main; echo main >>code/2.py; git commit -qam main
        git merge -q --no-edit side; git gc -q; git clone -q . ../clone
        git rev-parse HEAD^{tree}
    """
    assert shell(first, mount.path, source) == shell(first, tmp_path, source)
    mount.remount()
    for name in ("work", "clone"):
        # diff-files trusts the index's inode numbers and times, and so notices if they moved.
        assert (
            shell("git diff-files; git status --porcelain; git fsck --strict", mount / name) == ""
        )
    shell("git checkout -q HEAD~2", mount / "work")
    shell('diff -r --no-dereference -x .git -x fifo "$1" .', mount / "work", source)
