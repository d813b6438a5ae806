"""A training loop that resumes, saves after every step, and can be killed inside its last save.

It prints a line of JSON, with the step and a digest of the state, for each thing that it does.
"""

import argparse
import fcntl
import hashlib
import json
import os
import resource
import signal
from pathlib import Path

import numpy as np

WIDTH = 256  # A layer of 256 KiB is large enough for deltas.
KEEP = 3


def batch(step):
    return np.random.default_rng(step).standard_normal((8, WIDTH), np.float32)


def die_at_byte(count):
    """The kernel ends this process when it writes that far into any file."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (count, count))


def die_at_next_entry(directory):
    """The kernel ends this process group when a name is made in the directory or moved into it."""
    watch = os.open(directory, os.O_RDONLY)
    fcntl.fcntl(watch, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(watch, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(watch, fcntl.F_NOTIFY, fcntl.DN_CREATE)


class Training:
    """Subclasses add `train(step)`, `arrays()`, `save(step)`, and `load(path)`, which gives the
    step. `find()` is the path that the framework would resume from, if there is one."""

    def __init__(self, run):
        self.run = run

    def arm(self, moment, step):
        assert moment == "writing"
        die_at_byte(100_000)


def main(modes):
    parser = argparse.ArgumentParser()
    parser.add_argument("mode", choices=modes)
    parser.add_argument("run", type=Path)
    parser.add_argument("last_step", type=int)
    parser.add_argument("--read", nargs="*", default=[], help="checkpoints to load first")
    parser.add_argument("--resume", help="for a framework that cannot find its checkpoint")
    parser.add_argument("--die", help="the moment of the last save")
    args = parser.parse_args()
    training = modes[args.mode](args.run)

    def report(event, step):
        digest = hashlib.sha256()
        for array in training.arrays():
            digest.update(np.asarray(array).tobytes())
        print(json.dumps([event, step, digest.hexdigest()]), flush=True)

    for path in args.read:
        report("read", training.load(path))
    done = 0
    if path := args.resume or training.find():
        done = training.load(path)
        report("resumed", done)
    for step in range(done + 1, args.last_step + 1):
        training.train(step)
        report("trained", step)
        if args.die and step == args.last_step:
            training.arm(args.die, step)
        training.save(step)
