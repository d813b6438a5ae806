"""A checkpoint mechanism for DLIO 2.0.0, whose own saves zeros, never syncs, and times one rank."""

import os

import torch
from dlio_benchmark.checkpointing.pytorch_checkpointing import PyTorchCheckpointing
from mpi4py import MPI


class RandomBytes(PyTorchCheckpointing):  # type: ignore[misc]
    @staticmethod
    def get_instance() -> "RandomBytes":
        torch.manual_seed(MPI.COMM_WORLD.rank)
        return RandomBytes()

    def get_tensor(self, size: int) -> torch.Tensor:
        return torch.randint(-128, 128, (size,), dtype=torch.int8)

    def save_state(self, suffix: str, state: object) -> None:
        super().save_state(suffix, state)
        if os.environ["BENCH_FSYNC"]:
            with open(self.get_name(suffix), "rb") as file:
                os.fsync(file.fileno())

    def checkpoint(self, epoch: int, step_number: int) -> None:
        super().checkpoint(epoch, step_number)
        MPI.COMM_WORLD.barrier()
