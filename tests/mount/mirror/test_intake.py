"""What goes into the store while a job works on a plain directory."""

import mmap
import os
import shutil
import signal
import time

import pytest

from ..checkpoints.random_layouts import content
from ..harness.cli import ckptfs_json
from ..harness.files import MIB, noise
from .jobs import LONGER_THAN_A_LOOK, files_in, files_of, states, step, stored_files, write

IN_PLACE = ["model.pt", "optimizer.pt"]


def test_the_store_follows_a_rotation_and_keeps_its_history(start, store, out):
    job = start()
    for number in 1, 2, 3:
        job.save(number, *step(number))
        shutil.rmtree(out / f"step-{number - 2}", ignore_errors=True)
        with (out / "train.log").open("a") as log:
            print("loss", number, file=log)
    (out / "best").symlink_to("step-2")
    (out / "empty").mkdir(0o750)
    job.end()
    assert stored_files(store) == files_in(out)
    assert states(store) == {"step-2": "complete", "step-3": "complete"}
    assert ckptfs_json("versions", store)["versions"][-1]["checkpoint"] == "step-3"
    start("new").end()
    assert os.readlink(out.parent / "new/best") == "step-2"
    assert (out.parent / "new/empty").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("machine_is_lost", [False, True])
@pytest.mark.parametrize("written", [[], IN_PLACE[:1]], ids=["torn", "between files"])
def test_a_cut_save_never_replaces_a_good_one(start, store, out, written, machine_is_lost):
    job = start()
    job.save(1, *IN_PLACE)
    job.save(2, *IN_PLACE)
    write(out, 3, *written)
    if not written:
        (out / "model.pt").write_bytes(content("model.pt", 3)[:3000])
    cut = files_in(out)
    time.sleep(LONGER_THAN_A_LOOK)
    job.kill() if machine_is_lost else job.end(1)
    assert stored_files(store) == files_of(2, *IN_PLACE)

    messages = start().end()
    assert "moved model.pt to" in messages
    aside = {".ckptfs/set-aside/1/model.pt": cut["model.pt"]}
    assert files_in(out) == files_of(2, *IN_PLACE) | aside


def test_files_of_two_saves_are_not_taken_for_one(start, store, out):
    job = start()
    job.save(1, *IN_PLACE)
    write(out, 2, *IN_PLACE)
    write(out, 3, IN_PLACE[0])
    time.sleep(LONGER_THAN_A_LOOK)
    job.end(1)
    assert stored_files(store) == files_of(1, *IN_PLACE)


def test_a_torn_last_save_of_a_job_that_succeeds_is_reported(start, store, out):
    job = start()
    job.save(1, "last.pt")
    (out / "last.pt").write_bytes(content("last.pt", 2)[:3000])
    assert "last.pt is not in the store" in job.end(0, expect=123)
    assert stored_files(store) == files_of(1, "last.pt")


def test_a_file_is_not_read_while_it_is_open_though_it_looks_whole(start, store, out):
    job = start()
    whole = content("model.safetensors", 1)
    with (out / "model.safetensors").open("w+b") as file:
        file.write(whole[:1000])
        file.truncate(len(whole))
        mapping = mmap.mmap(file.fileno(), 0)
    time.sleep(LONGER_THAN_A_LOOK)
    assert not job.has_taken_in("model.safetensors")
    mapping[:] = whole
    mapping.close()
    job.wait_for("model.safetensors")
    job.end()
    assert stored_files(store) == {"model.safetensors": whole}


def test_an_open_file_that_comes_with_its_directory_is_not_read(start, out):
    job = start()
    (out.parent / "elsewhere").mkdir()
    with (out.parent / "elsewhere/model.bin").open("wb", buffering=0) as file:
        file.write(content("model.bin", 1))
        (out.parent / "elsewhere").rename(out / "last")
        time.sleep(LONGER_THAN_A_LOOK)
        assert not job.has_taken_in("last/model.bin")
    job.wait_for("last/model.bin")
    job.end()


