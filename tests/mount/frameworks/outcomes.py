"""What the mount made of a job's saves."""

import os

from ..harness.cli import ckptfs_json


def states(directory):
    return {one["path"]: one["state"] for one in ckptfs_json("ls", directory)["checkpoints"]}


def auto_healed(mount):
    """What auto-heal has done since the store was last mounted."""
    os.listdir(mount.path)  # Opening anything waits for it.
    return [(one["action"], one["path"]) for one in mount.status()["auto_heal"]["actions"]]
