"""What a plain directory gets before its job starts, and what becomes of what it held."""

import json
import os
import shutil
import time

import pytest

from ..harness import machine
from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB
from .jobs import Job, files_in, files_of, states, step, stored_files, write


def fill(start, *numbers, run=""):
    job = start("first")
    for number in numbers:
        job.save(number, *[run + path for path in step(number)])
    job.end()
    return job.directory


def test_only_the_newest_of_each_run_is_fetched_and_the_rest_stays(start, store, out):
    first = fill(start, 1, 2, run="a/")
    write(first, 1, "b/step-1.pt", "b/step-2.pt", "b/config.json", "a/step-1/eval.log")
    for name in "data.dat", "long.log":
        (first / name).write_bytes(b"line\0" * (4 * MIB))
    start("first").end()
    everything = stored_files(store)

    job = start()
    wanted = {*[f"a/{path}" for path in step(2)], "b/step-2.pt", "b/config.json", "long.log"}
    assert files_in(out) == {path: everything[path] for path in wanted}
    assert not (out / "a/step-1").exists()
    shutil.rmtree(out / "a")
    assert "left in the store: 2 other checkpoints, and data.dat" in job.end()
    assert set(everything) - set(stored_files(store)) == {f"a/{path}" for path in step(2)}


def test_the_best_checkpoint_that_a_trainers_state_names_is_fetched(start, out):
    first = fill(start, 1, 2, 3)
    job = start("first")
    write(first, 4, *step(4))
    state = {"best_model_checkpoint": "/another/machine/step-2"}
    (first / "step-4/trainer_state.json").write_text(json.dumps(state))
    job.end()
    assert start().latest == "step-4"
    assert sorted(path.name for path in out.iterdir()) == ["step-2", "step-4"]


def test_what_the_directory_held_is_taken_in_and_stays(start, store, out):
    write(out, 1, *step(1), "notes.txt")
    write(out, 2, step(2)[0])
    (out / step(2)[1]).write_bytes(files_of(2, *step(2))[step(2)[1]][:3000])
    before = files_in(out)
    job = start()
    assert job.latest == "step-1"
    job.end()
    assert files_in(out) == before
    assert states(store) == {"step-1": "complete", "step-2": "doubtful"}


def test_a_mount_shows_what_the_directory_held_once(store, out, cleanup):
    machine.need_fuse()
    write(out, 1, *step(1), "notes.txt")
    before = files_in(out)
    job = cleanup.enter_context(Job(store, out))
    assert job.latest == "step-1" and files_in(out) == before
    (out / "notes.txt").unlink()
    job.end()
    job = cleanup.enter_context(Job(store, out))
    assert not (out / "notes.txt").exists()
    job.end()
    assert files_in(out) == before


def test_an_older_file_is_set_aside_and_a_newer_one_wins(start, store, out):
    write(out, "old", "last.pt")
    job = start("first")
    job.save("stored", "last.pt")
    write(job.directory, "stored", "config.json")
    job.end()
    time.sleep(0.05)
    write(out, "edited", "config.json")
    start().end()
    current = files_of("stored", "last.pt") | files_of("edited", "config.json")
    assert stored_files(store) == current
    assert files_in(out) == current | {
        ".ckptfs/set-aside/1/last.pt": files_of("old", "last.pt")["last.pt"]
    }


def test_a_save_that_a_lost_machine_had_finished_is_not_lost(start, out):
    job = start()
    job.save(1, *step(1))
    job.kill()
    write(out, 2, *step(2))
    write(out, 3, step(3)[0])
    assert start().latest == "step-2"
    assert sorted(path.name for path in out.iterdir()) == [".ckptfs", "step-1", "step-2"]


@pytest.mark.parametrize(
    ("seconds_later", "wins"),
    [((600, 600.5), True), ((600.5, 600), False), ((300, 600), False), ((1, 1.5), False)],
    ids=["one save", "another order", "a gap", "too soon to tell"],
)
def test_an_overwrite_that_nobody_saw_wins_if_its_times_are_those_of_one_save(
    start, store, out, seconds_later, wins
):
    paths = ["model.pt", "optimizer.pt"]
    job = start()
    job.save(1, paths[0], wait=False)
    time.sleep(0.02)
    job.save(1, paths[1])
    job.end()
    start().kill()
    write(out, 2, *paths)
    for path, seconds in zip(paths, seconds_later, strict=True):
        os.utime(out / path, (time.time() + seconds,) * 2)
    start().end()
    assert stored_files(store) == files_of(2 if wins else 1, *paths)


