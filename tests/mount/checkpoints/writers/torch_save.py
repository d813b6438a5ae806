"""Saves step 1 to PATH, then raises SIGNAL in the middle of saving step 2 over it."""

import signal
import sys

import torch

path, number = sys.argv[1], signal.Signals[sys.argv[2]]


class StoppedWriter(torch._C.PyTorchFileWriter):
    def write_record(self, name, *arguments):
        if name == "data/2":
            signal.raise_signal(number)
        super().write_record(name, *arguments)


def save(step):
    torch.save({f"layer{i}": torch.full((100_000,), float(step)) for i in range(4)}, path)


# A background job inherits SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
save(1)
torch._C.PyTorchFileWriter = StoppedWriter
save(2)
