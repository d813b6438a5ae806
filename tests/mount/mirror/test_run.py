"""`ckptfs run` as a wrapper around a job, with a mount and without."""

import contextlib
import os
import pty
import signal
import subprocess
import sys

import pytest

from ..harness import machine
from ..harness.cli import BINARY, ckptfs
from ..harness.mount import is_mounted
from ..harness.waiting import DEADLINE, wait_until
from .jobs import Job, files_of, states, step, stored_files, write

# It saves a while after it is told to stop, and counts how often it was told.
SAVES_WHEN_STOPPED = """
import shutil, signal, sys, time
signals = []
signal.signal(signal.SIGTERM, lambda *_: signals.append(1))
print("ready", flush=True)
while not signals:
    time.sleep(0.01)
time.sleep(0.5)
shutil.copytree("saved/step-1", "out/step-1")
sys.exit(40 + len(signals))
"""


@pytest.fixture(params=["mount", "no mount"])
def mode(request, out):
    if request.param == "mount":
        machine.need_fuse()
    yield [] if request.param == "mount" else ["--no-mount"]
    wait_until(lambda: not is_mounted(out), "the mount to end")


@pytest.fixture
def run(store, out, mode, tmp_path):
    def run(*command, options=(), **how):
        return ckptfs("run", store, out, *mode, *options, "--", *command, cwd=tmp_path, **how)

    return run


@pytest.fixture
def begin(store, out, mode, tmp_path, cleanup):
    """Returns `ckptfs run`, in a session of its own, once the job has printed a line."""

    def begin(*command):
        write(tmp_path / "saved", 1, *step(1))
        line = [BINARY, "run", store, out, *mode, "--", *command]
        job = subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True)
        cleanup.enter_context(job)
        cleanup.callback(job.kill)
        assert job.stdout.readline()
        return job

    return begin


def descendants(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as listed:
        children = [int(child) for child in listed.read().split()]
    return [pid, *(one for child in children for one in descendants(child))]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -KILL $$"], 137),
        (["no-such-program"], 127),
        (["/dev/null"], 126),
    ],
)
def test_the_exit_code_is_the_jobs(run, command, code):
    run(*command, code=code)


def test_the_job_gets_its_words_environment_and_descriptors_as_given(store, out, mode):
    words = ["--help", "--", "", "~/x", "a b", "--no-mount"]
    script = "import os, sys; print(sys.argv[1:], dict(os.environb), os.listdir('/proc/self/fd'))"
    command = [sys.executable, "-IS", "-c", script, *words]
    with open("/dev/null") as extra:
        how = {"capture_output": True, "check": True, "pass_fds": [extra.fileno()]}
        direct = subprocess.run(command, env={"CKPTFS_LATEST": "", "LANG": "C.UTF-8"}, **how)
        line = [BINARY, "run", store, out, *mode, "--", *command]
        wrapped = subprocess.run(line, env={"CKPTFS_LATEST": "old", "LANG": "C.UTF-8"}, **how)
    assert (wrapped.stdout, wrapped.stderr) == (direct.stdout, b"")


def test_a_failed_save_is_healed_and_the_next_job_is_told_the_last_whole_one(
    store, out, mode, run, tmp_path
):
    for number in 1, 2, 3:
        write(tmp_path / "saved", number, *step(number))
    script = f"""import shutil, os
for path in {[*step(1), *step(2), step(3)[0]]}:
    os.makedirs("out/" + os.path.dirname(path), exist_ok=True)
    shutil.copyfile("saved/" + path, "out/" + path)
raise SystemExit(3)"""
    run(sys.executable, "-IS", "-c", script, code=3)
    seen = run("sh", "-c", 'echo "$CKPTFS_LATEST"; ls out').stdout.split()
    assert seen[0] == str(out / "step-2")
    assert states(store)["step-2"] == "complete"


@pytest.mark.parametrize("whom", ["run", "its group", "every process"])
def test_a_job_hears_sigterm_once_and_its_last_save_is_kept(begin, store, whom):
    job = begin(sys.executable, "-IS", "-c", SAVES_WHEN_STOPPED)
    targets = {"run": [job.pid], "its group": [-job.pid], "every process": descendants(job.pid)}
    for pid in targets[whom]:
        os.kill(pid, signal.SIGTERM)
    assert job.wait(DEADLINE) == 41
    assert stored_files(store) == files_of(1, *step(1))


@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGXCPU, signal.SIGRTMIN])
def test_other_signals_to_the_group_are_heard_once(begin, number):
    job = begin(sys.executable, "-IS", "-c", SAVES_WHEN_STOPPED.replace("SIGTERM", number.name))
    os.killpg(job.pid, number)
    assert job.wait(DEADLINE) == 41


def test_a_script_needs_no_first_line(run, tmp_path):
    (tmp_path / "job").write_text('exit "$1"')
    (tmp_path / "job").chmod(0o755)
    run("./job", "7", code=7)


