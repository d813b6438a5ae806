"""Which versions stay."""

import errno
import itertools

import pytest
import torch

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, assert_same, fails_with, noise
from ..harness.waiting import wait_until
from .versions import cut, cut_series, numbers, plant, snapshot, tree, version
from .writers import run_writer, save_old, torn_files

NOTHING = ("--keep-last", "0", "--keep-within", "0s")


def policy(directory, *options):
    result = ckptfs_json("policy", directory, *options, "--force")
    return result["keep_last"], result["keep_within_seconds"], result["max_age_seconds"]


def test_a_policy_is_inherited_field_by_field(run):
    inner = run / "a/b"
    inner.mkdir(parents=True)
    week = 7 * 86400
    assert policy(inner) == (4, 3600, week)
    policy(run, "--keep-last", "2", "--keep-within", "2h")
    assert policy(inner, "--keep-last", "7") == (7, 7200, week)
    assert ckptfs_json("policy", inner)["set_here"] == {"keep_last": 7}
    assert policy(run / "a") == (2, 7200, week)
    assert policy(run.parent) == (4, 3600, week)

    assert policy(inner, "--inherit", "--dry-run") == (2, 7200, week)
    assert policy(inner) == (7, 7200, week)
    assert policy(inner, "--inherit", "--max-age", "1d") == (2, 7200, 86400)
    inner.rename(run.parent / "moved")
    assert policy(run.parent / "moved") == (4, 3600, 86400)


def test_values_are_understood_as_people_type_them(run):
    assert policy(run, "--max-age", "1y", "--keep-within", "2 hrs") == (4, 7200, 365 * 86400)
    assert policy(run, "--max-age", "6mo")[2] == 180 * 86400
    assert "never" in ckptfs("policy", run, "--max-age", "never", "--keep-every", "5").stdout
    assert ckptfs_json("policy", run, "--auto-heal", "ON", "--keep-every", "off")["keep_every"] == 0
    assert "ambiguous" in ckptfs("policy", run, "--max-age", "6M", code=2).stderr


def test_an_age_that_is_set_outlasts_the_default_limit(run):
    assert ckptfs_json("policy", run, "--keep-within", "30d")["max_age_seconds"] == 30 * 86400


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--keep-within", "30d", "--max-age", "1d"], "longer than max-age"),
        (["--keep-last", "3", "--max-age", "0"], "keeps nothing"),
        (["--max-age", "0"], "drop 3"),
        (["--keep-last", "1", "--keep-within", "0"], "drop 2"),
    ],
)
def test_a_contradiction_or_a_loss_needs_force(run, options, words):
    cut_series(run, 3)
    refusal = ckptfs("policy", run.parent, *options, code=1).stderr
    assert "--force" in refusal
    assert words in ckptfs("policy", run, *options, code=1).stderr
    ckptfs("policy", run, *options, "--dry-run")
    assert ckptfs_json("policy", run)["set_here"] == {}
    assert ckptfs_json("policy", run, *options, "--force")["set_here"] != {}


def test_young_versions_stay_beyond_the_count(run):
    cut_series(run, 6)
    assert ckptfs_json("prune", run)["dropped_count"] == 0
    assert numbers(run) == [1, 2, 3, 4, 5, 6]


def test_keep_last_applies_by_itself(run):
    policy(run, "--keep-last", "2", "--keep-within", "0s")
    cut_series(run, 5)
    wait_until(lambda: numbers(run) == [4, 5], "the older versions to go")


def test_age_ends_versions_and_torn_files_but_no_snapshot(run):
    within, aged = run / "within", run / "aged"
    for directory in (within, aged):
        directory.mkdir()
    policy(within, "--keep-last", "1", "--keep-within", "1s")
    policy(aged, "--max-age", "1s")
    run_writer("os.write(overwrite(), TORN); die()", save_old(aged / "model.bin"))
    for directory in (within, aged):
        cut_series(directory, 3)
    kept = snapshot(aged, "kept")
    wait_until(lambda: numbers(within) == [3], "keep-within to pass")
    wait_until(lambda: numbers(aged) == torn_files(aged) == [], "max-age to pass")
    assert tree(kept) == tree(aged)


