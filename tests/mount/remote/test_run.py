"""`ckptfs run`, `import` and `restore` with a bucket's URL. Each cache folder is a machine."""

import os
import select
import shutil
import subprocess

import pytest

from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.waiting import DEADLINE
from ..mirror.jobs import WAIT, Job, files_in, files_of, states, step, write


@pytest.fixture(params=[[], ["--no-mount"]], ids=["mount", "no mount"])
def mode(request):
    return request.param


@pytest.fixture
def start(bucket, tmp_path, cleanup):
    def start(machine, *options):
        cache = ["--cache-dir", tmp_path / machine]
        job = Job(bucket.url, tmp_path / machine / "out", *cache, *options)
        return cleanup.enter_context(job)

    return start


def save_and_end(job, number):
    write(job.directory, number, *step(number))
    return job.end()


def test_a_machine_that_comes_back_goes_on_from_the_other_ones_save(start, mode, bucket, tmp_path):
    assert "made a store" in save_and_end(start("a", *mode), 1)
    assert "made a store" not in save_and_end(start("a", *mode), 2)
    other = start("b", *mode)
    assert other.latest == "step-2"
    save_and_end(other, 3)
    again = start("a", *mode)
    assert again.latest == "step-3"
    assert files_in(again.directory).items() >= files_of(3, *step(3)).items()
    again.end()
    assert set(states(bucket.url)) == {"step-1", "step-2", "step-3"}
    assert len(list(tmp_path.glob("a/ckptfs/stores/*"))) == 1


def test_what_another_machine_removed_does_not_come_back(start, mode, bucket):
    for number in 1, 2:
        save_and_end(start("a", "--no-mount"), number)
    other = start("b", "--no-mount")
    shutil.rmtree(other.directory / "step-2")
    other.end()
    again = start("a", *mode)
    assert again.latest == "step-1"
    again.end()
    assert list(states(bucket.url)) == ["step-1"]


def test_snapshots_need_no_mount(start, bucket, tmp_path):
    save_and_end(start("a", "--no-mount"), 1)
    cache = ["--cache-dir", tmp_path / "b"]
    ckptfs("snapshot", "create", f"{bucket.url}/step-1", "good", *cache)
    (snapshot,) = ckptfs_json("snapshot", "list", bucket.url)["snapshots"]
    assert (snapshot["name"], snapshot["path"]) == ("good", "step-1")
    ckptfs("snapshot", "delete", f"{bucket.url}/step-1", "good", *cache)
    assert ckptfs_json("snapshot", "list", bucket.url)["snapshots"] == []


def test_a_live_writer_is_not_fenced_unless_that_is_asked_for(start, bucket, tmp_path):
    first = start("a", "--no-mount")
    refused = ckptfs("run", bucket.url, tmp_path / "out", "--", "true", code=125)
    assert "--take-over" in refused.stderr
    start("b", "--no-mount", "--take-over").end()
    write(first.directory, 1, *step(1))
    assert "not safe" in first.end(0, expect=123)
    assert start("a", "--no-mount").latest == "step-1"


def test_an_outage_at_the_end_shows_in_the_exit_code_and_loses_nothing(
    start, mode, proxy, bucket, monkeypatch
):
    monkeypatch.setenv("CKPTFS_S3_TIMEOUT", "1s")
    job = start("a", *mode)
    proxy.go_down()
    write(job.directory, 1, *step(1))
    assert "not safe" in job.end(0, expect=123)
    proxy.behave()
    start("a", *mode).end()
    assert states(bucket.url) == {"step-1": "complete"}


def test_the_last_upload_has_a_progress_bar(mode, proxy, bucket, tmp_path):
    ours, terminal = os.openpty()
    command = [BINARY, "run", bucket.url, tmp_path / "out", *mode, "--", *WAIT]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, stderr=terminal, bufsize=0, **pipes) as run:
        run.stdout.readline()
        proxy.go_down()
        write(tmp_path / "out", 1, *step(1))
        run.stdin.write(b"0\n")
        shown = b""
        while b"uploading" not in shown and select.select([ours], [], [], DEADLINE)[0]:
            shown += os.read(ours, 1000)
        proxy.behave()
        assert run.wait(DEADLINE) == 0
    os.close(ours)
    os.close(terminal)
    assert b"uploading" in shown


def test_no_job_starts_without_its_bucket(bucket, proxy, tmp_path, monkeypatch):
    def refusal(url):
        words = [url, tmp_path / "out", "--", "touch", tmp_path / "started"]
        return ckptfs("run", *words, code=125).stderr

    ckptfs("run", bucket.url, tmp_path / "out", "--no-mount", "--", "true")
    assert "is a path in the store" in refusal(bucket.url + "/inner")
    assert "no-such-bucket" in refusal("s3://no-such-bucket/run")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    refusal(bucket.url)
    assert not (tmp_path / "started").exists()
    assert len(list(tmp_path.glob("cache/ckptfs/stores/*/format.json"))) == 1


def test_import_and_restore_reach_the_bucket(bucket, tmp_path):
    for number in 1, 2:
        write(tmp_path / "old", number, *step(number))
        ckptfs("import", bucket.url.replace("s3:", "S3:") + "/", tmp_path / "old", "run")
    assert ckptfs("latest", bucket.url).stdout == "run/step-2\n"
    ckptfs("restore", bucket.url, "run", "1", "--dry-run")
    ckptfs("restore", bucket.url + "/run", "1", "--cache-dir", tmp_path / "another")
    assert ckptfs("latest", bucket.url).stdout == "run/step-1\n"
