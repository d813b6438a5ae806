"""What was removed can be listed and brought back."""

import os
import shutil
import subprocess

import pytest

from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.files import MIB, noise
from ..harness.waiting import DEADLINE
from .versions import cut, let_settle, plant, trash, tree

FILES = {
    "args.yaml": b"lr: 1e-4",
    "empty": b"",
    "tokenizer/vocab.txt": b"a",
    "step-1/model.bin": noise(MIB, 1),
    "step-2/model.bin": noise(MIB, 2),
}


def described(directory):
    def describe(path):
        status = path.lstat()
        return status.st_mode, status.st_mtime_ns, status.st_nlink

    return {path: describe(path) for path in [directory, *directory.rglob("*")]}, tree(directory)


@pytest.mark.parametrize("settled", [False, True], ids=["fresh", "settled"])
@pytest.mark.parametrize(
    "command",
    ["rm -rf run", "find run -type f -delete; rm -r run", "mv run run.x; mv run.x run; rm -r run"],
)
def test_a_removed_run_comes_back_as_it_was(run, command, settled):
    plant(run, FILES)
    (run / "latest").symlink_to("step-2")
    (run / "best.bin").hardlink_to(run / "step-1/model.bin")
    (run / "no files").mkdir(0o700)
    before = described(run)
    if settled:
        cut(run.parent)
    subprocess.run(command, shell=True, check=True, cwd=run.parent)
    [listed] = ckptfs_json("trash", run.parent)["removed"]
    assert (listed["path"], listed["files"]) == ("run", 7)
    assert listed["bytes"] == sum(map(len, FILES.values())) + MIB
    assert tree(run.parents[1] / listed["location"]) == before[1]

    assert "would bring back 7 files" in ckptfs("undelete", run, "--dry-run").stdout
    assert not run.exists()
    ckptfs("undelete", run)
    assert described(run) == before
    assert trash(run.parent) == []


def test_a_settled_file_of_any_size_is_kept_and_a_scratch_file_is_not(run):
    plant(run, {"deep/tiny": b"x", "empty": b""})
    cut(run)
    plant(run, {"scratch": b"x"})
    for name in ("deep/tiny", "empty", "scratch"):
        (run / name).unlink()
    assert trash(run) == ["empty", "deep/tiny"]
    assert trash(run / "deep") == ["tiny"]
    assert "no such" in ckptfs("trash", run / "typo", code=1).stderr


def test_the_newest_of_a_name_comes_back_and_replaces_nothing(run):
    for data in (b"first", b"second"):
        plant(run, {"out/file": data})
        cut(run)
        shutil.rmtree(run / "out")
    plant(run, {"out/file": b"third"})
    assert trash(run) == ["out", "out"]
    assert "--to" in ckptfs("undelete", run / "out", code=1).stderr
    assert "exists" in ckptfs("undelete", run / "out", "--to", run / "out", code=1).stderr
    for name in "ab":
        ckptfs("undelete", run / "out", "--to", run / name)
    assert [(run / name / "file").read_bytes() for name in ("out", "a", "b")] == [
        b"third",
        b"second",
        b"first",
    ]
    assert "nothing" in ckptfs("undelete", run / "never", code=1).stderr


def test_one_file_comes_out_of_a_removed_directory(run):
    plant(run, FILES)
    shutil.rmtree(run)
    ckptfs("undelete", run / "step-2/model.bin")
    assert tree(run) == {"step-2": None, "step-2/model.bin": FILES["step-2/model.bin"]}
    assert trash(run.parent) == ["run"]
    ckptfs("undelete", run)
    assert {name: data for name, data in tree(run).items() if data is not None} == FILES


def test_an_emptied_directory_gets_back_its_last_sweep(run):
    plant(run, FILES | {"earlier": b"earlier", "again": b"old"})
    cut(run)
    (run / "earlier").unlink()
    let_settle(run.parent)
    subprocess.run("rm -rf ./*", shell=True, check=True, cwd=run)
    (run / "again").write_bytes(b"new")
    assert "other removals" in ckptfs("undelete", run).stderr
    assert {name: data for name, data in tree(run).items() if data is not None} == FILES | {
        "again": b"new"
    }


def test_names_stay_text(run):
    name = os.fsdecode(b"a \x1b[31m\n\xff")
    plant(run, {name: noise(MIB)})
    (run / name).unlink()
    assert "\x1b" not in ckptfs("trash", run).stdout
    ckptfs("undelete", run / name)
    assert os.listdir(run) == [name]


def test_a_later_removal_inside_does_not_stand_in_for_the_directory(run):
    plant(run, {"out/file": noise(MIB)})
    shutil.rmtree(run / "out")
    plant(run, {"out/other": noise(MIB, 1), "out/new": b"new"})
    (run / "out/other").unlink()
    ckptfs("undelete", run / "out", "--to", run / "old")
    assert os.listdir(run / "old") == ["file"]


def test_a_directory_comes_back_with_its_policy_and_its_permissions(run):
    plant(run, {"out/file": noise(MIB)})
    (run / "out").chmod(0o700)
    ckptfs("policy", run / "out", "--keep-every", "500")
    shutil.rmtree(run / "out")
    (run / "out").mkdir(0o755)
    assert "--to" in ckptfs("undelete", run / "out", code=1).stderr
    (run / "out").chmod(0o700)
    ckptfs("undelete", run / "out")
    assert ckptfs_json("policy", run / "out")["set_here"] == {"keep_every": 500}
    (run / "out/file").unlink()
    ckptfs("undelete", run / "out", "--to", run / "copy")
    assert (run / "copy").stat().st_mode & 0o777 == 0o700


def test_a_long_trash_is_listed_whole_under_the_hidden_directory(run):
    names = [f"file-{index}" for index in range(400)]
    plant(run, dict.fromkeys(names, b"x"))
    cut(run)
    for name in names:
        (run / name).unlink()
    listed = os.listdir(run / ".ckptfs/removed")
    assert sorted(name.split("-", 1)[1] for name in listed) == sorted(names)
    ckptfs("clone", run / ".ckptfs/removed" / listed[0], run / "copy")
    assert (run / "copy").read_bytes() == b"x"


def test_a_removed_working_directory_gets_a_message(run):
    script = 'rmdir "$PWD"; "$0" undelete file'
    done = subprocess.run(
        ["sh", "-c", script, BINARY], cwd=run, capture_output=True, text=True, timeout=DEADLINE
    )
    assert "give a full path" in done.stderr