def test_output_that_is_redirected_into_dir_is_stored(store, out, mode):
    out.mkdir()
    with (out / "train.log").open("w") as log:
        line = [BINARY, "run", store, out, *mode, "--", "echo", "loss 1"]
        subprocess.run(line, stdout=log, check=True, timeout=DEADLINE)
    assert stored_files(store) == {"train.log": b"loss 1\n"}


def test_a_signal_reaches_the_trainer_behind_a_shell(begin, store):
    job = begin("sh", "-c", '"$@"; echo never', "sh", sys.executable, "-c", SAVES_WHEN_STOPPED)
    job.terminate()
    assert job.wait(DEADLINE) == 143
    assert stored_files(store) == files_of(1, *step(1))


def test_a_save_by_a_process_that_outlives_the_job_is_waited_for(begin, store):
    job = begin("sh", "-c", "(sleep 1; cp -r saved/step-1 out) & echo ready")
    assert job.wait(DEADLINE) == 0
    assert stored_files(store) == files_of(1, *step(1))


def test_a_process_that_stays_idle_is_left(run, store, out):
    script = "cd out; echo text >notes; sleep 60 >/dev/null 2>&1 & echo $!"
    done = run("sh", "-c", script, options=["--grace", "1s"])
    os.kill(int(done.stdout), signal.SIGKILL)
    assert run("cat", "out/notes").stdout == "text\n"


def test_the_job_has_the_terminal(store, out, mode):
    script = "trap 'echo caught; exit 5' INT; read -r word; echo got $word; read -r _"
    pid, terminal = pty.fork()
    if pid == 0:
        signal.alarm(DEADLINE)  # It is passed on, and ends the job.
        os.execv(BINARY, [BINARY, "run", store, out, *mode, "--", "sh", "-c", script])
    shown = b""
    os.write(terminal, b"typed\n")
    while b"got typed" not in shown:
        shown += os.read(terminal, 1000)
    os.write(terminal, b"\x03")
    with contextlib.suppress(OSError):
        while more := os.read(terminal, 1000):
            shown += more
    os.close(terminal)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 5
    assert shown.count(b"caught") == 1


def test_the_working_directory_may_be_dir(store, out, mode):
    out.mkdir()
    (out / "job.sh").write_text("echo text >result")
    ckptfs("run", store, ".", *mode, "--", "sh", "job.sh", cwd=out)
    assert stored_files(store)["result"] == b"text\n"


def test_a_store_that_is_in_use_starts_no_job(store, run, tmp_path, cleanup):
    first = cleanup.enter_context(Job(store, tmp_path / "first", "--no-mount"))
    assert "is in use" in run("touch", "started", code=125).stderr
    assert not (tmp_path / "started").exists()
    first.end()


def test_a_mount_ends_when_run_is_killed(store, out):
    machine.need_fuse()
    with Job(store, out):
        assert is_mounted(out)
    wait_until(lambda: not is_mounted(out), "the mount to end")
    ckptfs("run", store, out, "--no-mount", "--", "touch", out / "file")


def test_a_mount_that_is_lost_shows_in_the_exit_code(store, out, cleanup):
    machine.need_fuse()
    job = cleanup.enter_context(Job(store, out))
    ckptfs("umount", out)
    assert "the mount ended before the job did" in job.end(0, expect=123)


def test_a_store_that_is_too_small_shows_in_the_exit_code(store, out):
    fill = ["sh", "-c", f"head -c 100M /dev/urandom >'{out}/step-1.bin'"]
    done = ckptfs("run", store, out, "--no-mount", "--max-size", "128M", "--", *fill, code=123)
    assert "step-1.bin is not in the store" in done.stderr
    ckptfs("run", store, out, "--no-mount", "--max-size", "128M", "--", "true", code=125)
    ckptfs("run", store, out, "--no-mount", "--", "true")
    assert stored_files(store).keys() == {"step-1.bin"}


def test_without_fuse_it_says_so_in_one_line(store, out):
    machine.need_mount_namespaces()
    script = 'mount -t tmpfs none /dev; mknod /dev/null c 1 3; exec "$@"'
    hide = ["unshare", "--mount", "sh", "-c", script, "sh"]
    done = ckptfs("run", store, out, "--", "touch", out / "file", launcher=hide)
    assert done.stderr.count("\n") == 1 and "without a mount" in done.stderr
    assert stored_files(store) == {"file": b""}


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["store", "out"], 2, "put --"),
        (["store", "out", "true"], 2, "put --"),
        (["store", "out", "extra", "--", "true"], 2, "one argument too many"),
        (["store", "out", "--no-mont", "--", "true"], 2, "--no-mount"),
        (["out", "s3://bucket/run", "--", "true"], 2, "the order is"),
        (["s3:/bucket/run", "out", "--", "true"], {2, 125}, "s3:/"),
        (["s3//bucket/run", "out", "--", "true"], 125, "looks like a URL"),
        (["out/store", "out", "--", "true"], 125, "one inside the other"),
        (["store", "out", "--no-create", "--no-mount", "--", "true"], 125, "store"),
    ],
)
def test_mistakes_start_nothing(tmp_path, words, code, message):
    assert message in ckptfs("run", *words, code=code, cwd=tmp_path).stderr
    assert not list(tmp_path.rglob("format.json"))
