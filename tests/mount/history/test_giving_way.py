"""History never crowds the disk."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

from ..harness.cli import ckptfs
from ..harness.files import MIB, assert_holds, fails_with, noise, opened
from ..harness.waiting import wait_until
from .versions import cut, plant, trash


def free_bytes(path):
    return shutil.disk_usage(path).free


def overwrite(run, step, data):
    (run / "last.safetensors").write_bytes(data)
    return run / "last.safetensors"


def overwrite_in_place(run, step, data):
    (run / "last.safetensors").touch()
    with open(run / "last.safetensors", "r+b") as file:
        file.write(data)
    return run / "last.safetensors"


def delete_first(run, step, data):
    shutil.rmtree(run / f"step-{step - 1}", ignore_errors=True)
    plant(run, {f"step-{step}/model.safetensors": data})
    return run / f"step-{step}/model.safetensors"


@pytest.mark.parametrize("save", [overwrite, overwrite_in_place, delete_first])
def test_a_job_that_fits_a_plain_disk_keeps_saving(disk, new_mount, save):
    size = free_bytes(disk.path) - 128 * MIB
    mount = new_mount(disk.path / "store")
    mount.mount()
    for step in range(4):
        data = safetensors.numpy.save({"w": np.frombuffer(noise(size, step), np.uint8)})
        path = save(mount.path, step, data)
    assert mount.status()["evictions"] > 0
    mount.remount()
    assert_holds(path, data)
    assert "so that a write can succeed" in (mount.store / "log").read_text()


def test_many_ranks_that_fit_a_plain_disk_keep_overwriting(disk, new_mount):
    ranks = 24
    size = (free_bytes(disk.path) - 128 * MIB) // ranks
    mount = new_mount(disk.path / "store")
    mount.mount()

    def save(step, rank):
        (mount / f"rank-{rank}.bin").write_bytes(noise(size, (step, rank)))

    with ThreadPoolExecutor(ranks) as pool:
        for step in range(3):
            list(pool.map(save, [step] * ranks, range(ranks)))
    assert_holds(mount / "rank-0.bin", noise(size, (2, 0)))


def test_saves_of_small_files_fit_too(disk, new_mount):
    count = 3000
    spare = free_bytes(disk.path) - 128 * MIB - 3 * count * 4096
    mount = new_mount(disk.path / "store")
    mount.mount()
    plant(mount.path, {"base": noise(spare)})
    for step in range(5):
        plant(mount.path, {f"step-{step}/{n}": noise(4096, (step, n)) for n in range(count)})
        shutil.rmtree(mount / f"step-{step - 2}", ignore_errors=True)
    assert_holds(mount / "step-3/7", noise(4096, (3, 7)))


def test_a_superseded_save_gives_way_to_another_program(disk, mount_on_disk):
    mount = mount_on_disk
    plant(mount.path, {"young": noise(10 * MIB, "young")})
    (mount / "young").unlink()
    for step in range(2):
        plant(mount.path, {"model.bin": noise(30 * MIB, step)})
    cut(mount.path)
    mount.sync()
    wait_until(lambda: not list(mount.store.glob("reserve.*")), "the buffer's space")
    with opened(disk.path / "other", os.O_WRONLY | os.O_CREAT) as file:
        os.posix_fallocate(file, 0, free_bytes(disk.path) - 10 * MIB)
    wait_until(lambda: free_bytes(disk.path) > 35 * MIB, "history to give way")
    assert (trash(mount.path), trash(mount.path, "superseded")) == (["young"], [])
    assert "evicting the superseded /model.bin" in (mount.store / "log").read_text()


def test_what_would_give_way_counts_as_free(mount_on_disk):
    before = free_bytes(mount_on_disk.path)
    plant(mount_on_disk.path, {"run/file": noise(40 * MIB)})
    mount_on_disk.sync()
    assert before - free_bytes(mount_on_disk.path) == pytest.approx(40 * MIB, abs=2 * MIB)
    shutil.rmtree(mount_on_disk / "run")
    wait_until(lambda: before - free_bytes(mount_on_disk.path) < 2 * MIB, "statfs")
    assert trash(mount_on_disk.path) == ["run"]


def test_a_maximum_size_holds_and_history_gives_way_to_it(new_mount):
    def taken():
        return sum(path.stat().st_blocks * 512 for path in mount.store.rglob("*"))

    mount, cap = new_mount(), 200 * MIB
    mount.mount("--max-size", "200M")
    assert shutil.disk_usage(mount.path).total == cap
    for name in "abcdef":
        plant(mount.path, {name: noise(40 * MIB, name)})
        (mount / name).unlink()
    assert trash(mount.path)[0] == "f"
    with fails_with(errno.ENOSPC), open(mount / "filler", "wb", buffering=0) as filler:
        for index in range(200):
            filler.write(noise(MIB, index))
    assert (mount / "filler").stat().st_size > cap - 110 * MIB
    mount.umount()
    assert taken() <= cap
    refused = ckptfs("mount", mount.store, mount.path, "--max-size", "5M", code=2)
    assert "at least" in refused.stderr
