"""Makes, lists and reads versions."""

import os

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.waiting import wait_until


def versions(directory):
    return ckptfs_json("versions", directory)["versions"]


def numbers(directory):
    """Oldest first."""
    names = os.listdir(directory / ".ckptfs/versions")
    return sorted(int(name) for name in names if name != "latest")


def trash(directory, kind="removed"):
    """The paths, newest first."""
    return [one["path"] for one in ckptfs_json("trash", directory)[kind]]


def version(directory, number="latest"):
    return directory / ".ckptfs/versions" / str(number)


def snapshot(directory, name):
    ckptfs("snapshot", "create", directory, name)
    return directory / ".ckptfs/snapshots" / name


def cut(directory):
    """Cuts a version without waiting for the directory to settle. Returns the newest's number."""
    snapshot(directory, "cut")
    ckptfs("snapshot", "delete", directory, "cut")
    return max(numbers(directory), default=None)


def cut_series(directory, count):
    """Versions that differ in one small file."""
    for step in range(count):
        (directory / "step").write_text(str(step))
        cut(directory)


def let_settle(parent):
    """Returns once all that was changed before the call has had its time to settle."""
    witness = parent / "witness"
    witness.mkdir()
    (witness / "file").write_text("changed last")
    wait_until(lambda: numbers(witness), "a version of the witness")


def tree(directory):
    """The bytes of each file, the target of each link, and None for each directory."""

    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return None if path.is_dir() else path.read_bytes()

    found = {}
    for parent, directories, files in os.walk(directory):
        for name in directories + files:
            path = directory / parent / name
            found[str(path.relative_to(directory))] = describe(path)
    return found


def plant(directory, files):
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)


def changes(result):
    return {change["path"]: change["change"] for change in result["changes"]}
