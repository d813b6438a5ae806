"""What the PyTorch jobs share: their options, their reports, and ways to die in a save."""

import argparse
import hashlib
import json
import multiprocessing
import os
import resource
import signal
import sys
import time

import torch
import torch._dynamo  # Or each forked job would, for its optimizer.

# Python ignores the first, and a background job inherits the second ignored.
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def parse_options():
    parser = argparse.ArgumentParser()
    parser.add_argument("directory")
    parser.add_argument("--until", type=int, help="the last step; each step is saved")
    parser.add_argument("--mode")
    parser.add_argument("--resume")
    parser.add_argument("--kill", help="where to die in the last step's save")
    parser.add_argument("--logs", help="a directory for TensorBoard")
    return parser.parse_args()


def layers(width=256):
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(width, width), torch.nn.Tanh(), torch.nn.Linear(width, width)
    )


def loss_at(step, model):
    generator = torch.Generator().manual_seed(step)
    return model(torch.randn(4, model[0].in_features, generator=generator)).square().mean()


def report(event, step, model, optimizer, rank=0):
    """Prints a digest of every bit of the state. A test may hold the job here, with a file."""
    digest = hashlib.sha256()
    moments = optimizer.state_dict()["state"]
    for tensors in (model.state_dict(), *(moments[index] for index in sorted(moments))):
        for name in sorted(tensors):
            digest.update(tensors[name].numpy().tobytes())
    os.write(1, f"\nreport {json.dumps([event, step, rank, digest.hexdigest()])}\n".encode())
    while os.path.exists(f"hold-{step}"):
        time.sleep(0.02)


def die():
    signal.raise_signal(signal.SIGKILL)


def die_past(size):
    """The kernel ends this process, or its helper, when it writes a file past that size."""
    for pid in (0, *(child.pid for child in multiprocessing.active_children())):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, size))


def before(event, ending, action):
    """Acts when Python is about to do that to a path with that ending."""

    def hook(name, arguments):
        if name == event and any(str(one).endswith(ending) for one in arguments[:2]):
            action()

    sys.addaudithook(hook)


def before_saving(ending, action):
    """As `before`, for torch.save, which opens its file without Python."""
    save = torch.save

    def watched(state, path, **options):
        if str(path).endswith(ending):
            action()
        save(state, path, **options)

    torch.save = watched
