"""Everything at once, through a buffer that is far too small."""

import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from safetensors.numpy import save

from ..harness.cli import ckptfs
from ..harness.files import assert_holds, assert_same
from .test_crash_order import assert_nothing_leaks

RANKS = 64
STEPS = int(os.environ.get("CKPTFS_CROWD_STEPS", "4"))


def shard(rank, step):
    weights, drift = np.random.default_rng(rank).standard_normal((2, 60_000), dtype=np.float32)
    return save({"weights": weights + drift * np.float32(step * 1e-3)})


def test_writers_readers_snapshots_and_gc_never_deadlock_or_leak(new_mount):
    mount = new_mount()
    mount.mount("--buffer", "8M")
    done = threading.Event()

    def path_of(rank, step):
        return mount / f"step-{step}-rank-{rank}.safetensors"

    def train(rank):
        for step in range(STEPS):
            path_of(rank, step).write_bytes(shard(rank, step))
            if step >= 2:
                assert_holds(path_of(rank, step - 2), shard(rank, step - 2))
                path_of(rank, step - 2).unlink()

    def until_done(action):
        for round_number in itertools.count():
            action(round_number)
            if done.is_set():
                return

    def snapshot_and_read(_):
        ckptfs("snapshot", "create", mount.path, "now")
        for path in list((mount / ".ckptfs/snapshots/now").iterdir())[:16]:
            _, step, _, rank = path.stem.split("-")
            if data := path.read_bytes():  # One that has not been closed yet is empty.
                assert_same(data, shard(int(rank), int(step)))
        ckptfs("snapshot", "delete", mount.path, "now")

    def collect(round_number):
        if round_number % 2:
            ckptfs("prune", mount.path, "--all")
        mount.run("gc")

    with ThreadPoolExecutor(RANKS + 2) as threads:
        chores = [threads.submit(until_done, chore) for chore in (snapshot_and_read, collect)]
        try:
            list(threads.map(train, range(RANKS)))
        finally:
            done.set()
        for chore in chores:
            chore.result()

    assert mount.run("du")["files"] == 2 * RANKS
    mount.run("gc")
    assert mount.run("du")["saved_bytes"]["deltas"] > 0
    mount.remount()
    for rank, step in itertools.product(range(RANKS), (STEPS - 2, STEPS - 1)):
        assert_holds(path_of(rank, step), shard(rank, step))
    assert_nothing_leaks(mount)
