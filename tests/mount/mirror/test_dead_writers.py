"""Saves whose bytes do not show whether they are whole, and the processes that wrote them."""

import os
import shlex
import sys

import pytest

from ..checkpoints.random_runs import ENDS_ARE_KNOWN
from ..harness.cli import ckptfs
from ..harness.files import MIB, noise
from .jobs import files_in, files_of, stored_files, write

GOOD = noise(2 * MIB, "good")
SEEN = "time.sleep(0.5)"  # Long enough with its file open to be found.
DIES = "os.kill(os.getpid(), 9)"
REWRITES = "file = open('model.bin', 'r+b', 0); file.write(os.urandom(%d))"
GOES_ON = "; sleep 1; exit 1"
needs_ends = pytest.mark.skipif(not ENDS_ARE_KNOWN, reason="before Linux 6.15, most ends are lost")


def run(store, out, statements, then="; exit $?", code=137):
    script = "; ".join(["import os, time", *statements])
    line = shlex.join([sys.executable, "-IS", "-c", script]) + then
    return ckptfs("run", store, ".", "--no-mount", "--", "sh", "-c", line, cwd=out, code=code)


def writes(path, size):
    return f"file = open({path!r}, 'wb', 0); file.write(os.urandom({size}))"


def store_files(start, files):
    job = start()
    for path, data in files.items():
        (job.directory / path).parent.mkdir(exist_ok=True)
        (job.directory / path).write_bytes(data)
    job.end()
    return files


@pytest.mark.parametrize(
    ("statements", "then", "code"),
    [
        pytest.param([writes("model.bin", 3 * MIB), DIES], "; exit $?", 137, id="with its job"),
        pytest.param([writes("model.bin", MIB), DIES], GOES_ON, 1, id="unseen"),
        pytest.param(
            [writes("model.bin", 3 * MIB), SEEN, DIES], GOES_ON, 1, id="grown", marks=needs_ends
        ),
        pytest.param(
            [writes("model.bin", MIB), SEEN, "file.close()", "time.sleep(2.5)", "1 / 0"],
            "; exit $?",
            1,
            id="by an exception",
        ),
        pytest.param(
            ["os.write(os.open('model.bin', os.O_RDWR), b'new')", SEEN, DIES],
            GOES_ON,
            1,
            id="not truncated",
            marks=needs_ends,
        ),
        *[
            pytest.param(statements, then, code, id=name, marks=needs_ends)
            for name, statements, then, code in [
                ("nearly rewritten", [REWRITES % (2 * MIB - 9000), SEEN, DIES], "; sleep 1", 0),
                (
                    "slow to exit",
                    [REWRITES % 9, SEEN, "file.close()", "time.sleep(1)", "1 / 0"],
                    "; exit $?",
                    1,
                ),
                (
                    "sized first",
                    [writes("model.bin", MIB), f"file.truncate({2 * MIB})", SEEN, DIES],
                    GOES_ON,
                    1,
                ),
                (
                    "renamed",
                    [writes("model.tmp", MIB), SEEN, DIES],
                    "; mv model.tmp model.bin; sleep 1",
                    0,
                ),
            ]
        ],
    ],
)
def test_a_cut_file_of_no_known_format_replaces_nothing(start, store, out, statements, then, code):
    before = store_files(start, {"model.bin": GOOD})
    assert "model.bin is not in the store" in run(store, out, statements, then, code).stderr
    assert "moved model.bin" in start().end()
    assert stored_files(store) == before


@pytest.mark.parametrize(
    ("pause", "then", "code"),
    [("pass", "; exit $?", 137), pytest.param(SEEN, "; sleep 3", 0, marks=needs_ends)],
)
def test_a_cut_file_of_no_known_format_is_not_resumed_from(start, store, out, pause, then, code):
    store_files(start, {"step-1/model.bin": GOOD})
    run(
        store, out, ["os.mkdir('step-2')", writes("step-2/model.bin", MIB), pause, DIES], then, code
    )
    assert start("new").latest == "step-1"


def test_a_rewrite_that_a_lost_machine_cut_replaces_nothing(start, store, out):
    before = store_files(start, files_of(1, "last.safetensors"))
    job = start()
    with (out / "last.safetensors").open("r+b") as file:
        os.pwrite(file.fileno(), b"new", 999)
        job.kill()
    assert "moved last.safetensors" in start().end()
    assert stored_files(store) == before


@needs_ends
def test_a_smaller_file_is_taken_once_its_writer_has_succeeded(start, store, out):
    store_files(start, {"model.bin": GOOD})
    wait = f"; until [ $(grep -c 'took in model.bin' {store}/log) = 2 ]; do sleep 0.1; done"
    run(store, out, [writes("model.bin", MIB), SEEN], wait, 0)
    assert stored_files(store) == files_in(out)


@needs_ends
@pytest.mark.parametrize("is_first", [False, True], ids=["weights only", "first save"])
def test_a_save_stays_when_a_later_step_of_the_job_fails(start, store, out, is_first):
    names = ["model.pt", "optimizer.pt"]
    if not is_first:
        store_files(start, files_of(1, *names))
    out.mkdir(exist_ok=True)
    write(out.parent, 2, *names)
    copies = [
        f"file = open({name!r}, 'wb', 0); file.write(open('../{name}', 'rb').read()); {SEEN}"
        for name in names[: 2 if is_first else 1]
    ]
    run(store, out, copies, "; exit 1", 1)
    assert stored_files(store) == files_in(out)
    assert start("new").latest is not None


@needs_ends
def test_a_writer_that_fails_between_files_replaces_nothing_though_its_job_succeeds(
    start, store, out
):
    before = store_files(start, {"model.bin": GOOD, "optimizer.bin": GOOD})
    other = shlex.join([sys.executable, "-c", f"import os, time; {writes('eval.bin', 9)}; {SEEN}"])
    run(store, out, [writes("model.bin", 2 * MIB), SEEN, "1 / 0"], f"; {other}; sleep 0.5", 123)
    assert stored_files(store) == before


@needs_ends
def test_a_first_save_is_not_blamed_for_a_later_writer(start, store, out):
    out.mkdir()
    later = shlex.join(
        [sys.executable, "-c", f"import os, time; {writes('model.bin', MIB)}; {DIES}"]
    )
    taken = f"until grep -q 'took in model.bin' {store}/log; do sleep 0.1; done; sleep 0.5"
    run(store, out, [writes("model.bin", 2 * MIB), SEEN], f"; {taken}; {later}")
    assert start("new").latest == "model.bin"
