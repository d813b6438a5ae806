"""The ways that frameworks save a state and load it."""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from tools.bench.harness.targets import Setup

Save = Callable[[Any, Path], None]


@dataclass(frozen=True)
class Writer:
    name: str
    workload: str
    save: Save
    load: Callable[[Path], Any]

    def states(self, setup: Setup) -> list[Any]:
        return [self.load(path) for path in setup.checkpoints(self.workload)]


def load_safetensors(path: Path) -> dict[str, torch.Tensor]:
    # The copy makes it read every byte, which mapping alone would not.
    return {name: tensor.clone() for name, tensor in load_file(path).items()}


TORCH = Writer("torch, fp32", "pretrain", torch.save, torch.load)
SAFETENSORS = Writer("safetensors, bf16", "finetune", save_file, load_safetensors)


def save_as_lightning(state: Any, path: Path) -> None:
    """Its temporary file is on another filesystem, so the move is a copy by sendfile."""
    descriptor, temporary = tempfile.mkstemp(dir="/dev/shm")
    with os.fdopen(descriptor, "wb") as file:
        torch.save(state, file)
    shutil.move(temporary, path, copy_function=shutil.copyfile)


def tensors_of(state: Any, name: str = "state") -> dict[str, torch.Tensor]:
    """Flattened, as safetensors wants them."""
    if isinstance(state, torch.Tensor):
        return {name: state}
    if isinstance(state, list | tuple):
        state = dict(enumerate(state))
    if not isinstance(state, dict):
        return {}
    parts = (tensors_of(part, f"{name}.{key}") for key, part in state.items())
    return {name: tensor for part in parts for name, tensor in part.items()}


def make_durable(path: Path) -> None:
    for synced in (path, path.parent):
        descriptor = os.open(synced, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def save_all(save: Save, states: list[Any], folder: Path, durable: bool) -> None:
    for number, state in enumerate(states):
        save(state, folder / f"checkpoint-{number}")
        if durable:
            make_durable(folder / f"checkpoint-{number}")
