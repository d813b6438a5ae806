"""DLIO's command, and a checkpoint mechanism for its `checkpoint_mechanism_classname`.

DLIO 2.0.0 saves only zeros and never calls fsync. The mechanism leaves it the names, the order and
the writing, and adds random bytes, a digest of each state, and what the environment asks for:
SAVES_FSYNC, or SAVES_KILL, the name of the file in whose middle its rank dies.
"""

import hashlib
import io
import os
import resource
import signal
from pathlib import Path

import torch
from dlio_benchmark.checkpointing.pytorch_checkpointing import PyTorchCheckpointing
from dlio_benchmark.main import main
from mpi4py import MPI


class Noise(PyTorchCheckpointing):
    @staticmethod
    def get_instance():
        torch.manual_seed(MPI.COMM_WORLD.rank)
        return Noise()

    def get_tensor(self, size):
        return torch.randint(-128, 128, (size,), dtype=torch.int8)

    def checkpoint(self, epoch, step_number):
        # The doomed rank goes last, so that the others' files are all there.
        doomed = os.environ.get("SAVES_KILL", "").endswith(
            f"-{epoch}-{step_number}-{MPI.COMM_WORLD.rank}.pt"
        )
        if not doomed:
            super().checkpoint(epoch, step_number)
        MPI.COMM_WORLD.barrier()
        if doomed:
            super().checkpoint(epoch, step_number)

    def save_state(self, suffix, state):
        path = Path(self.get_name(suffix))
        if path.name == os.environ.get("SAVES_KILL"):
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16))
        super().save_state(suffix, state)
        if os.environ.get("SAVES_FSYNC"):
            with path.open("rb") as file:
                os.fsync(file.fileno())
        expected = io.BytesIO()
        torch.save(state, expected)
        Path(f"{path.name}.sha256").write_text(hashlib.sha256(expected.getvalue()).hexdigest())


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # The launcher ends survivors with SIGQUIT.
    main()
