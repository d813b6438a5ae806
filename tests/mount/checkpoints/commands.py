"""The commands under test, and a way to see what they did to a tree."""

import os
import uuid
import zlib
from pathlib import Path

from ..harness.cli import ckptfs, ckptfs_json


def latest(directory):
    return str(Path(ckptfs_json("latest", directory)["path"]).relative_to(directory))


def assert_none_is_complete(directory):
    assert ckptfs("latest", directory, code=4).stdout == ""


def assert_there_is_none(directory):
    assert ckptfs("latest", directory, code=3).stdout == ""


def states(directory):
    return {one["path"]: one["state"] for one in ckptfs_json("ls", directory)["checkpoints"]}


def heal(directory, *options):
    return ckptfs_json("heal", directory, *options)


def changes(healed):
    return [(one["action"], one["path"]) for one in healed["actions"] if one["action"] != "left"]


def turn_off_auto_heal(directory):
    ckptfs("policy", directory, "--auto-heal", "off")


def cut_version(directory):
    """Saves waiting for the directory to settle."""
    ckptfs("snapshot", "create", directory, uuid.uuid4().hex)


def tree(directory):
    """Every name below the directory, with a short form of what it holds."""

    def describe(path):
        if path.is_symlink():
            return f"-> {os.readlink(path)}"
        if path.is_dir():
            return "a directory"
        data = path.read_bytes()
        return data if len(data) < 60 else f"{len(data)} bytes, CRC {zlib.crc32(data):08x}"

    return {str(path.relative_to(directory)): describe(path) for path in directory.rglob("*")}
