"""Runs `ckptfs wait` in the background, and saves checkpoints for it to find."""

import contextlib
import os
import select
import shutil
import subprocess
from pathlib import Path

import numpy as np
import safetensors.numpy

from .cli import BINARY
from .files import KIB, noise
from .waiting import DEADLINE

# Says which path it was given, and ends when the test sends it an exit code.
EVALUATOR = """sh -c 'printf "%s\\n" "$0"; read code; exit "$code"' """


def weights(seed, size=64 * KIB):
    return safetensors.numpy.save({"w": np.frombuffer(noise(size, seed), np.uint8)})


def files_of(step, size=64 * KIB):
    """As the Hugging Face Trainer writes them."""
    return {
        "config.json": b"{}",
        "model.safetensors": weights(f"model {step}", size),
        "optimizer.safetensors": weights(f"optimizer {step}"),
        "trainer_state.json": b'{"global_step": %d}' % step,
    }


def save(run, step, keep=None, size=64 * KIB):
    """With `keep`, it then removes the save that is that many steps back."""
    (run / f"checkpoint-{step}").mkdir(parents=True, exist_ok=True)
    for name, data in files_of(step, size).items():
        (run / f"checkpoint-{step}" / name).write_bytes(data)
    if keep and (run / f"checkpoint-{step - keep}").exists():
        shutil.rmtree(run / f"checkpoint-{step - keep}")
    return run / f"checkpoint-{step}"


def assert_is_save(path, step, size=64 * KIB):
    __tracebackhide__ = True
    assert path.name == f"checkpoint-{step}"
    found = {file.name: file.read_bytes() for file in path.iterdir()}
    assert sorted(found) == sorted(files_of(step))
    assert [name for name, data in files_of(step, size).items() if found[name] != data] == []


class Waiter:
    def __init__(self, process):
        self.process = process

    @staticmethod
    def _line(stream):
        assert select.select([stream], [], [], DEADLINE)[0], "it said nothing"
        line = stream.readline()
        assert line.endswith(b"\n"), "it has ended"
        return os.fsdecode(line[:-1])

    def path(self):
        return Path(self._line(self.process.stdout))

    def message(self):
        return self._line(self.process.stderr)

    def end_command(self, code=0):
        self.process.stdin.write(b"%d\n" % code)

    def next_path(self):
        self.end_command()
        return self.path()


@contextlib.contextmanager
def waiter(directory, *options, launcher=(BINARY,)):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*launcher, "wait", directory, *options], bufsize=0, **pipes) as process:
        try:
            yield Waiter(process)
        finally:
            process.kill()


def evaluating(directory, *options, **settings):
    return waiter(directory, "--all", "--exec", EVALUATOR, *options, **settings)