def test_what_keeps_nothing_is_only_in_snapshots(run):
    (run / "deep/cache").mkdir(parents=True)
    assert ckptfs_json("policy", run / "deep/cache", *NOTHING)["keeps_nothing"]
    plant(run, {"file": b"data", "deep/cache/large": noise(MIB), "deep/cache/gone": noise(MIB, 1)})
    (run / "deep/cache/gone").unlink()
    kept = snapshot(run, "kept")
    assert tree(kept) == tree(run)
    assert numbers(run / "deep/cache") == []
    assert tree(version(run)) == {"file": b"data", "deep": None}

    # Being absent from a version is then no reason for a restore to remove it.
    (run / "file").unlink()
    ckptfs("restore", run, "1")
    assert tree(run) == tree(kept)


def test_prune_all_takes_versions_in_and_below_and_nothing_else(run):
    plant(run, {"inner/file": b"data"})
    cut_series(run, 2)
    kept, above = snapshot(run, "kept"), cut(run.parent)

    planned = ckptfs_json("prune", run, "--all", "--dry-run")
    assert "would drop 3 versions" in ckptfs("prune", run, "--all", "--dry-run").stdout
    assert (numbers(run), numbers(run / "inner")) == ([1, 2], [1])
    for result in (planned, ckptfs_json("prune", run, "--all")):
        dropped = sorted((listed["path"], listed["name"]) for listed in result["dropped"])
        assert dropped == [("", "1"), ("", "2"), ("inner", "1")]
    assert numbers(run) == numbers(run / "inner") == []
    assert not version(run).is_symlink()
    assert tree(kept) == tree(run) == tree(version(run.parent, above) / "run")

    (run / "step").write_text("numbers are never used again")
    assert cut(run) == 3


def test_an_open_file_outlives_its_version(mount):
    plant(mount.path, {"file": noise(3 * MIB)})
    mount.remount()
    with open(version(mount.path) / "file", "rb") as reader:
        (mount / "file").unlink()
        ckptfs("prune", mount.path, "--all")
        mount.run("gc")
        assert_same(reader.read(), noise(3 * MIB))


def test_a_low_disk_evicts_the_oldest_versions_and_no_snapshot(mount_on_disk):
    run, size, saves = mount_on_disk / "run", 24 * MIB, 14
    policy(mount_on_disk.path, "--keep-last", "100")
    for step in range(1, saves + 1):
        plant(run, {"model.bin": noise(size, step)})
        if step == 1:
            kept = snapshot(run, "first")
        assert cut(run) == step
    left = numbers(run)[1:]  # The first frees nothing, since the snapshot has its file.
    assert 2 < left[0] < saves
    assert left == list(range(left[0], saves + 1))
    assert mount_on_disk.status()["errors"] == []
    mount_on_disk.remount()
    assert_holds(kept / "model.bin", noise(size, 1))
    assert_holds(version(run, left[0]) / "model.bin", noise(size, left[0]))


@pytest.fixture
def torn_checkpoint(tmp_path):
    """As Ctrl-C leaves it."""
    torch.save({"w": torch.randn(400_000)}, tmp_path / "model.pt")
    return (tmp_path / "model.pt").read_bytes()[:1_200_000]


def test_failed_saves_never_push_out_the_last_good_checkpoint(run, torn_checkpoint):
    good = torch.randn(400_000)
    policy(run, "--keep-last", "2", "--keep-within", "0s")
    torch.save({"w": good}, run / "model.pt")
    number = cut(run)
    for attempt in range(5):
        (run / "model.pt").write_bytes(torn_checkpoint[: -attempt - 1])
        cut(run)
    ckptfs("prune", run)
    assert numbers(run) == [number, number + 4, number + 5]

    policy(run, "--max-age", "1s")
    wait_until(lambda: ckptfs("prune", run) and numbers(run) == [number], "max-age to pass")
    assert torch.equal(torch.load(version(run, number) / "model.pt")["w"], good)

    torch.save({"w": good + 1}, run / "model.pt")
    cut(run)
    ckptfs("prune", run)
    assert number not in numbers(run)


def test_a_full_disk_does_not_push_it_out_either(mount_on_disk, torn_checkpoint):
    run, good = mount_on_disk / "run", torch.randn(400_000)
    run.mkdir()
    torch.save({"w": good}, run / "model.pt")
    number = cut(run)
    (run / "model.pt").write_bytes(torn_checkpoint)
    cut(run)
    with fails_with(errno.ENOSPC), open(mount_on_disk / "filler", "wb", buffering=0) as filler:
        for index in itertools.count():
            filler.write(noise(4 * MIB, index))
    assert torch.equal(torch.load(version(run, number) / "model.pt")["w"], good)
