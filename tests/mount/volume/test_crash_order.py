"""After a crash the tree is as it was at one earlier moment."""

import os
import random

import pytest

from ..harness.mount import forget_everything
from ..harness.rotation import Rotation, observe
from ..harness.waiting import DEADLINE, wait_until

# How the writer asks for durability: the mount's options, and the writer's.
HABITS = {
    "never": ((), {}),
    "fsync": ((), {"fsync_every": 3}),
    "close": (("--durability", "close"), {"close_is_durable": True}),
}


def runs(first_seed, quick_count):
    """tools/soak asks for more."""
    first = first_seed + int(os.environ.get("CKPTFS_SEED", "0"))
    seeds = range(first, first + int(os.environ.get("CKPTFS_REAL_CRASHES", quick_count)))
    return [*(("never", seed) for seed in seeds), ("fsync", first), ("close", first)]


def crash_while_rotating(mount, habit, seed, crash, recover):
    options, arguments = HABITS[habit]
    if options:
        mount.remount(*options)
    writer = Rotation(mount.path, **arguments)
    # Without fsync, late enough for packs to have filled, so that there is something to keep.
    earliest, latest = (150, 400) if habit == "never" else (40, 150)
    moment = random.Random(f"{habit} {seed}").randrange(earliest, latest)
    writer.start()
    try:
        wait_until(lambda: len(writer.states) > moment or not writer.is_alive(), "the writer")
        assert writer.is_alive(), writer.error
        acknowledged = writer.acknowledged
        crash()
    finally:
        writer.stop.set()
        writer.join(DEADLINE)
    recover()

    tree = observe(mount.path, mount.run("check", "--read-data")["interrupted"])
    assert tree in writer.states, f"the tree never looked like this: {tree}"
    assert tree in writer.states[acknowledged:], "what was acknowledged as durable is lost"
    assert_nothing_leaks(mount)


def assert_nothing_leaks(mount):
    mount.run("gc", "--drop-kept")  # A crash may leave whole packs, which are set aside.
    recorded = mount.run("du")["store"]
    assert (len(mount.packs()), mount.pack_bytes()) == (recorded["packs"], recorded["pack_bytes"])
    forget_everything(mount)
    assert mount.packs() == {}


@pytest.mark.parametrize(("habit", "seed"), runs(0, 4))
def test_killed_daemon(mount, habit, seed):
    crash_while_rotating(mount, habit, seed, mount.kill, mount.remount)


@pytest.mark.parametrize(("habit", "seed"), runs(1000, 2))
def test_power_cut(disk, mount_on_disk, habit, seed):
    mount = mount_on_disk

    def crash():
        disk.cut_power()
        mount.kill()

    def recover():
        mount.umount()
        disk.reboot()
        mount.mount()

    crash_while_rotating(mount, habit, seed, crash, recover)
