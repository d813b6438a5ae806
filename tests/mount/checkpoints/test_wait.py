"""Which checkpoints `wait` gives, and what it keeps readable for a command."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from ..harness import machine
from ..harness.cli import ckptfs
from ..harness.files import MIB
from ..harness.waiter import assert_is_save, evaluating, files_of, save, waiter, weights
from ..harness.waiting import DEADLINE, wait_until
from .formats import torch_zip
from .replay import DIE, half_of, mkdir, replay, write


def those_there(directory, *options, cwd=None):
    done = ckptfs("wait", directory, "--follow", "--timeout", "0", *options, code=3, cwd=cwd)
    return [os.path.basename(line) for line in done.stdout.splitlines()]


def test_it_prints_the_next_one_or_times_out(run):
    save(run, 1)
    done = ckptfs("wait", run, "--timeout", "1s", code=3)
    assert (done.stdout, "within 1s" in done.stderr) == ("", True)
    steps = iter(range(2, 10000))
    with waiter(run) as waiting:
        wait_until(lambda: save(run, next(steps)) and waiting.process.poll() == 0, "its end")
        path = waiting.path()
        assert (path.parent, waiting.process.stdout.read()) == (run, b"")
        assert path.name != "checkpoint-1"


def test_where_it_begins(run):
    for step in 1, 2, 10, 20:
        save(run, step)
    assert those_there(run) == []
    assert those_there(run, "--all") == [f"checkpoint-{step}" for step in (1, 2, 10, 20)]
    shutil.rmtree(run / "checkpoint-1")
    later = ["checkpoint-10", "checkpoint-20"]
    for after in (
        run / "checkpoint-2",
        "checkpoint-2/",
        "run/checkpoint-2",
        run / "checkpoint-2/model.safetensors",
        run / "checkpoint-5",
        run.parent / ".ckptfs/held/77/run/checkpoint-2",
    ):
        assert those_there(run, "--after", after, cwd=run.parent) == later, after
    assert those_there(run, "--after", run / "checkpoint-1") == ["checkpoint-2", *later]
    assert those_there(run / "checkpoint-10", "--all") == ["checkpoint-10"]
    line = json.loads(ckptfs("wait", run, "--after", "checkpoint-10", "--json").stdout)
    assert (line["path"], line["step"], line["uploaded"]) == (str(run / "checkpoint-20"), 20, None)


def test_going_on_after_each_gives_each_once(run, tmp_path):
    for step in 100, 300:
        save(run, step)
    (run / "best.safetensors").write_bytes(weights("best"))
    save(run, 200)  # By a job that was resumed.
    for name in "twin", "other":
        source = tmp_path / f"{name}.safetensors"
        source.write_bytes(weights(name))
        os.utime(source, (10**9, 10**9))
        subprocess.run(["cp", "-a", source, run], check=True)
    order = ckptfs("wait", run, "--all", "--follow", "--timeout", "0", code=3).stdout.split()
    assert len(order) == 6
    for place, path in enumerate(order):
        later = ckptfs("wait", run, "--after", path, "--follow", "--timeout", "0", code=3)
        assert later.stdout.split() == order[place + 1 :], path


@pytest.mark.parametrize("removed", ["a/checkpoint-2", "a"])
def test_what_came_after_one_that_is_gone_still_counts(run, removed):
    for name, step in ("b", 1), ("a", 1), ("a", 2), ("b", 2):
        save(run / name, step)
    shutil.rmtree(run / removed)
    done = ckptfs("wait", run, "--after", "a/checkpoint-2", "--follow", "--timeout", "0", code=3)
    assert done.stdout == f"{run}/b/checkpoint-2\n"


def test_a_jobs_arguments_are_no_checkpoint(work):
    replay(work, [write("model.safetensors", weights(1))])
    replay(work, [write("training_args.bin", torch_zip(1))])
    assert ckptfs("latest", work).stdout == f"{work}/model.safetensors\n"
    assert those_there(work, "--all") == ["model.safetensors"]


def test_one_that_is_renamed_while_it_waits_its_turn_has_its_new_name(mount):
    run, holds = mount / "run", mount / ".ckptfs/held"
    save(run / "other", 1)
    with evaluating(run) as waiting:
        waiting.path()
        (run / "next.safetensors").write_bytes(weights(1))
        wait_until(lambda: list(holds.glob("*/run/next.safetensors")), "its hold")
        (run / "next.safetensors").rename(run / "last.safetensors")
        wait_until(lambda: list(holds.glob("*/run/last.safetensors")), "its new hold")
        assert waiting.next_path().read_bytes() == weights(1)
        assert save(run, 2).name == waiting.next_path().name


def test_a_hold_outlives_its_run_and_its_links_lead_where_they_did(folder):
    (folder / "tokenizer.json").write_text("shared")
    saved = save(folder / "run", 1)
    (saved / "tokenizer.json").symlink_to("../../tokenizer.json")
    (saved / "own").symlink_to("../checkpoint-1/config.json")
    with evaluating(folder / "run") as waiting:
        path = waiting.path()
        (folder / "run").rename(folder / "done")
        assert (path / "model.safetensors").read_bytes() == files_of(1)["model.safetensors"]
        shutil.rmtree(folder / "done")
        assert (path / "tokenizer.json").read_text() == "shared"
        assert (path / "own").read_text() == "{}"


@pytest.mark.parametrize("bound", ["run", "run/checkpoint-1"])
def test_a_hold_is_reached_where_only_a_part_of_the_store_is_mounted(mount, tmp_path, bound):
    machine.need_mount_namespaces()
    save(mount / "run", 1)
    (tmp_path / "bound").mkdir()
    bind = ["sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"', mount / bound]
    launcher = ["unshare", "--mount", *bind, tmp_path / "bound"]
    options = ["--all", "--timeout", "0", "--exec", 'f() { cat "$1/config.json"; }; f']
    assert ckptfs("wait", tmp_path / "bound", *options, launcher=launcher, code=3).stdout == "{}"


def test_it_waits_for_a_step_that_is_yet_to_come(run):
    (run / "best.safetensors").write_bytes(weights("best"))
    with waiter(run, "--follow", "--after", "checkpoint-3") as waiting:
        for step in range(1, 5):
            save(run, step)
        assert waiting.path() == run / "checkpoint-4"


def test_bad_input_is_named(run, tmp_path):
    (run / "file").touch()
    for arguments, code, cause in (
        ([run, "--uploaded"], 1, "with a bucket"),
        ([run, "--after", "typo"], 1, "typo is no checkpoint"),
        ([run, "--after", tmp_path / "step-1"], 1, "is not in"),
        ([run / "file"], 1, "is a file"),
        ([run / ".ckptfs/versions"], 1, "not in the live tree"),
        ([tmp_path], 1, "not in a ckptfs mount"),
        (["s3://bucket/run"], 1, "needs a mount"),
        ([run, "--timeout", "5"], 2, "needs a unit"),
        ([run, "--exec", "true;"], 2, "must not end in ';'"),
        ([run, "--all", "--after", "step-1"], 2, "not both"),
    ):
        assert cause in ckptfs("wait", *arguments, code=code).stderr


def test_a_slow_command_gets_every_save_of_a_job_that_rotates(folder):
    run = folder / "not/there/yet"
    with evaluating(run) as waiting:
        save(run, 1)
        path = waiting.path()
        for step in range(2, 31):
            save(run, step, keep=1)
        shutil.rmtree(folder / "not/there/yet/checkpoint-30")
        ckptfs("prune", folder, "--all")
        ckptfs("gc", folder)
        for step in range(1, 31):
            assert_is_save(path, step)
            done, path = path, waiting.next_path() if step < 30 else None
        # The directory is watched by its name.
        shutil.rmtree(folder / "not")
        save(run, 1)
        assert_is_save(waiting.next_path(), 1)
        assert not done.exists()


def test_each_state_of_an_overwritten_file_is_kept(run):
    with evaluating(run) as waiting:
        (run / "last.safetensors").write_bytes(weights(0))
        paths = [waiting.path()]
        for step in range(1, 5):
            (run / "last.safetensors").write_bytes(weights(step))
        for step in range(5):
            assert paths[-1].name == "last.safetensors"
            assert paths[-1].read_bytes() == weights(step)
            paths += [waiting.next_path()] if step < 4 else []


def test_only_new_and_complete_saves_count(work):
    save(work, 1)
    with waiter(work, "--all", "--follow") as waiting:
        assert waiting.path() == work / "checkpoint-1"
        (work / "checkpoint-1/eval_results.json").write_text("{}")
        (work / "checkpoint-1").rename(work / "best")
        torn = half_of(write("checkpoint-2/model.safetensors", weights(2)))
        replay(work, [mkdir("checkpoint-2"), torn, DIE])
        assert save(work, 3) == waiting.path()


def test_a_hold_gets_the_rest_of_a_copy_that_was_found_between_its_files(mount, tmp_path):
    run = mount / "run"
    source = save(tmp_path, 5)
    save(run / "other", 1)
    with evaluating(run) as waiting:
        assert waiting.path().parent.name == "other"
        (run / "checkpoint-5").mkdir()
        for name in files_of(5):
            subprocess.run(["cp", source / name, run / "checkpoint-5"], check=True)
            if name == "model.safetensors":
                wait_until(lambda: len(os.listdir(mount / ".ckptfs/held")) == 2, "a second hold")
        assert_is_save(waiting.next_path(), 5)


def test_odd_names_stay_text(folder):
    run = folder / os.fsdecode(b"-a $(touch b); 'c' \xff")
    save(run, 1)
    (run / "checkpoint-1/more").mkdir()
    (run / "checkpoint-1/more/table.csv").write_text("1,2")
    (run / "checkpoint-1/link").symlink_to("more/table.csv")
    with evaluating(run) as waiting:
        path = waiting.path()
        assert path.parent.name == run.name
        assert (path / "link").read_text() == "1,2"
    save(folder / "two\nlines", 1)
    printed = ckptfs("wait", folder / "two\nlines", "--all", "--follow", "--timeout", "0", code=3)
    assert printed.stdout == f"{folder}/two\\x0alines/checkpoint-1\n"


def test_a_failing_command_is_reported_and_the_rest_are_run(run):
    for step in 1, 2:
        save(run, step)
    command = 'f() { echo "$CKPTFS_CHECKPOINT"; test "${1##*-}" = 2; }; f'
    done = ckptfs("wait", run, "--all", "--timeout", "0", "--exec", command, code=1)
    assert done.stdout.split() == [str(run / "checkpoint-1"), str(run / "checkpoint-2")]
    assert "checkpoint-1 exited with 1" in done.stderr
    assert "failed for 1 checkpoint" in done.stderr
    assert "cannot be run" in ckptfs("wait", run, "--all", "--exec", "./absent", code=1).stderr


def test_a_signal_reaches_the_command_and_holds_end_with_the_waiter(mount):
    run = mount / "run"
    save(run, 1)
    last_words = """trap 'cat "$1/config.json"; echo; exit' TERM"""
    command = f"f() {{ {last_words}; echo; while sleep 0.1; do :; done; }}; f"
    with waiter(run, "--all", "--exec", command) as waiting:
        waiting.path()
        waiting.process.terminate()
        assert str(waiting.path()) == "{}"
        assert waiting.process.wait(DEADLINE) == -signal.SIGTERM
    with evaluating(run) as waiting:
        path = waiting.path()
        assert path.exists()
        waiting.process.kill()
        wait_until(lambda: not path.exists(), "the hold to end")
    assert "held" not in os.listdir(mount / ".ckptfs")


def test_a_signal_reaches_a_program_behind_the_shell_which_keeps_its_hold_to_its_end(run):
    save(run, 1)
    program = """import signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print(flush=True)
