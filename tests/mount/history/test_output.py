"""What people see: tables, progress, messages and exit codes."""

import contextlib
import os
import re
import select
import signal
import subprocess

import pytest

from ..checkpoints.formats import torch_zip
from ..harness.cli import BINARY, ckptfs
from ..harness.files import MIB, noise
from ..harness.waiting import DEADLINE
from .versions import cut, plant, snapshot, tree


def cells(line):
    return list(re.finditer(r"\S+(?: \S+)*", line))


def assert_aligned(text, alignment):
    rows = [cells(line) for line in text.splitlines()]
    assert len(rows) > 1 and {len(row) for row in rows} == {len(alignment)}, text
    for side, column in zip(alignment, zip(*rows, strict=True), strict=True):
        assert len({cell.start() if side == "l" else cell.end() for cell in column}) == 1, text


def test_tables_are_aligned_and_give_sizes_and_ages(run):
    plant(run, {"a": b"small", "step-1.pt": torch_zip(1)})
    snapshot(run, "früh")
    plant(run, {"a": b"changed", "a much longer name": noise(3 * MIB)})
    snapshot(run, "a much longer name")
    for command, alignment in [(["versions"], "rrrrll"), (["snapshot", "list"], "lrrrll")]:
        text = ckptfs(*command, run).stdout
        assert_aligned(text, alignment)
        assert re.search(r"\d+s ago +3 +\d\.\d MiB", text)
    assert_aligned(ckptfs("diff", run, "1").stdout, "lrl")
    assert_aligned(ckptfs("policy", run, "--keep-last", "12").stdout, "lll")


def test_names_cannot_drive_the_terminal(run):
    cut(run)
    plant(run, {"red\x1b[31m\nline": b"data"})
    text = ckptfs("diff", run, "1").stdout
    assert "\x1b" not in text and len(text.splitlines()) == 1


def test_an_empty_list_leaves_stdout_empty(run):
    done = ckptfs("snapshot", "list", run)
    assert done.stdout == "" and "no snapshots" in done.stderr


@pytest.mark.parametrize("command", ["diff", "restore"])
@pytest.mark.parametrize(
    ("reference", "naming"),
    [("99", "no version 99"), ("0", "no version 0"), ("9" * 30, "no version"), ("best", "'best'")],
)
def test_a_bad_reference(run, command, reference, naming):
    plant(run, {"file": b"data"})
    cut(run)
    done = ckptfs(command, run, reference, code=1)
    assert done.stdout == "" and naming in done.stderr
    assert tree(run) == {"file": b"data"}


def test_what_has_no_history(run, tmp_path):
    plant(run, {"file": b"data"})
    for path, reason in [
        (run / "file", "name its directory"),
        (run / "missing", "missing"),
        (snapshot(run, "kept"), "no history"),
        (tmp_path, "not in a ckptfs mount"),
    ]:
        assert reason in ckptfs("versions", path, code=1).stderr


@pytest.mark.parametrize(
    "line",
    [
        "snapshot",
        "snapshot create .",
        "restore .",
        "diff .",
        "clone .",
        "export . /",
        "policy . --keep-last -1",
        "policy . --keep-within soon",
        "policy . --auto-heal maybe",
    ],
)
def test_misuse(run, line):
    done = ckptfs(*line.split(), code=2, cwd=run)
    assert done.stdout == "" and done.stderr != ""


def stderr_of_a_slow_check(mount, open_channel):
    """Makes the work long by holding the daemon up, so that a fast machine sees progress too."""
    ours, theirs = open_channel()
    command = [BINARY, "check", mount.path, "--read-data"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        try:
            for _ in range(15):
                mount.signal(signal.SIGSTOP)
                select.select([ours], [], [], 0.1)
                mount.signal(signal.SIGCONT)
                select.select([ours], [], [], 0.003)
        finally:
            mount.signal(signal.SIGCONT)
        shown = b""
        with open(ours, "rb", buffering=0) as channel, contextlib.suppress(OSError):
            while piece := channel.read(4096):  # A terminal ends with EIO.
                shown += piece
        assert b"no damage" in process.communicate(timeout=DEADLINE)[0]
    return shown


def test_progress_is_drawn_only_on_a_terminal(mount):
    plant(mount.path, {"file": noise(256 * MIB)})
    mount.remount()
    shown = stderr_of_a_slow_check(mount, os.openpty)
    assert re.search(rb"checking \[[#.]+\] .* of 256", shown)
    assert shown.endswith(b"\r\x1b[K")
    mount.remount()
    assert stderr_of_a_slow_check(mount, os.pipe) == b""
