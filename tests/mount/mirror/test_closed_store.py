"""`ls`, `latest`, `versions` and `restore` on a store that is not mounted."""

import shlex
import shutil

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from .jobs import files_of, states, step, stored_files, write


@pytest.fixture(autouse=True)
def _two_versions(store, out):
    for number in 1, 2:
        write(out, number, *step(number))
        ckptfs("import", store, out, "run")


def saves(*numbers, below="run"):
    files = [files_of(number, *step(number)) for number in numbers]
    return {f"{below}/{path}": data for one in files for path, data in one.items()}


def test_a_path_may_follow_the_store_or_continue_it(store):
    for words in [store, "run"], [store, "/run/"], [store / "run"]:
        assert states(*words) == {"step-1": "complete", "step-2": "complete"}
        assert ckptfs("latest", *words).stdout.lstrip("/") == "run/step-2\n"
        versions = ckptfs_json("versions", *words)["versions"]
        assert [one["checkpoint"] for one in versions] == ["step-1", "step-2"]
    assert ckptfs("latest", store).stdout == "run/step-2\n"
    assert "holds no other" in ckptfs("ls", store, "other", code=1).stderr


def test_a_restore_can_be_undone(store):
    ckptfs("restore", store, "run", "1", "--dry-run")
    assert stored_files(store) == saves(1, 2)
    advice = ckptfs("restore", store / "run", "1").stderr
    assert stored_files(store) == saves(1)
    ckptfs(*shlex.split(advice.split("to undo this: ckptfs ")[1]))
    assert stored_files(store) == saves(1, 2)


def test_a_version_is_restored_to_a_new_path_in_the_store(store):
    ckptfs("restore", store, "run", "1", "--to", "earlier")
    assert stored_files(store) == saves(1, 2) | saves(1, below="earlier")


def test_what_a_job_removed_is_restored(store, start):
    job = start()
    shutil.rmtree(job.directory / "run")
    job.end()
    ckptfs("restore", store, "2", "--only", "run")
    assert stored_files(store).items() >= saves(1, 2).items()