signal.sigwait([signal.SIGTERM])
time.sleep(0.3)
print(open(sys.argv[1] + "/config.json").read())"""
    command = "true && " + shlex.join([sys.executable, "-c", program])
    with waiter(run, "--all", "--exec", command) as waiting:
        waiting.path()
        waiting.process.terminate()
        assert str(waiting.path()) == "{}"
        assert waiting.process.wait(DEADLINE) == -signal.SIGTERM


def test_a_name_of_no_series_is_pointed_out(run):
    save(run, 1000)
    for after, is_odd in ("500", True), ("checkpoint_500", True), ("checkpoint-2000", False):
        told = ckptfs("wait", run, "--after", after, "--timeout", "0", code=3).stderr
        assert ("no checkpoint there is named like" in told) == is_odd


def test_a_folder_that_only_wraps_a_checkpoint_is_not_given_for_it(folder):
    for name in "gpt2", "2027-01-02", "20270102_1200":
        for step in 1, 2:
            (folder / name / "model").mkdir(parents=True, exist_ok=True)
            for file, data in files_of(step).items():
                (folder / name / "model" / file).unlink(missing_ok=True)
                (folder / name / "model" / file).write_bytes(data)
            for top in folder, folder / name:
                assert ckptfs("latest", top).stdout == f"{folder / name}/model\n"
                assert set(those_there(top, "--all")) == {"model"}
            assert those_there(folder / name, "--all") == ["model"]


def test_a_closed_pipe_ends_it(run):
    save(run, 1)
    with waiter(run, "--all", "--follow") as waiting:
        waiting.path()
        waiting.process.stdout.close()
        assert waiting.process.wait(DEADLINE) == -signal.SIGPIPE


def test_it_outlives_the_daemon(mount):
    run = mount / "run"
    save(run, 1)
    with evaluating(run) as waiting:
        path = waiting.path()
        inside = os.open(path, os.O_RDONLY)
        for step, end_daemon in (2, mount.kill_daemon), (4, mount.restart):
            save(run, step, keep=1)
            save(run, step + 1, keep=1)
            ckptfs("prune", mount.path, "--all")
            end_daemon()
            mount.run("gc")
        assert sorted(os.listdir(inside)) == sorted(files_of(1))
        os.close(inside)
        assert_is_save(path, 1)
        save(run, 6)
        for step in range(2, 7):
            assert_is_save(waiting.next_path(), step)


def test_it_works_on_a_read_only_mount(mount):
    save(mount / "run", 1)
    mount.remount("-o", "ro")
    with evaluating(mount / "run") as waiting:
        assert_is_save(waiting.path(), 1)


def test_queued_saves_give_way_to_the_job(new_mount):
    mount, size = new_mount(), 16 * MIB
    mount.mount("--max-size", "192M", "--no-deltas")
    save(mount / "run", 1, size=size)
    with evaluating(mount / "run") as waiting:
        path = waiting.path()
        for step in range(2, 13):
            save(mount / "run", step, keep=1, size=size)
        assert "skipping checkpoint-2: " in waiting.message()
        assert_is_save(path, 1, size)
        while path.name != "checkpoint-12":
            path = waiting.next_path()
            assert_is_save(path, int(path.name.split("-")[1]), size)