@pytest.mark.parametrize("added", [0, 1])
def test_an_unseen_overwrite_of_no_known_format_wins_only_with_the_same_size(
    start, store, out, added
):
    job = start()
    job.save(1, "model.bin")
    job.end()
    start().kill()
    old = (out / "model.bin").read_bytes()
    new = old[::-1] + bytes(added)
    (out / "model.bin").write_bytes(new)
    start().end()
    assert stored_files(store) == {"model.bin": old if added else new}


def test_a_restore_is_not_undone_by_the_directory(start, store):
    fill(start, 1)
    first = fill(start, 2)
    ckptfs("restore", store, "1")
    assert start("first").latest == "step-1"
    assert not (first / "step-2").exists()


def test_a_damaged_checkpoint_gives_way_to_the_one_before(store, out, cleanup):
    for number in 1, 2:
        packs = set(store.glob("packs/*"))
        job = cleanup.enter_context(Job(store, out.parent / "first", "--no-mount", "--no-deltas"))
        job.save(number, *step(number))
        job.end()
    for pack in set(store.glob("packs/*")) - packs:
        pack.write_bytes(bytes(pack.stat().st_size))
    job = cleanup.enter_context(Job(store, out, "--no-mount"))
    assert job.latest == "step-1" and files_in(out) == files_of(1, *step(1))
    job.end()
    shutil.rmtree(store)


def test_lightnings_best_checkpoint_is_fetched(start, out):
    names = [f"epoch={number}-step={number}0.ckpt" for number in (1, 2, 3)]
    job = start("first")
    for name in names:
        job.save({"best_model_path": f"/elsewhere/{names[0]}", "all": names}, name)
    job.end()
    start().end()
    assert set(files_in(out)) == {names[0], names[2]}


def test_small_numbered_tensors_that_may_be_data_are_all_fetched(start, out):
    paths = [f"cache/latents_{number}.safetensors" for number in range(3)]
    job = start("first")
    job.save(1, *paths)
    job.end()
    start().end()
    assert files_in(out) == files_of(1, *paths)


def test_a_download_in_a_hub_cache_is_not_resumed_from(start, out):
    write(out, 1, "hub/models--some--model/snapshots/9f8e/model.safetensors")
    assert start().latest is None


def test_a_checkpoint_that_is_partly_there_is_made_whole_and_keeps_its_age(start, out):
    fill(start, 1, 2)
    write(out, 1, step(1)[0])
    start().end()
    assert files_in(out) == files_of(1, *step(1)) | files_of(2, *step(2))
    assert (out / "step-1").stat().st_mtime_ns < (out / "step-2").stat().st_mtime_ns


def test_a_checkpoint_that_an_unknown_directory_replaces_is_kept(start, store, out):
    job = start("first")
    job.save("stored", "last.pt")
    job.end()
    time.sleep(0.05)
    write(out, "copied", "last.pt")
    assert "has replaced the store's checkpoint" in start().end()
    (snapshot,) = ckptfs_json("snapshot", "list", store)["snapshots"]
    ckptfs("restore", store, snapshot["name"])
    assert stored_files(store) == files_of("stored", "last.pt")


def test_no_job_starts_while_an_earlier_one_is_saving(start, store, out):
    job = start()
    job.save(1, "last.pt")
    job.kill()
    with (out / "last.pt").open("wb"):
        done = ckptfs("run", store, out, "--no-mount", "--", "true", code=125)
    assert "last.pt is being written" in done.stderr


def test_a_directory_has_one_run_at_a_time(start, out, tmp_path):
    job = start()
    done = ckptfs("run", tmp_path / "other", out, "--no-mount", "--", "true", code=125)
    assert "in use by another ckptfs run" in done.stderr
    job.end()


def test_a_link_that_leads_out_is_pointed_out(start, out, tmp_path):
    (out / "inner").mkdir(parents=True)
    (out / "stays").symlink_to("inner")
    (out / "leaves").symlink_to(tmp_path)
    messages = start().end()
    assert "leaves leads to" in messages and "stays" not in messages