def test_a_file_that_changes_while_it_is_read_is_read_again(start, store, out):
    """Each state of the file has one byte value at both ends, so a mix shows."""
    job = start()
    size = 48 * MIB
    (out / "model.bin").write_bytes(b"\1" + noise(size - 2, 1) + b"\1")
    for number, pause in enumerate([0.3, 0.33, 0.36, 0.39, 0.42, 0.45], 2):
        time.sleep(pause)
        with (out / "model.bin").open("r+b", buffering=0) as file:
            for offset in 0, size - 1:
                os.pwrite(file.fileno(), bytes([number]), offset)
        if job.has_taken_in("model.bin"):
            break
    job.wait_for("model.bin")
    time.sleep(0.1)
    job.kill()
    if stored := stored_files(store).get("model.bin"):
        assert stored[0] == stored[-1]
    start().end()
    assert stored_files(store) == files_in(out)


def test_the_only_checkpoint_outlasts_its_deletion_until_the_next_is_whole(start, store, out):
    job = start()
    job.save(1, *step(1))
    job.save(2, *step(2))
    for number in 1, 2:
        shutil.rmtree(out / f"step-{number}")
    job.save(3, step(3)[0])
    job.kill()
    again = start("new")
    assert again.latest == "step-2"
    assert files_in(again.directory) == files_of(2, *step(2))


def test_a_save_that_is_stuck_does_not_count_as_complete_once_the_next_begins(start, store, out):
    job = start()
    job.save(1, *step(1))
    job.save(2, step(2)[0])
    with (out / step(2)[1]).open("wb"):
        job.save(3, step(3)[0])
        job.end(1)
    assert start("new").latest == "step-1"


def test_a_directory_that_is_renamed_into_place_is_taken_in(start, store, out):
    job = start()
    for number in 1, 2:
        write(out, number, *[f"last.tmp/{name}" for name in IN_PLACE])
        shutil.rmtree(out / "last", ignore_errors=True)
        (out / "last.tmp").rename(out / "last")
        job.wait_for(*[f"last/{name}" for name in IN_PLACE])
    job.end(1)
    assert stored_files(store) == files_in(out)


def test_a_save_of_hard_links_is_taken_in_though_nothing_closes_them(start, out):
    job = start()
    write(out.parent, 1, "elsewhere.pt")
    os.link(out.parent / "elsewhere.pt", out / "step-1.pt")
    (out.parent / "elsewhere.pt").unlink()
    job.wait_for("step-1.pt")
    job.end()


def test_more_changes_than_inotify_queues_are_all_found(start, store, out):
    job = start()
    job.process.send_signal(signal.SIGSTOP)
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        events = min(int(limit.read()), 100_000)
    with (out / "a.log").open("wb", 0) as first, (out / "b.log").open("wb", 0) as second:
        for _ in range(events):
            first.write(b"a"), second.write(b"b")
    write(out, 1, *step(1))
    job.process.send_signal(signal.SIGCONT)
    job.wait_for(*step(1))
    job.end()
    assert stored_files(store) == files_in(out)


def test_odd_names_and_special_files(start, store, out):
    job = start()
    for name in ["new\nline.txt", os.fsdecode(b"\xff.txt"), " ", "-rf", "x" * 255]:
        (out / name).write_text("text")
    os.mkfifo(out / "pipe.pt")
    job.end()
    assert stored_files(store) == files_in(out)


def test_moving_the_directory_away_deletes_nothing(start, store, out):
    job = start()
    job.save(1, *step(1))
    out.rename(out.parent / "final")
    time.sleep(LONGER_THAN_A_LOOK)
    assert "has gone" in job.end(0, expect=123)
    assert stored_files(store) == files_of(1, *step(1))


@pytest.mark.parametrize(("first", "cut"), [(step(1), step(2)[0]), (IN_PLACE, IN_PLACE[0])])
def test_a_first_save_is_complete_once_the_next_has_begun(start, out, first, cut):
    job = start()
    job.save(1, *first)
    (out / cut).parent.mkdir(exist_ok=True)
    with (out / cut).open("wb"):
        time.sleep(3 * LONGER_THAN_A_LOOK)
        job.kill()
    again = start("new")
    assert again.latest is not None
    assert files_of(1, *first).items() <= files_in(again.directory).items()


def test_a_best_copy_is_not_expected_in_each_round(start, store, out):
    paths = [f"ck/{name}.safetensors" for name in ("model", "ema", "model_best")]
    job = start()
    job.save(1, *paths)
    job.save(2, *paths[:2])
    job.end()
    assert stored_files(store) == files_in(out)
