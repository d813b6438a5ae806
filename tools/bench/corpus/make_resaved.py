"""Save the tensors of reference checkpoints again, with another framework's own writer."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file


def load(save: Path) -> dict[str, Any]:
    (path,) = save.iterdir()
    state: dict[str, Any] = load_file(path) if path.suffix == ".safetensors" else torch.load(path)
    return state


def save_torch(state: dict[str, Any], folder: Path) -> None:
    torch.save(state, folder / "state.pt")


def save_dcp(state: dict[str, Any], folder: Path) -> None:
    from torch.distributed.checkpoint.state_dict_saver import save

    save(state, checkpoint_id=folder, no_dist=True)


def tensors_of(state: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """The growing loss history counts as one, so that it still shifts what follows it."""
    for key, value in state.items():
        if isinstance(value, dict):
            yield from tensors_of(value, f"{prefix}{key}.")
        elif isinstance(value, torch.Tensor):
            yield f"{prefix}{key}", value
        elif key == "losses":
            yield key, torch.tensor(value)


def save_tensorflow(state: dict[str, Any], folder: Path) -> None:
    import tensorflow as tf

    def variable(tensor: torch.Tensor) -> Any:
        if tensor.dtype == torch.bfloat16:  # NumPy has no such type.
            return tf.Variable(tf.bitcast(tensor.view(torch.int16).numpy(), tf.bfloat16))
        return tf.Variable(tensor.numpy())

    variables = {name: variable(tensor) for name, tensor in tensors_of(state)}
    tf.train.Checkpoint(state=variables).write(str(folder / "state"))


WRITERS: dict[str, Callable[[dict[str, Any], Path], None]] = {
    "torch": save_torch,
    "dcp": save_dcp,
    "tensorflow": save_tensorflow,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("writer", choices=WRITERS)
    parser.add_argument("saves", type=Path, nargs="+", help="checkpoint directories")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    for save in args.saves:
        (args.out / save.name).mkdir(parents=True)
        WRITERS[args.writer](load(save), args.out / save.name)


if __name__ == "__main__":
    main()
