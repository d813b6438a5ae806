"""What a released version stored opens, whole, in this one."""

import json
import shutil
import subprocess

import pytest

from .fixtures.make_store import FOLDER, contents
from .harness.cli import ckptfs

ARCHIVES = ["format-1"]


@pytest.mark.parametrize("database", ["as it was", "from its backup"])
@pytest.mark.parametrize("name", ARCHIVES)
def test_an_old_store_is_whole_and_goes_on_working(new_mount, name, database):
    mount = new_mount()
    mount.store.mkdir()
    archive = FOLDER / f"{name}.tar.xz"
    subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", mount.store], check=True)
    manifest = json.loads((mount.store / "manifest.json").read_text())
    if database == "from its backup":
        shutil.rmtree(mount.store / "metadata")
        ckptfs("check", mount.store, "--repair")
    assert mount.run("check", "--read-data")["ok"]

    mount.mount()
    assert contents(mount.path, manifest["kept"]) == manifest["contents"]
    assert mount.run("du")["saved_bytes"]["deltas"] > 0
    ckptfs("restore", mount / "run", "kept")
    ckptfs("prune", mount.path, "--all")
    mount.run("gc")
    mount.remount()
    restored = contents(mount / "run", [])
    assert restored == contents(mount / "run/.ckptfs/snapshots/kept", [])
    assert len(restored) == 2
