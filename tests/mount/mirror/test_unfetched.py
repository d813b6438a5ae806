"""What becomes of the store's files that a plain directory was not given."""

import shutil
import signal
import subprocess

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, noise
from .jobs import files_in, files_of, states, step, stored_files, write

LARGE = noise(17 * MIB, "large")


def fill(start, **others):
    job = start("first")
    for number in 1, 2, 3:
        job.save(number, *in_run(number))
    for name, data in others.items():
        (job.directory / "run" / name).write_bytes(data)
    job.end()
    return files_in(job.directory)


def in_run(number, run="run/"):
    return [run + path for path in step(number)]


def kept_files(store, messages):
    """Also deletes the snapshot, as its owner would."""
    (snapshot,) = ckptfs_json("snapshot", "list", store)["snapshots"]
    assert snapshot["name"] in messages
    ckptfs("export", store, f".ckptfs/snapshots/{snapshot['name']}", store.parent / "kept")
    ckptfs("snapshot", "delete", store, snapshot["name"])
    assert ckptfs_json("snapshot", "list", store)["snapshots"] == []
    return files_in(store.parent / "kept")


def test_a_job_that_goes_on_and_rotates_leaves_them_alone(start, store, out):
    fill(start, data=LARGE)
    job = start()
    job.save(4, *in_run(4))
    shutil.rmtree(out / "run/step-3")
    job.end()
    assert list(states(store, "run")) == ["step-1", "step-2", "step-4"]
    assert stored_files(store)["run/data"] == LARGE
    assert ckptfs_json("snapshot", "list", store)["snapshots"] == []


def test_large_text_is_fetched_so_that_a_job_can_append(start, store, out):
    text = b"a sample\n" * 2 * MIB
    fill(start, **{"generated.txt": text})
    job = start()
    with (out / "run/generated.txt").open("ab") as file:
        file.write(b"another\n")
    job.end()
    assert stored_files(store)["run/generated.txt"] == text + b"another\n"


def test_a_large_file_that_is_written_unseen_is_kept(start, store, out):
    fill(start, data=LARGE)
    job = start()
    (out / "run/data").write_bytes(b"appended")
    messages = job.end()
    assert stored_files(store)["run/data"] == b"appended"
    assert kept_files(store, messages)["run/data"] == LARGE


def test_a_file_of_an_unfetched_save_is_overwritten_as_on_a_disk(start, store, out):
    before = fill(start)
    job = start()
    write(out, "new", in_run(1)[1])
    job.end()
    assert stored_files(store) == before | files_of("new", in_run(1)[1])
    assert ckptfs_json("snapshot", "list", store)["snapshots"] == []


def test_a_lower_step_alone_removes_none_but_is_resumed_from(start, store, out):
    fill(start)
    job = start()
    shutil.rmtree(out / "run/step-3")
    write(out, "fresh", *in_run(0))
    assert "run/step-2 was not fetched" in job.end()
    assert list(states(store, "run")) == ["step-0", "step-1", "step-2"]
    again = start("new")
    assert again.latest == "run/step-0"
    assert files_in(again.directory) == files_of("fresh", *in_run(0))
    again.end()


@pytest.mark.parametrize("run", ["run/", ""])
def test_a_fresh_start_is_resumed_rather_than_the_steps_that_it_never_saw(start, store, out, run):
    first = start("first")
    for number in 1, 2, 3:
        first.save(number, *in_run(number, run))
    first.end()
    job = start()
    shutil.rmtree(out / run)
    write(out, "fresh", *in_run(0, run))
    messages = job.end()
    again = start("new")
    assert again.latest == f"{run}step-0"
    again.end()
    assert files_of(2, *in_run(2, run)).items() <= kept_files(store, messages).items()


def test_a_link_in_their_directorys_place_loses_none(start, store, out):
    before = fill(start, data=LARGE)
    job = start()
    shutil.rmtree(out / "run")
    (out / "run").symlink_to("elsewhere")
    assert kept_files(store, job.end())["run/data"] == before["run/data"]


@pytest.mark.parametrize("moves", ["mv run x; mv x old", "mkdir new; mv run new/old"])
def test_they_move_with_their_directory(start, store, out, moves):
    before = fill(start, data=LARGE)
    job = start()
    job.process.send_signal(signal.SIGSTOP)
    subprocess.run(moves, shell=True, cwd=out, check=True)
    job.process.send_signal(signal.SIGCONT)
    write(out, "fresh", *in_run(0))
    job.end()
    moved = {path.replace("run", moves.split()[-1]): data for path, data in before.items()}
    assert stored_files(store) == moved | files_of("fresh", *in_run(0))
    assert ckptfs_json("snapshot", "list", store)["snapshots"] == []


@pytest.mark.parametrize("name", ["ckpt.{}/model.pt", "ckpt_{}.pt"])
def test_a_job_that_renames_each_save_to_the_next_number_gets_them_all(start, store, out, name):
    def save(directory, label):
        for number in 1, 0:
            older, newer = (directory / name.format(n).split("/")[0] for n in (number + 1, number))
            shutil.rmtree(older, ignore_errors=True)
            if newer.exists():
                newer.rename(older)
        write(directory, label, name.format(0))
        return files_in(directory)

    for label in range(4):
        job = start(f"machine-{label}")
        assert label == 0 or name.format(0).startswith(job.latest)
        save(job.directory, label)
        job.end()
        assert stored_files(store) == save(out, label)
